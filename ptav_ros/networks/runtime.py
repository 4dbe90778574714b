"""Where the networks run, at what precision, and with which kernels."""

from __future__ import annotations

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ptav_ros.errors import InputError
from ptav_ros.networks.graphs import Network, Replayed
from ptav_ros.networks.packing import pack
from ptav_ros.networks.quantised import exact_bits
from ptav_ros.simulation import scene

Module = TypeVar("Module", bound=nn.Module)

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
_NORMALISED = ((np.arange(256)[:, None, None] / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION).astype(np.float32)


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    integer_bits: int = 0  # of the large linear layers' inputs; 0 leaves them in floating point

    @classmethod
    def choose(cls, device: str) -> Runtime:
        """CUDA in half precision, or the CPU in bfloat16 where that is clearly faster than float32."""
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if device == "cpu":
            fast = 1.4 * _seconds_per_layer(torch.bfloat16) < _seconds_per_layer(torch.float32)
            return cls(torch.device("cpu"), torch.bfloat16 if fast else torch.float32, exact_bits())
        if (torch.device(device).index or 0) >= torch.cuda.device_count():
            raise InputError(f"device is {device}, but torch sees {torch.cuda.device_count()} CUDA devices: use auto")
        return cls(torch.device(device), torch.float16)

    def __str__(self) -> str:
        return f"{self.device} {str(self.dtype).removeprefix('torch.')}" + f" and int{self.integer_bits}" * bool(
            self.integer_bits
        )

    @property
    def is_slow(self) -> bool:
        """Whether to save work on easy frames. A GPU has time for all of it, on every frame."""
        return self.device.type == "cpu"

    def prepare(self, module: Module, rehearse: Callable[[np.ndarray], object] | None = None) -> Module:
        """Move a network here, for inference. `rehearse` runs the parts that may be 8-bit on a 224 x 224 image."""
        module.to(self.device, self.dtype).eval().requires_grad_(False)
        onednn = torch.backends.mkldnn.is_available() and (
            self.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
        if self.device.type == "cpu" and onednn:
            bits = self.integer_bits
            pack(module, partial(rehearse, _typical_image()) if rehearse and bits else None, bits)
        return module

    def replayed(self, network: Network) -> Network:
        return Replayed(network, self.device) if self.device.type == "cuda" else network

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, self.dtype)

    def image(self, pixels: np.ndarray) -> Tensor:
        """8-bit BGR as the normalised 1 x 3 x height x width input that all our networks take."""
        return self.tensor(cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), _NORMALISED)).permute(2, 0, 1)[None]


@cache
def _typical_image() -> np.ndarray:
    return np.ascontiguousarray(scene.shot(130).image[130:354, 280:504])


def _seconds_per_layer(dtype: torch.dtype) -> float:
    layer = Runtime(torch.device("cpu"), dtype).prepare(nn.Sequential(nn.Linear(384, 768)))
    x = torch.ones(196, 384, dtype=dtype)
    return min(timeit.repeat(lambda: layer(x), number=1, repeat=8))
