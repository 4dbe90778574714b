"""Staple's colour model: how likely each colour is to belong to the target rather than to its surroundings."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.compiled import compiled


@compiled
def _bin(pixel: np.ndarray, bits: int) -> int:
    """A pixel's place in a joint histogram of the top `bits` of each channel."""
    drop = 8 - bits
    blue, green, red = pixel[0] >> drop, pixel[1] >> drop, pixel[2] >> drop
    return np.uint32((blue << bits | green) << bits | red)  # type: ignore[return-value]


@compiled
def _updated(
    old: np.ndarray, bits: int, pixels: np.ndarray, inner: np.ndarray, outer: np.ndarray, rate: float
) -> np.ndarray:
    """The histograms' running mean. `inner` and `outer` are (left, top, right, bottom)."""
    new = old * np.float32(1 - rate)
    inside = (inner[2] - inner[0]) * (inner[3] - inner[1])
    outside = pixels.shape[0] * pixels.shape[1] - (outer[2] - outer[0]) * (outer[3] - outer[1])
    target = np.float32(rate / max(inside, 1))
    background = np.float32(rate / max(outside, 1))
    for y in range(pixels.shape[0]):
        in_outer = outer[1] <= y < outer[3]
        in_inner = inner[1] <= y < inner[3]
        for x in range(pixels.shape[1]):
            if not (in_outer and outer[0] <= x < outer[2]):
                new[_bin(pixels[y, x], bits), 1] += background
            elif in_inner and inner[0] <= x < inner[2]:
                new[_bin(pixels[y, x], bits), 0] += target
    return new


@compiled
def _likelihood(histograms: np.ndarray, bits: int, pixels: np.ndarray) -> np.ndarray:
    out = np.empty(pixels.shape[:2], np.float32)
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            at = _bin(pixels[y, x], bits)
            out[y, x] = histograms[at, 0] / (histograms[at, 0] + histograms[at, 1] + np.float32(1e-12))
    return out


def _edges(box: Box) -> np.ndarray:
    return np.array([round(edge) for edge in (box.x, box.y, box.right, box.bottom)])


class ColourModel(NamedTuple):
    bits: int
    histograms: np.ndarray  # joint colour bins x (target, background)

    @classmethod
    def empty(cls, bits: int) -> ColourModel:
        return cls(bits, np.zeros((1 << 3 * bits, 2), np.float32))

    def learn(self, pixels: np.ndarray, inner: Box, outer: Box, rate: float) -> ColourModel:
        """Take what is in `inner` as the target, and what is outside `outer` as background."""
        return ColourModel(self.bits, _updated(self.histograms, self.bits, pixels, _edges(inner), _edges(outer), rate))

    def likelihood(self, pixels: np.ndarray) -> np.ndarray:
        return _likelihood(self.histograms, self.bits, pixels)
