"""Linear layers in 8-bit integers, which a CPU runs about twice as fast as float32.

A few channels of a transformer's activations are far larger than the rest, and would take up the whole range of a byte.
So half of that spread is moved into the weights (SmoothQuant), which takes each channel's usual peak. Those are in
`peaks.npz`, which `python -m ptav_ros.evaluation.int8_peaks` measures. Layers that it does not list stay in float32.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ptav_ros.networks.engine import Layer
from ptav_ros.networks.onnx_graph import Graph, Symbol

PEAKS_FILE = Path(__file__).with_name("peaks.npz")

#: Weights have 7 bits, since AVX2 adds pairs of products in 16. So every CPU's integer sums are exact, and the same.
LARGEST_WEIGHT = 64


def stored_peaks() -> dict[str, np.ndarray]:
    with np.load(PEAKS_FILE) as file:
        return {name: file[name].astype(np.float32) for name in file.files}


def quantise(weight: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A gain for each input channel, the weights as integers, and the size of their step for each output channel."""
    magnitudes = np.abs(weight)
    smoothing = np.sqrt(np.maximum(peaks, 0.3 * np.median(peaks) + 1e-4) / np.maximum(magnitudes.max(0), 1e-4))
    magnitudes *= smoothing
    steps = np.maximum(magnitudes.max(1), 1e-8) / LARGEST_WEIGHT
    scaled = np.multiply(weight, smoothing, out=magnitudes)
    scaled /= steps[:, None]
    return 1 / smoothing, np.rint(scaled, out=scaled).astype(np.int8), steps


class Int8Graph(Graph):
    def __init__(self, peaks: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self._peaks = peaks

    def linear(self, x: Symbol, layer: Layer) -> Symbol:
        if layer.name not in self._peaks:
            return super().linear(x, layer)
        gains, integers, steps = quantise(layer.weight, self._peaks[layer.name])
        smoothed = self.node("Mul", x, gains)
        zero_point = np.int8(0)
        return self.node(
            "DynamicQuantizeMatMul", smoothed, integers.T, steps, zero_point, layer.bias, domain="com.microsoft"
        )
