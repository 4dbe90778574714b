"""CUDA graphs: a network's hundreds of small kernels cost more to launch one by one than to run."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Network = Callable[..., tuple[Tensor, ...]]


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: tuple[Tensor, ...]


class Replayed:
    """Records a network once for each shape of input. It must neither read from nor copy to the host."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self._network, self._device = network, device
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}

    def _record(self, examples: tuple[Tensor, ...]) -> _Recording:
        inputs, graph, stream = [x.clone() for x in examples], torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):  # The libraries choose their kernels and workspaces on the first runs.
                self._network(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream):
            outputs = self._network(*inputs)
        return _Recording(graph, inputs, outputs)

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(x.shape for x in inputs)
        with torch.cuda.device(self._device):
            if shapes not in self._recordings:
                self._recordings[shapes] = self._record(inputs)
            recording = self._recordings[shapes]
            for place, x in zip(recording.inputs, inputs, strict=True):
                place.copy_(x)
            recording.graph.replay()
            return tuple(x.clone() for x in recording.outputs)
