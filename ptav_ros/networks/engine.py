"""What a network is written against, so that it is written once and runs on ONNX Runtime and on torch.

A network is a function of `Ops` and of tensors. It may also use what both kinds of tensor have: `+`, `*`, `@`,
indexing by an integer or by slices, `shape[axis]`, `reshape` and `permute`. It may not branch on a value or a shape.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

Tensor = Any  # of one engine
Network = Callable[..., tuple[Tensor, ...]]  # takes `Ops`, then tensors
Compiled = Callable[..., Sequence[Tensor]]  # takes the tensors alone


class Layer(NamedTuple):
    """The parameters of a linear layer, a convolution or a normalisation, in torch's layout."""

    name: str
    weight: np.ndarray
    bias: np.ndarray


class Ops(Protocol):
    """The operations of a network. Channels are the last axis, except in `convolve`."""

    def constant(self, values: np.ndarray) -> Tensor:
        """`values` must be the same object in every run."""

    def real(self, x: Tensor) -> Tensor:
        """Bytes as floating-point numbers."""

    def linear(self, x: Tensor, layer: Layer) -> Tensor: ...

    def convolve(self, x: Tensor, layer: Layer, stride: int, padding: int, groups: int = 1) -> Tensor:
        """On 1 x channels x rows x columns."""

    def norm(self, x: Tensor, layer: Layer, epsilon: float) -> Tensor: ...

    def gelu(self, x: Tensor) -> Tensor: ...

    def relu(self, x: Tensor) -> Tensor: ...

    def maximum(self, a: Tensor, b: Tensor) -> Tensor: ...

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Attention over batch x heads x tokens x channels, with its scale already in the query."""

    def split(self, x: Tensor, parts: int) -> Sequence[Tensor]:
        """Into equal groups of channels."""

    def concatenate(self, tensors: Sequence[Tensor], axis: int) -> Tensor: ...


class Engine(Protocol):
    """Runs networks on one device. Its `str` names the device and the precision."""

    device: str  # as torch names it
    is_slow: bool  # whether it pays to look at only a crop of a window

    def compile(self, network: Network, inputs: Sequence[type]) -> Compiled:
        """`inputs` are the types of the network's tensors, each `np.float32` or `np.uint8`."""

    def warm_up(self, rehearse: Callable[[], object]) -> None:
        """Get ready for the shapes of input that `rehearse` runs, if this engine has anything to get ready."""

    def upload(self, values: np.ndarray) -> Tensor: ...

    def download(self, x: Tensor) -> np.ndarray:
        """In float32."""

    def concatenate(self, tensors: Sequence[Tensor]) -> Tensor:
        """Along the first axis."""
