"""Measures `networks/peaks.npz`: the largest magnitude that each input channel of each large layer reaches.

python -m ptav_ros.evaluation.int8_peaks DATASET
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ptav_ros.box import Box
from ptav_ros.evaluation.datasets import find_sequences
from ptav_ros.networks.cpu import CpuEngine
from ptav_ros.networks.dinov2 import Dinov2
from ptav_ros.networks.engine import Compiled, Layer, Network, Tensor
from ptav_ros.networks.hub import pretrained
from ptav_ros.networks.int8 import PEAKS_FILE
from ptav_ros.networks.onnx_graph import Graph, Symbol
from ptav_ros.networks.segmenter import Sam2

#: Smaller layers cost little.
FEWEST_WEIGHTS = 96 * 192
#: These stay in float32: the heads, whose precision matters most, and the features that they are given.
EXACT = ("mask_decoder", "object_pointer_proj", "vision_encoder.neck.convs.1")


class _ObservingGraph(Graph):
    """Keeps the input of each large linear layer."""

    def __init__(self) -> None:
        super().__init__()
        self.observed: dict[str, Symbol] = {}

    def linear(self, x: Symbol, layer: Layer) -> Symbol:
        if layer.weight.size >= FEWEST_WEIGHTS and not layer.name.startswith(EXACT):
            self.observed[layer.name] = x
        return super().linear(x, layer)


class _ObservingEngine(CpuEngine):
    def __init__(self) -> None:
        super().__init__(int8=False)
        self.peaks: dict[str, list[np.ndarray]] = {}

    def compile(self, network: Network, inputs: Sequence[type]) -> Compiled:
        graph = _ObservingGraph()
        run = self.load(graph.trace(lambda *arguments: (*network(*arguments), *graph.observed.values()), inputs))

        def observe(*tensors: Tensor) -> Sequence[Tensor]:
            outputs = run(*tensors)
            own = len(outputs) - len(graph.observed)
            for name, x in zip(graph.observed, outputs[own:], strict=True):
                self.peaks.setdefault(name, []).append(np.abs(x).reshape(-1, x.shape[-1]).max(0))
            return outputs[:own]

        return observe


def measure(dataset: Path) -> dict[str, np.ndarray]:
    """Each channel's peak in a window around a sequence's first box, averaged over the sequences."""
    engine = _ObservingEngine()
    segmenter = Sam2(engine, pretrained("sam2"))
    embedder = Dinov2(engine, pretrained("dinov2"))
    for sequence in find_sequences(dataset, None):
        frame = next(iter(sequence.frames()))
        box = Box(*sequence.truth[0].tolist())
        window = frame.window(box.resized(3.5 * box.size, 3.5 * box.size), (segmenter.side, segmenter.side))
        features = segmenter.encode(window.pixels)
        masks = segmenter.prompt_box(features, window.inward(box))
        mask = np.kron(masks.logits[0] > 0, np.ones((4, 4), np.float32))
        segmenter.follow(features, [segmenter.remember(features, mask, masks.tokens[0])])
        embedder.embed(frame.window(box.scaled(1.5), (98, 98)).pixels)
    return {name: np.mean(peaks, 0).astype(np.float16) for name, peaks in engine.peaks.items()}


if __name__ == "__main__":
    np.savez_compressed(PEAKS_FILE, **measure(Path(sys.argv[1])))  # type: ignore[arg-type]
