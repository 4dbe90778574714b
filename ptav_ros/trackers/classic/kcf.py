"""The kernelised correlation filter (Henriques et al., 2015)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.trackers.base import Tracker, TrackerState, confidence_of, located
from ptav_ros.trackers.classic.features import extract
from ptav_ros.trackers.classic.scale import ScaleFilter
from ptav_ros.trackers.correlation import blend, cell_grid, cross_spectrum, gaussian, hann, peak, spectrum, tapered
from ptav_ros.trackers.fhog import CELL

PADDING = 2.5
CELLS = 24**2
RIDGE = 1e-4
KERNEL_SIGMA = 0.5
RATE = 0.02
DOUBTFUL_PEAK = 0.22


@dataclass(frozen=True, eq=False)
class KcfState(TrackerState):
    grid: tuple[int, int]
    label: np.ndarray
    template: np.ndarray
    duals: np.ndarray
    scale_filter: ScaleFilter | None


def gaussian_kernel(x: np.ndarray, z: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The spectrum of exp(-|x - shift(z)|² / (σ² · elements)) over all cyclic shifts, from the spectra of x and z."""
    cross = cross_spectrum(x, z)
    own = cross if x is z else (cross_spectrum(x, x) + cross_spectrum(z, z)) / 2
    # Parseval's theorem, on a half spectrum: only the first column and an even length's last have no mirror image.
    energy = (own.real.sum() + own.real[:, 1 : (shape[1] + 1) // 2].sum()) / (shape[0] * shape[1])
    distances = 2 * np.maximum(energy - scipy.fft.irfft2(cross, shape), 0)
    return scipy.fft.rfft2(np.exp(distances / np.float32(-(KERNEL_SIGMA**2) * shape[0] * shape[1] * x.shape[2])))


class Kcf(Tracker[KcfState]):
    """As published it has HOG alone and one size. MTM's trackers have other `features`, and are `scaled`."""

    replay_frames = 4

    def __init__(self, features: tuple[str, ...] = ("hog",), scaled: bool = False) -> None:
        self.features = features
        self.measures_scale = scaled

    def _sample(self, frame: Frame, box: Box, grid: tuple[int, int]) -> np.ndarray:
        features = extract(self.features, frame.sample(box.scaled(PADDING), (grid[0] * CELL, grid[1] * CELL)))
        return spectrum(tapered(features, hann(grid[1], grid[0]), features.shape[2]))

    @staticmethod
    def _duals(sample: np.ndarray, label: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
        return label / (gaussian_kernel(sample, sample, grid[::-1]) + np.float32(RIDGE))

    def start(self, frame: Frame, box: Box) -> KcfState:
        grid = cell_grid(box.w, box.h, CELLS)
        columns, rows = grid
        label = spectrum(gaussian(rows, columns, 0.1 * (rows * columns) ** 0.5 / PADDING))
        sample = self._sample(frame, box, grid)
        scale = ScaleFilter.fit(frame, box, samples=9) if self.measures_scale else None
        return KcfState(box, 1.0, grid, label, sample, self._duals(sample, label, grid), scale)

    def locate(self, state: KcfState, frame: Frame) -> KcfState:
        box = state.box
        columns, rows = state.grid
        kernel = gaussian_kernel(state.template, self._sample(frame, box, state.grid), (rows, columns))
        x, y, height = peak(scipy.fft.irfft2(state.duals * kernel, (rows, columns)))
        if not self.measures_scale:  # As published, it moves by whole cells.
            x, y = round(x), round(y)
        box = box.shifted(x * PADDING * box.w / columns, y * PADDING * box.h / rows).confined(frame.bounds)
        box = state.scale_filter.resize(frame, box) if state.scale_filter else box
        return located(state, box, confidence_of(height, DOUBTFUL_PEAK))

    def learn(self, state: KcfState, frame: Frame) -> KcfState:
        sample = self._sample(frame, state.box, state.grid)
        return replace(
            state,
            template=blend(state.template, sample, RATE),
            duals=blend(state.duals, self._duals(sample, state.label, state.grid), RATE),
            scale_filter=state.scale_filter and state.scale_filter.learn(frame, state.box),
        )
