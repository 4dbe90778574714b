"""The linear correlation filter, and the windows, labels and peaks that all filters use."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from ptav_ros.compiled import compiled

_FAST_LENGTHS = [n for n in range(4, 257) if scipy.fft.next_fast_len(n) == n]


def cell_grid(width: float, height: float, cells: float) -> tuple[int, int]:
    """About `cells` cells in a window's shape, as (columns, rows), each a length that the FFT is fast on."""
    stretch = min(max(math.sqrt(width / height), 0.25), 4.0)
    columns, rows = (
        min(_FAST_LENGTHS, key=lambda n: abs(n - math.sqrt(cells) * factor)) for factor in (stretch, 1 / stretch)
    )
    return columns, rows


@lru_cache(maxsize=16)
def hann(rows: int, columns: int) -> np.ndarray:
    return np.outer(np.hanning(rows), np.hanning(columns)).astype(np.float32)[..., None]


def gaussian(rows: int, columns: int, sigma: float) -> np.ndarray:
    """A Gaussian of height 1 on the cell (rows // 2, columns // 2), which stands for no movement."""
    y, x = np.ogrid[-(rows // 2) : rows - rows // 2, -(columns // 2) : columns - columns // 2]
    return np.exp(-(x**2 + y**2) / (2 * sigma**2)).astype(np.float32)


@compiled
def tapered(features: np.ndarray, taper: np.ndarray, channels: int) -> np.ndarray:
    """The first `channels` channels, times a rows x columns x 1 window."""
    out = np.empty((features.shape[0], features.shape[1], channels), np.float32)
    for r in range(out.shape[0]):
        for c in range(out.shape[1]):
            source = features[r, c]
            target = out[r, c]
            weight = taper[r, c, 0]
            for k in range(channels):
                target[k] = source[k] * weight
    return out


def spectrum(features: np.ndarray) -> np.ndarray:
    """The half spectrum of rows x columns (x channels) features."""
    return scipy.fft.rfft2(features, axes=(0, 1))


@compiled
def blend(old: np.ndarray, new: np.ndarray, rate: float) -> np.ndarray:
    """A running mean's next value, for float32 or complex64 arrays."""
    out = np.empty_like(old)
    before = old.reshape(-1).view(np.float32)
    sample = new.reshape(-1).view(np.float32)
    after = out.reshape(-1).view(np.float32)
    share = np.float32(rate)
    for i in range(len(after)):
        after[i] = before[i] + share * (sample[i] - before[i])
    return out


@compiled
def cross_spectrum(template: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Σ over channels of conj(template) · sample."""
    out = np.empty(sample.shape[:2], np.complex64)
    for r in range(out.shape[0]):
        for c in range(out.shape[1]):
            a, b = template[r, c].view(np.float32), sample[r, c].view(np.float32)
            real = imaginary = np.float32(0)
            for k in range(sample.shape[2]):
                real += a[2 * k] * b[2 * k] + a[2 * k + 1] * b[2 * k + 1]
                imaginary += a[2 * k] * b[2 * k + 1] - a[2 * k + 1] * b[2 * k]
            out[r, c] = complex(real, imaginary)
    return out


class LinearFilter(NamedTuple):
    """Ridge regression on all cyclic shifts, with the numerator and denominator kept as running means."""

    label: np.ndarray
    template: np.ndarray
    energy: np.ndarray

    @classmethod
    def fit(cls, label: np.ndarray, sample: np.ndarray) -> LinearFilter:
        return cls(label, sample, cross_spectrum(sample, sample))

    def learn(self, sample: np.ndarray, rate: float) -> LinearFilter:
        energy = blend(self.energy, cross_spectrum(sample, sample), rate)
        return LinearFilter(self.label, blend(self.template, sample, rate), energy)

    def respond(self, sample: np.ndarray, ridge: float) -> np.ndarray:
        """The response's spectrum."""
        return self.label * cross_spectrum(self.template, sample) / (self.energy.real + np.float32(ridge))


@compiled
def _vertex(before: float, at: float, after: float) -> float:
    """Where the parabola through three neighbouring values peaks, from the middle one."""
    curve = before - 2 * at + after
    return 0.5 * (before - after) / curve if curve < 0 else 0.0


@compiled
def peak(response: np.ndarray) -> tuple[float, float, float]:
    """The highest point's (x, y) from the centre cell, to a fraction of a cell, and its height."""
    rows, columns = response.shape
    r, c = divmod(np.argmax(response), columns)
    if response[r, c] <= response[rows // 2, columns // 2]:  # A flat response is no reason to move.
        r, c = rows // 2, columns // 2
    dx = _vertex(response[r, c - 1], response[r, c], response[r, c + 1]) if 0 < c < columns - 1 else 0.0
    dy = _vertex(response[r - 1, c], response[r, c], response[r + 1, c]) if 0 < r < rows - 1 else 0.0
    return c - columns // 2 + dx, r - rows // 2 + dy, float(response[r, c])
