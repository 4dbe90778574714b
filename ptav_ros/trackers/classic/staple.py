"""Staple (Bertinetto et al., 2016): an fHOG correlation filter, a colour histogram and a scale filter."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np
import scipy.fft

from ptav_ros.box import Box
from ptav_ros.frame import Frame, Window, resample
from ptav_ros.trackers.base import Tracker, TrackerState, confidence_of, located
from ptav_ros.trackers.classic.scale import ScaleFilter
from ptav_ros.trackers.colour import ColourModel
from ptav_ros.trackers.correlation import LinearFilter, cell_grid, gaussian, hann, peak, spectrum, tapered
from ptav_ros.trackers.fhog import CELL, GREY_CHANNEL, fhog

WINDOW_AREA = 150**2
RIDGE = 1e-3
FILTER_RATE = 0.01
COLOUR_RATE = 0.04
COLOUR_WEIGHT = 0.3
DOUBTFUL_PEAK = 0.27


@dataclass(frozen=True, eq=False)
class StapleState(TrackerState):
    grid: tuple[int, int]
    filter: LinearFilter
    colours: ColourModel
    scale_filter: ScaleFilter


def merge(template: np.ndarray, histogram: np.ndarray) -> np.ndarray:
    """PTAV Eq. 1."""
    return cv2.addWeighted(template, 1 - COLOUR_WEIGHT, histogram, COLOUR_WEIGHT, 0)


def _padded(box: Box, share: float) -> Box:
    padding = share * (box.w + box.h) / 2
    return box.resized(max(box.w + padding, box.w / 4), max(box.h + padding, box.h / 4))


def _window(frame: Frame, box: Box, grid: tuple[int, int]) -> Window:
    region = _padded(box, 1.0)
    return Window(region, frame.sample(region, (grid[0] * CELL, grid[1] * CELL)))


def _sample(window: Window) -> np.ndarray:
    features = fhog(window.pixels)
    return spectrum(tapered(features, hann(*features.shape[:2]), GREY_CHANNEL + 1))


def _learn_colours(colours: ColourModel, window: Window, box: Box, rate: float) -> ColourModel:
    return colours.learn(window.pixels, window.inward(_padded(box, -0.2)), window.inward(box), rate)


class Staple(Tracker[StapleState]):
    measures_scale = True

    def start(self, frame: Frame, box: Box) -> StapleState:
        grid = cell_grid(*_padded(box, 1.0)[2:], WINDOW_AREA / CELL**2)
        columns, rows = grid
        window = _window(frame, box, grid)
        label = spectrum(gaussian(rows, columns, window.inward(box).size / 16 / CELL))
        colours = _learn_colours(ColourModel.empty(bits=5), window, box, 1.0)
        return StapleState(
            box, 1.0, grid, LinearFilter.fit(label, _sample(window)), colours, ScaleFilter.fit(frame, box)
        )

    def locate(self, state: StapleState, frame: Frame) -> StapleState:
        columns, rows = state.grid
        window = _window(frame, state.box, state.grid)
        target = window.inward(state.box)
        # Both responses are taken at the window's resolution, over the shifts that keep the box inside it.
        side = 2 * max(1, int(min(target.x, target.y))) + 1
        cells = scipy.fft.irfft2(state.filter.respond(_sample(window), RIDGE * rows * columns), (rows, columns))
        template = resample(
            cells, Box.around(columns // 2 + 0.5, rows // 2 + 0.5, side / CELL, side / CELL), (side, side)
        )
        width, height = max(1, round(target.w)), max(1, round(target.h))
        means = cv2.blur(state.colours.likelihood(window.pixels), (width, height))
        shifts = Box.around(target.cx + (1 - width % 2) / 2, target.cy + (1 - height % 2) / 2, side, side)
        dx, dy, score = peak(merge(template, resample(means, shifts, (side, side))))
        box = window.outward(target.shifted(dx, dy)).confined(frame.bounds)
        confidence = confidence_of(score, DOUBTFUL_PEAK)
        return located(state, state.scale_filter.resize(frame, box), confidence)

    def learn(self, state: StapleState, frame: Frame) -> StapleState:
        window = _window(frame, state.box, state.grid)
        return replace(
            state,
            filter=state.filter.learn(_sample(window), FILTER_RATE),
            colours=_learn_colours(state.colours, window, state.box, COLOUR_RATE),
            scale_filter=state.scale_filter.learn(frame, state.box),
        )
