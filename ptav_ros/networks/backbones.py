"""Feature extractors for the Siamese verifier. To add one, implement `Backbone` and list it in BACKBONES."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ptav_ros.networks.graphs import Network
from ptav_ros.networks.hub import WEIGHTS, load_pretrained, model_folder
from ptav_ros.networks.layers import Block, amplified, joined
from ptav_ros.networks.roi import Attention
from ptav_ros.networks.runtime import Runtime


class Thresholds(NamedTuple):
    """The paper's three thresholds on the verification score, which belong to a backbone."""

    collect: float  # τ0: join the template pool
    verify: float  # τ1: the tracker's box passes
    detect: float  # τ2: a detection replaces it


class Backbone(nn.Module, ABC):
    side = 224  # of the Siamese verifier's windows
    stride: int
    channels: int
    thresholds: Thresholds
    tuned: str  # matches the names of the parameters that training changes
    pretrained = True  # whether it has weights from the hub

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self.runtime = runtime
        self.attention: Attention | None = None
        self._network: Network = self._normalised

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """Normalised images to batch x rows x columns x channels, one cell to `stride` pixels."""

    def _normalised(self, image: Tensor) -> tuple[Tensor, ...]:
        return (nn.functional.normalize(self(image)[0].float(), dim=-1),)

    def features(self, pixels: np.ndarray) -> Tensor:
        """The unit-length features of an 8-bit BGR image, as rows x columns x channels."""
        return self._network(self.runtime.image(pixels))[0]

    describe = torch.inference_mode()(features)

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        return self.describe(pixels).cpu().numpy()

    def warm_up(self, side: int) -> None:
        self.describe(np.zeros((side, side, 3), np.uint8))

    def freeze(self) -> None:
        """Take the fastest form for inference, which can be neither trained nor saved."""
        attention, self.attention = self.attention, None  # It works on pooled features, which stay in float32.
        self.runtime.prepare(self, self.describe)
        self.attention = attention and attention.to(self.runtime.device).requires_grad_(False)
        self._network = self.runtime.replayed(self._normalised)

    def tuned_parameters(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.named_parameters() if re.match(f"attention|{self.tuned}", name)}


def _dinov2_block(layer: Any) -> Block:
    query, key, value, merge = (module for module in layer.attention.modules() if isinstance(module, nn.Linear))
    return Block(
        (layer.norm1, layer.norm2),
        (joined(query, key, value), amplified(merge, layer.layer_scale1.lambda1)),
        (layer.mlp.fc1, amplified(layer.mlp.fc2, layer.layer_scale2.lambda1)),
        heads=6,
    )


class Dinov2(Backbone):
    """DINOv2-small through block 9. The later blocks tell kinds of object apart, at the cost of individuals."""

    stride, channels = 14, 384
    thresholds = Thresholds(0.59, 0.33, 0.52)
    tuned = r"model\.encoder\.layer\.[78]\.mlp"

    def __init__(self, runtime: Runtime) -> None:
        from transformers import Dinov2Model

        super().__init__(runtime)
        self.model = load_pretrained(Dinov2Model, "dinov2", num_hidden_layers=9)
        self._places: dict[torch.Size, Tensor] = {}

    def freeze(self) -> None:
        self.model.encoder.layer = nn.ModuleList(map(_dinov2_block, self.model.encoder.layer))
        super().freeze()

    def forward(self, images: Tensor) -> Tensor:
        embeddings = self.model.embeddings
        patches = embeddings.patch_embeddings.projection(images).permute(0, 2, 3, 1)
        x = torch.cat([embeddings.cls_token.expand(len(images), -1, -1), patches.flatten(1, 2)], 1)
        shape = images.shape[2:]
        if shape not in self._places:
            self._places[shape] = embeddings.interpolate_pos_encoding(x, *shape)
        x = x + self._places[shape]
        for layer in self.model.encoder.layer:
            x = layer(x)
        return self.model.layernorm(x[:, 1:]).view(patches.shape)


class _Convolutional(Backbone):
    """A classifier's convolutions in torchvision's layout, read at two depths, each normalised on its own."""

    layers: nn.Sequential
    taps: tuple[int, int]

    def load_layers(self, state: dict[str, Tensor]) -> None:
        self.layers.load_state_dict(
            {k.removeprefix("features."): v for k, v in state.items() if k.startswith("features.")}
        )

    def forward(self, images: Tensor) -> Tensor:
        x, outputs = images.contiguous(memory_format=torch.channels_last), []
        for index, layer in enumerate(self.layers):
            x = layer(x)
            if index in self.taps:
                outputs.append(nn.functional.normalize(nn.functional.avg_pool2d(x, 2, ceil_mode=True), dim=1))
        return torch.cat(outputs, 1).permute(0, 2, 3, 1)


class Vgg16(_Convolutional):
    """conv4_3 and conv5_3. Only the first two poolings are kept, so a smaller window gives as fine a grid."""

    side, stride, channels, taps = 112, 8, 1024, (22, 29)
    thresholds = Thresholds(0.36, 0.12, 0.29)
    tuned = r"layers\.\d\d"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.layers, inputs = nn.Sequential(), 3
        for stage, (width, depth) in enumerate(((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))):
            for _ in range(depth):
                self.layers.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()])
                inputs = width
            self.layers.append(nn.MaxPool2d(2) if stage < 2 else nn.Identity())
        self.load_layers(load_file(model_folder("vgg16") / WEIGHTS))


class Alexnet(_Convolutional):
    """conv4 and conv5, without the second pooling. Its thresholds are VGG16's until `ptav train` calibrates them."""

    stride, channels, taps = 16, 512, (9, 11)
    thresholds = Vgg16.thresholds
    tuned = r"layers\.(6|8|10)"
    pretrained = False

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.layers = nn.Sequential(nn.Conv2d(3, 64, 11, 4, 5), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.layers.extend([nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.Identity()])
        for inputs, width in ((192, 384), (384, 256), (256, 256)):
            self.layers.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()])


BACKBONES: dict[str, type[Backbone]] = {"dinov2": Dinov2, "vgg16": Vgg16, "alexnet": Alexnet}
