"""A tracker for the frames between a verifier's replies: a wide search, and a second where the camera has jolted."""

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
from ptav_ros.trackers.camera import camera_shift
from ptav_ros.trackers.colour import ColourModel
from ptav_ros.trackers.correlation import gaussian, peak
from ptav_ros.trackers.fhog import CELL, CHANNELS, fhog_stack
from ptav_ros.trackers.keyframe import Keyframe
from ptav_ros.trackers.spatial import correlate, train

TAPS = 8  # cells along each side of the filter
SEARCH, CONTEXT = 8, 5  # cells each way, that are searched and that are trained against
LABEL_SIGMA = 0.8
INERTIA = 5.0
COLOUR_WEIGHT, COLOUR_RATE = 0.6, 0.2
CENTRE_WEIGHT = 0.6
VELOCITY_RATE, VELOCITY_KEPT = 0.3, 0.9
# Levels of the filter's score, which is 1 on what it was trained on.
COAST_BELOW, DOUBTFUL_SCORE, CLEAR_SCORE = 0.15, 0.2, 0.3

_ramp = np.linspace(-1, 1, TAPS) ** 4
_RIDGE = np.repeat(3 + 3 * np.add.outer(_ramp, _ramp)[..., None], CHANNELS, 2).astype(np.float32)
_bell = lru_cache(maxsize=64)(gaussian)


@dataclass(frozen=True, eq=False)
class AgileState(TrackerState):
    weights: np.ndarray
    colours: ColourModel
    velocity: tuple[float, float]  # in pixels a frame
    frame: Frame
    keyframe: Keyframe


def _window(frame: Frame, box: Box, reach: int) -> Window:
    """The filter's cells stretched over the box, and about `reach` more each way, as far across as down."""
    margin = 0.1 * box.size + 4
    cell_w, cell_h = (box.w + margin) / TAPS, (box.h + margin) / TAPS
    stretch = min(max(math.sqrt(cell_h / cell_w), 0.6), 1 / 0.6)
    columns, rows = TAPS + 2 * round(reach * stretch), TAPS + 2 * round(reach / stretch)
    region = box.resized(columns * cell_w, rows * cell_h)
    return Window(region, frame.sample(region, (columns * CELL, rows * CELL)))


