"""Compressive tracking (Zhang et al., 2012): naive Bayes on a sparse random projection of rectangle sums."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.trackers.base import Tracker, TrackerState, confidence_of
from ptav_ros.trackers.classic.haar import HaarFeatures, Shifts, best_shift

SMALLEST, LARGEST = 30, 40  # the target's size at the working resolution
FEATURES = 50
KEEP = 0.85  # the old model's share in an update
NEGATIVES = 100
DOUBTFUL_RATIO = 5.0
SEARCH = Shifts.ring(0, 25)
POSITIVE = Shifts.ring(0, 4)
NEGATIVE = Shifts.ring(8, 37.5)


class Gaussians(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> Gaussians:
        return cls(samples.mean(1, keepdims=True), samples.var(1, keepdims=True) + np.float32(1e-2))

    def mixed(self, new: Gaussians) -> Gaussians:
        variance = KEEP * self.variance + (1 - KEEP) * new.variance + KEEP * (1 - KEEP) * (self.mean - new.mean) ** 2
        return Gaussians(KEEP * self.mean + (1 - KEEP) * new.mean, variance)

    def log_density(self, samples: np.ndarray) -> np.ndarray:
        """With a floor, so that one feature far from both classes cannot decide."""
        return np.maximum(-((samples - self.mean) ** 2) / (2 * self.variance) - np.log(self.variance) / 2, -69)


@dataclass(frozen=True, eq=False)
class CtState(TrackerState):
    features: HaarFeatures
    target: Gaussians
    background: Gaussians
    updates: int  # seeds the choice of negatives, so that a replay repeats it


def _projection(rng: np.random.Generator) -> list[list[tuple[Box, float]]]:
    """The sparse random matrix: each feature is two or three rectangles of the unit square, with random signs."""

    def rectangle() -> Box:
        x, y, w, h = rng.random(4)
        return Box(x, y, w * (1 - x), h * (1 - y))

    counts = rng.integers(2, 4, FEATURES)
    parts = [[rectangle() for _ in range(count)] for count in counts]
    return [[(part, rng.choice((-1, 1)) * part.area / len(row) ** 0.5) for part in row] for row in parts]


def _classes(features: HaarFeatures, frame: Frame, box: Box, seed: int) -> tuple[Gaussians, Gaussians]:
    """The features' distributions on the target and on the background."""
    negatives = np.random.default_rng(seed).choice(NEGATIVE.points, NEGATIVES, replace=False)
    samples = features.measure(frame, box, Shifts.of(np.vstack([POSITIVE.points, negatives])))
    return Gaussians.of(samples[:, :-NEGATIVES]), Gaussians.of(samples[:, -NEGATIVES:])


class Ct(Tracker[CtState]):
    replay_frames = 3

    def start(self, frame: Frame, box: Box) -> CtState:
        features = HaarFeatures.of(box, min(max(box.size, SMALLEST), LARGEST), _projection(np.random.default_rng(0)))
        return CtState(box, 1.0, features, *_classes(features, frame, box, 0), updates=1)

    def locate(self, state: CtState, frame: Frame) -> CtState:
        samples = state.features.measure(frame, state.box, SEARCH)
        ratios = (state.target.log_density(samples) - state.background.log_density(samples)).sum(0)
        best = best_shift(SEARCH, ratios)
        box = state.features.shifted(state.box, SEARCH.points[best]).confined(frame.bounds)
        return replace(state, box=box, confidence=confidence_of(float(ratios[best]), DOUBTFUL_RATIO))

    def learn(self, state: CtState, frame: Frame) -> CtState:
        target, background = _classes(state.features, frame, state.box, state.updates)
        return replace(
            state,
            target=state.target.mixed(target),
            background=state.background.mixed(background),
            updates=state.updates + 1,
        )
