"""A tracker for the frames between a verifier's replies: a wide search, from where camera and target motion lead."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.compiled import compiled
from ptav_ros.frame import Frame, Window
from ptav_ros.trackers.base import Tracker, TrackerState, confidence_of
from ptav_ros.trackers.camera import Thumbnail, thumbnail
from ptav_ros.trackers.colour import ColourModel
from ptav_ros.trackers.correlation import gaussian, peak
from ptav_ros.trackers.fhog import CELL, CHANNELS, cell_colours, fhog
from ptav_ros.trackers.spatial import correlate, train

TAPS = 8
MARGIN = 0.25
SEARCH = 9
CONTEXT = 6
SIGMA = 0.8
RIDGE = 3.0
EDGE = 3.0
INERTIA = 5.0
STEPS = 2
COLOUR_WEIGHT = 0.6
COLOUR_RATE = 0.1
COLOUR_GAIN = 1.0
LIKE = 1.0
PRIOR = 0.6
VEL = 0.5
DAMP = 0.9
DOUBTFUL_PEAK = 0.2
COAST = 0.15
CAM = 1
MINPAD = 4


@dataclass(frozen=True, eq=False)
class AgileState(TrackerState):
    weights: np.ndarray
    colours: ColourModel
    velocity: tuple[float, float]  # against the background, in pixels a frame
    thumbnail: Thumbnail


@lru_cache
def _ridge() -> np.ndarray:
    ramp = np.linspace(-1, 1, TAPS) ** 4
    return np.repeat((RIDGE + EDGE * np.add.outer(ramp, ramp))[..., None], CHANNELS, 2).astype(np.float32)


_label = lru_cache(maxsize=64)(gaussian)


def _window(frame: Frame, box: Box, reach: int) -> Window:
    """The filter's cells stretched over the box, and about `reach` more each way, as far across as down."""
    margin = MARGIN * box.size + MINPAD
    cell_w, cell_h = (box.w + margin) / TAPS, (box.h + margin) / TAPS
    stretch = min(max(math.sqrt(cell_h / cell_w), 0.6), 1 / 0.6)
    columns, rows = TAPS + 2 * round(reach * stretch), TAPS + 2 * round(reach / stretch)
    region = box.resized(columns * cell_w, rows * cell_h)
    return Window(region, frame.sample(region, (columns * CELL, rows * CELL)))


@compiled
def _assemble(
    features: np.ndarray, colours: np.ndarray, likelihood: np.ndarray, gain: float, like: float
) -> np.ndarray:
    """Put colour in the place of fHOG's energy channels, and centre every channel."""
    cells, colours, likelihood = features.reshape(-1, CHANNELS), colours.reshape(-1, 3), likelihood.reshape(-1)
    mean = np.zeros(CHANNELS, np.float32)
    for i in range(len(cells)):
        cell = cells[i]
        cell[28] = np.float32(2 * gain) * (colours[i, 2] - colours[i, 1])
        cell[29] = np.float32(2 * gain) * (colours[i, 0] - colours[i, 1])
        cell[30] = np.float32(like) * likelihood[i]
        for k in range(CHANNELS):
            mean[k] += cell[k]
    mean /= np.float32(len(cells))
    for i in range(len(cells)):
        cell = cells[i]
        for k in range(CHANNELS):
            cell[k] -= mean[k]
    return features


def _features(window: Window, colours: ColourModel) -> tuple[np.ndarray, np.ndarray]:
    features = fhog(window.pixels)
    likelihood = cv2.resize(colours.likelihood(window.pixels), features.shape[1::-1], interpolation=cv2.INTER_AREA)
    return _assemble(features, cell_colours(window.pixels), likelihood, COLOUR_GAIN, LIKE), likelihood


class Agile(Tracker[AgileState]):
    learns_between_checks = False

    def start(self, frame: Frame, box: Box) -> AgileState:
        blank = np.zeros((TAPS, TAPS, CHANNELS), np.float32)
        state = AgileState(box, 1.0, blank, ColourModel.empty(bits=4), (0.0, 0.0), thumbnail(frame))
        return self._fit(state, frame, 1.0, 0.0, 8)

    def locate(self, state: AgileState, frame: Frame) -> AgileState:
        dx, dy = thumbnail(frame).shift_from(state.thumbnail) if CAM else (0, 0)
        expected = state.box.shifted(dx + state.velocity[0], dy + state.velocity[1]).confined(frame.bounds)
        window = _window(frame, expected, SEARCH)
        features, likelihood = _features(window, state.colours)
        scores = correlate(features, state.weights)
        rows, columns = scores.shape
        colour = cv2.blur(likelihood, (TAPS - 2, TAPS - 2))[TAPS // 2 :, TAPS // 2 :][:rows, :columns]
        merged = scores + np.float32(COLOUR_WEIGHT) * colour
        x, y, _ = peak(merged * (1 - PRIOR + PRIOR * _label(rows, columns, SEARCH / 2)))
        score = float(scores[round(y) + rows // 2, round(x) + columns // 2])
        found = window.outward(window.inward(expected).shifted(x * CELL, y * CELL)) if score > COAST else expected
        return replace(
            self.move(state, frame, found.confined(frame.bounds)), confidence=confidence_of(score, DOUBTFUL_PEAK)
        )

    def move(self, state: AgileState, frame: Frame, box: Box) -> AgileState:
        now = thumbnail(frame)
        dx, dy = now.shift_from(state.thumbnail) if CAM else (0, 0)
        x, y = box.cx - state.box.cx - dx, box.cy - state.box.cy - dy
        vx, vy = state.velocity
        velocity = DAMP * (vx + VEL * (x - vx)), DAMP * (vy + VEL * (y - vy))
        if math.hypot(x - vx, y - vy) > 2 * box.size:
            velocity = 0.0, 0.0
        return AgileState(box, 1.0, state.weights, state.colours, velocity, now)

    def learn(self, state: AgileState, frame: Frame) -> AgileState:
        return self._fit(state, frame, COLOUR_RATE, INERTIA, STEPS)

    def _fit(self, state: AgileState, frame: Frame, rate: float, inertia: float, steps: int) -> AgileState:
        window = _window(frame, state.box, CONTEXT)
        target = window.inward(state.box)
        colours = state.colours.learn(window.pixels, target.scaled(0.8), target, rate)
        features, _ = _features(window, colours)
        label = _label(features.shape[0] - TAPS + 1, features.shape[1] - TAPS + 1, SIGMA)
        return replace(state, colours=colours, weights=train(state.weights, features, label, _ridge(), inertia, steps))