@compiled
def _assemble(features: np.ndarray, colours: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """Put colour in the place of three of fHOG's energy channels, and centre every channel."""
    cells, colours, likelihood = features.reshape(-1, CHANNELS), colours.reshape(-1, 3), likelihood.reshape(-1)
    mean = np.zeros(CHANNELS, np.float32)
    for i in range(len(cells)):
        cell = cells[i]
        cell[28] = np.float32(2) * (colours[i, 2] - colours[i, 1])
        cell[29] = np.float32(2) * (colours[i, 0] - colours[i, 1])
        cell[30] = likelihood[i]
        for k in range(CHANNELS):
            mean[k] += cell[k]
    mean /= np.float32(len(cells))
    for i in range(len(cells)):
        cell = cells[i]
        for k in range(CHANNELS):
            cell[k] -= mean[k]
    return features


def _features(window: Window, colours: ColourModel) -> tuple[np.ndarray, np.ndarray]:
    """The filter's features, and the colour likelihood alone, by cell."""
    (features,), (means,) = fhog_stack(window.pixels[None])
    likelihood = cv2.resize(colours.likelihood(window.pixels), features.shape[1::-1], interpolation=cv2.INTER_AREA)
    return _assemble(features, means, likelihood), likelihood


def _search(state: AgileState, frame: Frame, expected: Box) -> tuple[float, Box]:
    """The filter's score at the best place near `expected`, and the box there."""
    window = _window(frame, expected, SEARCH)
    features, likelihood = _features(window, state.colours)
    scores = correlate(features, state.weights)
    rows, columns = scores.shape
    colour = cv2.blur(likelihood, (TAPS - 2, TAPS - 2))[TAPS // 2 :, TAPS // 2 :][:rows, :columns]
    x, y, _ = peak(
        (scores + COLOUR_WEIGHT * colour) * (1 - CENTRE_WEIGHT + CENTRE_WEIGHT * _bell(rows, columns, SEARCH / 2))
    )
    found = window.outward(window.inward(expected).shifted(x * CELL, y * CELL))
    return float(scores[round(y) + rows // 2, round(x) + columns // 2]), found


def _fit(
    weights: np.ndarray, colours: ColourModel, frame: Frame, box: Box, colour_rate: float, inertia: float, steps: int
) -> tuple[np.ndarray, ColourModel]:
    window = _window(frame, box, CONTEXT)
    target = window.inward(box)
    colours = colours.learn(window.pixels, target.scaled(0.8), target, colour_rate)
    features, _ = _features(window, colours)
    label = _bell(features.shape[0] - TAPS + 1, features.shape[1] - TAPS + 1, LABEL_SIGMA)
    return train(weights, features, label, _RIDGE, inertia, steps), colours


def _velocity(state: AgileState, box: Box) -> tuple[float, float]:
    (vx, vy), (dx, dy) = state.velocity, (box.cx - state.box.cx, box.cy - state.box.cy)
    if math.hypot(dx - vx, dy - vy) > 2 * box.size:
        return 0.0, 0.0
    return VELOCITY_KEPT * (vx + VELOCITY_RATE * (dx - vx)), VELOCITY_KEPT * (vy + VELOCITY_RATE * (dy - vy))


class Agile(Tracker[AgileState]):
    learns_between_checks = False
    replay_frames = 8
    chance_confidence = 0.8  # A wide search finds a better wrong peak.
    measures_scale = True

    def start(self, frame: Frame, box: Box) -> AgileState:
        blank = np.zeros((TAPS, TAPS, CHANNELS), np.float32)
        weights, colours = _fit(blank, ColourModel.empty(bits=4), frame, box, colour_rate=1.0, inertia=0.0, steps=8)
        return AgileState(box, 1.0, weights, colours, (0.0, 0.0), frame, Keyframe.take(frame, box, 1.0, colours))

    def locate(self, state: AgileState, frame: Frame) -> AgileState:
        expected = state.box.shifted(*state.velocity).confined(frame.bounds)
        score, found = _search(state, frame, expected)
        if score < DOUBTFUL_SCORE:
            carried = state.box.shifted(*camera_shift(state.frame, frame)).confined(frame.bounds)
            if carried.distance(expected) > 0.3 * expected.size:
                second = _search(state, frame, carried)
                score, found = second if second[0] > CLEAR_SCORE else (score, found)
        box = found.confined(frame.bounds) if score > COAST_BELOW else expected
        keyframe = state.keyframe
        scale = state.scale
        measurement = keyframe.measure(frame, box)
        if measurement.is_reliable:
            scale = keyframe.scale * measurement.growth
            box = box.resized(*keyframe.box.scaled(measurement.growth)[2:]).confined(frame.bounds)
        if not measurement.keyframe_lasts:
            keyframe = Keyframe.take(frame, box, scale, state.colours)
        confidence = confidence_of(score, DOUBTFUL_SCORE)
        velocity = _velocity(state, box)
        return AgileState(box, confidence, state.weights, state.colours, velocity, frame, keyframe, scale=scale)

    def move(self, state: AgileState, frame: Frame, box: Box) -> AgileState:
        keyframe = Keyframe.take(frame, box, state.scale, state.colours)
        return replace(state, box=box, confidence=1.0, velocity=_velocity(state, box), frame=frame, keyframe=keyframe)

    def learn(self, state: AgileState, frame: Frame) -> AgileState:
        weights, colours = _fit(state.weights, state.colours, frame, state.box, COLOUR_RATE, INERTIA, steps=2)
        return replace(state, weights=weights, colours=colours)
