"""A network's operations in torch, for a GPU and for training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ptav_ros.networks.engine import Layer


class TorchOps:
    gelu = staticmethod(functional.gelu)
    relu = staticmethod(functional.relu)
    maximum = staticmethod(torch.maximum)

    def __init__(self, device: str, dtype: torch.dtype) -> None:
        self._device = device
        self._dtype = dtype
        self._constants: dict[int, tuple[np.ndarray, Tensor]] = {}  # Holding each array keeps its id from being reused.

    def constant(self, values: np.ndarray) -> Tensor:
        if id(values) not in self._constants:
            self.substitute(values, torch.from_numpy(values.copy()).to(self._device, self._dtype))
        return self._constants[id(values)][1]

    def substitute(self, values: np.ndarray, tensor: Tensor) -> None:
        """Use a tensor, such as a parameter in training, wherever the network uses this array."""
        self._constants[id(values)] = values, tensor

    def _parameters(self, layer: Layer) -> tuple[Tensor, Tensor]:
        return self.constant(layer.weight), self.constant(layer.bias)

    def real(self, x: Tensor) -> Tensor:
        return x.to(self._dtype)

    def linear(self, x: Tensor, layer: Layer) -> Tensor:
        return functional.linear(x, *self._parameters(layer))

    def convolve(self, x: Tensor, layer: Layer, stride: int, padding: int, groups: int = 1) -> Tensor:
        return functional.conv2d(x, *self._parameters(layer), stride, padding, groups=groups)

    def norm(self, x: Tensor, layer: Layer, epsilon: float) -> Tensor:
        return functional.layer_norm(x, layer.weight.shape, *self._parameters(layer), epsilon)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value, scale=1.0)

    def split(self, x: Tensor, parts: int) -> Sequence[Tensor]:
        return tuple(x.chunk(parts, -1))

    def concatenate(self, tensors: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(tensors), axis)
