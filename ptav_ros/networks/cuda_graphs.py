"""CUDA graphs: a network's hundreds of small kernels cost more to launch one by one than to run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ptav_ros.networks.engine import Compiled


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Sequence[Tensor]


class Replayed:
    """A network with a graph for each shape of input. It must neither read from nor copy to the host.

    Recording stalls for as long as many runs, so it happens only while `may_record` is set. At other times a new shape
    runs kernel by kernel.
    """

    def __init__(self, network: Compiled, device: str) -> None:
        self._network = network
        self._device = device
        self.may_record = False
        self.recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self.unrecorded_runs = 0

    def _record(self, examples: tuple[Tensor, ...]) -> _Recording:
        inputs = [x.clone() for x in examples]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):  # The first runs upload the weights, and choose the kernels and their workspaces.
                self._network(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            outputs = self._network(*inputs)
        return _Recording(graph, inputs, outputs)

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        shapes = tuple(x.shape for x in inputs)
        with torch.cuda.device(self._device):
            if shapes not in self.recordings:
                if not self.may_record:
                    self.unrecorded_runs += 1
                    return self._network(*inputs)
                self.recordings[shapes] = self._record(inputs)
            recording = self.recordings[shapes]
            for place, x in zip(recording.inputs, inputs, strict=True):
                place.copy_(x)
            recording.graph.replay()
            return [x.clone() for x in recording.outputs]  # The next replay overwrites the graph's own.
