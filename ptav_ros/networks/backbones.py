"""Feature extractors for the Siamese verifier. To add one, implement `Backbone` and list it in BACKBONES."""

from __future__ import annotations

import itertools
import re
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ptav_ros.networks import dinov2
from ptav_ros.networks.engine import Engine
from ptav_ros.networks.hub import WEIGHTS, model_folder, pretrained
from ptav_ros.networks.layers import IMAGENET_DEVIATION, IMAGENET_MEAN
from ptav_ros.networks.roi import Attention
from ptav_ros.networks.torch_ops import TorchOps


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

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = device
        self.attention: Attention | None = None

    @abstractmethod
    def forward(self, pixels: np.ndarray) -> Tensor:
        """An 8-bit BGR image to rows x columns x channels, one cell to `stride` pixels."""

    def features(self, pixels: np.ndarray) -> Tensor:
        """Each cell as a unit vector, with gradients for training."""
        return nn.functional.normalize(self(pixels), dim=-1)

    def describe(self, pixels: np.ndarray) -> Tensor:
        """The same without gradients."""
        with torch.inference_mode():
            return self.features(pixels)

    def freeze(self, engine: Engine) -> None:
        """Take the fastest form for inference, which later changes to the parameters may not reach."""
        self.eval().requires_grad_(False)

    def warm_up(self, side: int) -> None:
        self.describe(np.zeros((side, side, 3), np.uint8))

    def tuned_parameters(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.named_parameters() if re.match(f"attention|{self.tuned}", name)}


def _register(module: nn.Module, dotted_name: str, parameter: nn.Parameter) -> None:
    *path, name = dotted_name.split(".")
    for step in path:
        if not hasattr(module, step):
            module.add_module(step, nn.Module())
        module = getattr(module, step)
    module.register_parameter(name, parameter)


class Dinov2(Backbone):
    """Only the MLPs of its last two blocks are parameters."""

    stride = dinov2.STRIDE
    channels = dinov2.CHANNELS
    thresholds = Thresholds(0.59, 0.33, 0.52)
    tuned = "model"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self._original = pretrained("dinov2")
        self._ops = TorchOps(device, torch.float32)
        self._frozen: dinov2.Dinov2 | None = None
        arrays = {}
        for block, layer, kind in itertools.product((7, 8), ("fc1", "fc2"), ("weight", "bias")):
            name = f"encoder.layer.{block}.mlp.{layer}.{kind}"
            arrays[name] = self._original[name]
            parameter = nn.Parameter(torch.tensor(arrays[name], device=device))
            _register(self, f"model.{name}", parameter)
            self._ops.substitute(arrays[name], parameter)
        self._transformer = dinov2.Transformer(self._original.replacing(arrays))

    def forward(self, pixels: np.ndarray) -> Tensor:
        codes = dinov2.position_codes(self._original, *pixels.shape[:2])
        return self._transformer(self._ops, *(torch.tensor(x, device=self.device) for x in (pixels, codes)))[0]

    def describe(self, pixels: np.ndarray) -> Tensor:
        if not self._frozen:
            return super().describe(pixels)
        return torch.from_numpy(self._frozen.embed(pixels)).to(self.device)

    def freeze(self, engine: Engine) -> None:
        super().freeze(engine)
        tuned = {name: value.cpu().numpy() for name, value in self.model.named_parameters()}
        self._frozen = dinov2.Dinov2(engine, self._original.replacing(tuned))

    def warm_up(self, side: int) -> None:
        if self._frozen:
            self._frozen.warm_up(side)


class _Convolutional(Backbone):
    """A classifier's convolutions in torchvision's layout, read at two depths, each normalised on its own."""

    layers: nn.Sequential
    taps: tuple[int, int]

    def load_layers(self, state: dict[str, Tensor]) -> None:
        self.layers.load_state_dict(
            {k.removeprefix("features."): v for k, v in state.items() if k.startswith("features.")}
        )

    def forward(self, pixels: np.ndarray) -> Tensor:
        image = (pixels[..., ::-1] / np.float32(255) - IMAGENET_MEAN) / IMAGENET_DEVIATION
        x = torch.tensor(image, device=self.device)[None].permute(0, 3, 1, 2)
        outputs = []
        for index, layer in enumerate(self.layers):
            x = layer(x)
            if index in self.taps:
                outputs.append(nn.functional.normalize(nn.functional.avg_pool2d(x, 2, ceil_mode=True), dim=1))
        return torch.cat(outputs, 1)[0].permute(1, 2, 0)


class Vgg16(_Convolutional):
    """conv4_3 and conv5_3. Only the first two poolings are kept, so a smaller window gives as fine a grid."""

    side = 112
    stride = 8
    channels = 1024
    taps = (22, 29)
    thresholds = Thresholds(0.36, 0.12, 0.29)
    tuned = r"layers\.\d\d"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.layers = nn.Sequential()
        inputs = 3
        for stage, (width, depth) in enumerate(((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))):
            for _ in range(depth):
                self.layers.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()])
                inputs = width
            self.layers.append(nn.MaxPool2d(2) if stage < 2 else nn.Identity())
        self.load_layers(load_file(model_folder("vgg16") / WEIGHTS))


class Alexnet(_Convolutional):
    """conv4 and conv5, without the second pooling. Its thresholds are VGG16's until `ptav train` calibrates them."""

    stride = 16
    channels = 512
    taps = (9, 11)
    thresholds = Vgg16.thresholds
    tuned = r"layers\.(6|8|10)"
    pretrained = False

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.layers = nn.Sequential(nn.Conv2d(3, 64, 11, 4, 5), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.layers.extend([nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.Identity()])
        for inputs, width in ((192, 384), (384, 256), (256, 256)):
            self.layers.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()])


BACKBONES: dict[str, type[Backbone]] = {"dinov2": Dinov2, "vgg16": Vgg16, "alexnet": Alexnet}
