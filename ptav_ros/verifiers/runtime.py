"""Where the networks run, at what precision, and with which kernels."""

from __future__ import annotations

import timeit
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ptav_ros.errors import InputError

Module = TypeVar("Module", bound=nn.Module)

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class PackedLinear(nn.Module):
    """A linear layer with its weights laid out once for oneDNN: twice as fast as `nn.Linear` in float32."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 256)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


def attend(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Attention over (..., tokens, channels). In bfloat16 on a CPU, two products beat torch's fused kernel."""
    if query.is_cpu and query.dtype == torch.bfloat16:
        return ((query * scale) @ key.mT).softmax(-1) @ value
    return nn.functional.scaled_dot_product_attention(query, key, value, scale=scale)


def library_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """`attend`, in the form that transformers' attention interface takes."""
    return attend(query, key, value, scaling).transpose(1, 2).contiguous(), None


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str) -> Runtime:
        """CUDA in half precision, or the CPU in bfloat16 where that is clearly faster than float32."""
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if device == "cpu":
            fast = 1.4 * _seconds_per_layer(torch.bfloat16) < _seconds_per_layer(torch.float32)
            return cls(torch.device("cpu"), torch.bfloat16 if fast else torch.float32)
        if (torch.device(device).index or 0) >= torch.cuda.device_count():
            raise InputError(f"device is {device}, but torch sees {torch.cuda.device_count()} CUDA devices: use auto")
        return cls(torch.device(device), torch.float16)

    def __str__(self) -> str:
        return f"{self.device} {str(self.dtype).removeprefix('torch.')}"

    def prepare(self, module: Module) -> Module:
        """Move a network here, for inference only."""
        module.to(self.device, self.dtype).eval().requires_grad_(False)
        onednn = torch.backends.mkldnn.is_available() and (
            self.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
        if self.device.type == "cpu" and onednn:
            for parent in list(module.modules()):
                for name, child in parent.named_children():
                    if isinstance(child, nn.Linear):
                        setattr(parent, name, PackedLinear(child))
        return module

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, self.dtype)

    def image(self, pixels: np.ndarray) -> Tensor:
        """8-bit BGR as the normalised 1 x 3 x height x width input that all our networks take."""
        rgb = torch.tensor(pixels, device=self.device).permute(2, 0, 1).flip(0).contiguous().float()
        mean, deviation = 255 * rgb.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
        return ((rgb - mean) / deviation).to(self.dtype)[None]


def _seconds_per_layer(dtype: torch.dtype) -> float:
    layer = Runtime(torch.device("cpu"), dtype).prepare(nn.Sequential(nn.Linear(384, 768)))
    x = torch.ones(196, 384, dtype=dtype)
    return min(timeit.repeat(lambda: layer(x), number=1, repeat=8))
