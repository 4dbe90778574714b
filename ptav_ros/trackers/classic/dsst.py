"""Discriminative scale space tracking (Danelljan et al., 2014): one filter for translation and one for scale."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.trackers.base import Tracker, TrackerState, confidence_of, located
from ptav_ros.trackers.classic.scale import SCALES, ScaleFilter
from ptav_ros.trackers.correlation import LinearFilter, cell_grid, gaussian, hann, peak, spectrum, tapered
from ptav_ros.trackers.fhog import CELL, GREY_CHANNEL, fhog

RIDGE = 0.01
RATE = 0.025


@dataclass(frozen=True, eq=False)
class DsstState(TrackerState):
    grid: tuple[int, int]
    filter: LinearFilter
    scale_filter: ScaleFilter


class Dsst(Tracker[DsstState]):
    measures_scale = True
    padding = 2.0
    cells = 40**2
    channels = GREY_CHANNEL + 1
    scale_samples = SCALES
    doubtful_peak = 0.16

    def _features(self, frame: Frame, box: Box, grid: tuple[int, int]) -> np.ndarray:
        pixels = frame.sample(box.scaled(self.padding), (grid[0] * CELL, grid[1] * CELL))
        return tapered(fhog(pixels), hann(grid[1], grid[0]), self.channels)

    def start(self, frame: Frame, box: Box) -> DsstState:
        grid = cell_grid(box.w, box.h, self.cells)
        columns, rows = grid
        label = spectrum(gaussian(rows, columns, (rows * columns) ** 0.5 / self.padding / 16))
        translation = LinearFilter.fit(label, spectrum(self._features(frame, box, grid)))
        return DsstState(box, 1.0, grid, translation, ScaleFilter.fit(frame, box, self.scale_samples))

    def _respond(self, state: DsstState, features: np.ndarray) -> np.ndarray:
        return state.filter.respond(spectrum(features), RIDGE)

    def locate(self, state: DsstState, frame: Frame) -> DsstState:
        box = state.box
        columns, rows = state.grid
        response = self._respond(state, self._features(frame, box, state.grid))
        x, y, height = peak(scipy.fft.irfft2(response, (rows, columns)))
        box = box.shifted(x * self.padding * box.w / columns, y * self.padding * box.h / rows).confined(frame.bounds)
        return located(state, state.scale_filter.resize(frame, box), confidence_of(height, self.doubtful_peak))

    def learn(self, state: DsstState, frame: Frame) -> DsstState:
        sample = spectrum(self._features(frame, state.box, state.grid))
        return replace(
            state, filter=state.filter.learn(sample, RATE), scale_filter=state.scale_filter.learn(frame, state.box)
        )
