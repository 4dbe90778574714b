"""A model's weights by name, and ways to fold its layers together before it runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from ptav_ros.networks.engine import Layer


class Checkpoint:
    """The weights whose names start with a prefix. `checkpoint / "name"` goes one level down."""

    def __init__(self, read: Callable[[str], np.ndarray], prefix: str = "") -> None:
        self._read = read
        self._prefix = prefix

    def __truediv__(self, name: str) -> Checkpoint:
        return Checkpoint(self._read, f"{self._prefix}{name}.")

    def __getitem__(self, name: str) -> np.ndarray:
        return self._read(self._prefix + name)

    def replacing(self, arrays: Mapping[str, np.ndarray]) -> Checkpoint:
        return Checkpoint(lambda name: arrays[name] if name in arrays else self[name])

    def layer(self, name: str) -> Layer:
        return Layer(self._prefix + name, self[f"{name}.weight"], self[f"{name}.bias"])


def chained(first: Layer, *later: Layer) -> Layer:
    """Consecutive linear layers or 1 x 1 convolutions as one linear layer."""
    weight = first.weight.reshape(len(first.weight), -1)
    bias = first.bias
    for layer in later:
        matrix = layer.weight.reshape(len(layer.weight), -1)
        weight = matrix @ weight
        bias = matrix @ bias + layer.bias
    return Layer(first.name, weight, bias)


def joined(*layers: Layer) -> Layer:
    """Linear layers that take the same input as one, with their outputs side by side."""
    weight = np.concatenate([layer.weight for layer in layers])
    return Layer(layers[0].name, weight, np.concatenate([layer.bias for layer in layers]))


def amplified(layer: Layer, gains: np.ndarray | float) -> Layer:
    """A linear layer whose outputs are multiplied by one gain, or each by its own."""
    gains = np.asarray(gains, np.float32)
    return Layer(layer.name, layer.weight * gains[..., None], layer.bias * gains)
