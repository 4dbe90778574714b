"""Where the networks run, at what precision, and with which kernels."""

from __future__ import annotations

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ptav_ros.errors import InputError
from ptav_ros.media import scene
from ptav_ros.verifiers.packing import pack

Module = TypeVar("Module", bound=nn.Module)

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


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
    integers: bool = False  # whether the large linear layers are 8-bit

    @classmethod
    def choose(cls, device: str) -> Runtime:
        """CUDA in half precision, or the CPU in bfloat16 where that is clearly faster than float32."""
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if device == "cpu":
            fast = 1.4 * _seconds_per_layer(torch.bfloat16) < _seconds_per_layer(torch.float32)
            return cls(torch.device("cpu"), torch.bfloat16 if fast else torch.float32, _has_vnni())
        if (torch.device(device).index or 0) >= torch.cuda.device_count():
            raise InputError(f"device is {device}, but torch sees {torch.cuda.device_count()} CUDA devices: use auto")
        return cls(torch.device(device), torch.float16)

    def __str__(self) -> str:
        return f"{self.device} {str(self.dtype).removeprefix('torch.')}" + " and int8" * self.integers

    def place(self, module: Module) -> Module:
        """Move a network here, for inference only."""
        module.to(self.device, self.dtype).eval().requires_grad_(False)
        return module

    def prepare(self, module: Module, rehearse: Callable[[np.ndarray], object] | None = None) -> Module:
        """Place a network, and speed it up. `rehearse` runs the parts that may be 8-bit on a 224 x 224 image."""
        self.place(module)
        onednn = torch.backends.mkldnn.is_available() and (
            self.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
        if self.device.type == "cpu" and onednn:
            pack(module, partial(rehearse, _typical_image()) if rehearse and self.integers else None)
        return module

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, self.dtype)

    def image(self, pixels: np.ndarray) -> Tensor:
        """8-bit BGR as the normalised 1 x 3 x height x width input that all our networks take."""
        rgb = torch.tensor(pixels, device=self.device).permute(2, 0, 1).flip(0).contiguous().float()
        mean, deviation = 255 * rgb.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
        return ((rgb - mean) / deviation).to(self.dtype)[None]


def _has_vnni() -> bool:
    """Without it, 8-bit products saturate."""
    return "_vnni" in Path("/proc/cpuinfo").read_text()


def _typical_image() -> np.ndarray:
    return np.ascontiguousarray(scene.shot(130).image[130:354, 280:504])


def _seconds_per_layer(dtype: torch.dtype) -> float:
    layer = Runtime(torch.device("cpu"), dtype).prepare(nn.Sequential(nn.Linear(384, 768)))
    x = torch.ones(196, 384, dtype=dtype)
    return min(timeit.repeat(lambda: layer(x), number=1, repeat=8))
