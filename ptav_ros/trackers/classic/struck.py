"""Struck (Hare et al., 2011): a structured SVM on Haar features, that predicts the shift itself."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.trackers.base import Tracker, TrackerState, confidence_of
from ptav_ros.trackers.classic.haar import HaarFeatures, Shifts, best_shift
from ptav_ros.trackers.classic.larank import LaRank, Supports

DOUBTFUL_MARGIN = 0.1
FRAME_AREA = 320 * 240  # The published radii are for frames of this size.
SMALLEST = 30  # The target is not shrunk below this size to match them.
SEARCH = Shifts.ring(0, 30)
# The box itself, then 5 rings of 16, with every other spoke turned by half a step.
_rings = [12 * r * np.exp(2j * np.pi * (a + r % 2 / 2) / 16) for r in range(1, 6) for a in range(16)]
TRAINING = Shifts.of(np.round([(0, 0), *((z.real, z.imag) for z in _rings)]).astype(int))
# Six patterns on the unit square, weighted so that each one's value lies from -1 to 1.
PATTERNS = (
    ((Box(0, 0, 1, 1 / 2), 1), (Box(0, 1 / 2, 1, 1 / 2), -1)),
    ((Box(0, 0, 1 / 2, 1), 1), (Box(1 / 2, 0, 1 / 2, 1), -1)),
    ((Box(0, 0, 1, 1), 3 / 2), (Box(1 / 3, 0, 1 / 3, 1), -3 / 2)),
    ((Box(0, 0, 1, 1), 3 / 2), (Box(0, 1 / 3, 1, 1 / 3), -3 / 2)),
    ((Box(0, 0, 1, 1), -2), (Box(0, 0, 1 / 2, 1 / 2), 1), (Box(1 / 2, 1 / 2, 1 / 2, 1 / 2), 1)),
    ((Box(0, 0, 1, 1), 4 / 3), (Box(1 / 4, 1 / 4, 1 / 2, 1 / 2), -4 / 3)),
)
_places = (0.2, 0.4, 0.6, 0.8)
FEATURES = [
    [(part.mapped(Box(0, 0, 1, 1), Box.around(x, y, size, size)), weight / 255) for part, weight in pattern]
    for x, y, size, pattern in itertools.product(_places, _places, (0.2, 0.4), PATTERNS)
]


@dataclass(frozen=True, eq=False)
class StruckState(TrackerState):
    features: HaarFeatures
    losses: np.ndarray
    svm: LaRank


class Struck(Tracker[StruckState]):
    familiar_confidence = 0.9  # The background reaches 0.85.

    def start(self, frame: Frame, box: Box) -> StruckState:
        features = HaarFeatures.of(box, max(SMALLEST, box.size * (FRAME_AREA / frame.bounds.area) ** 0.5), FEATURES)
        losses = np.array([1 - box.iou(features.shifted(box, shift)) for shift in TRAINING.points])
        untrained = LaRank(Supports.empty(len(FEATURES)), {})
        return self.learn(StruckState(box, 1.0, features, losses, untrained), frame)

    def locate(self, state: StruckState, frame: Frame) -> StruckState:
        scores = state.svm.supports.score(state.features.measure(frame, state.box, SEARCH))
        best = best_shift(SEARCH, scores)
        box = state.features.shifted(state.box, SEARCH.points[best]).confined(frame.bounds)
        return replace(state, box=box, confidence=confidence_of(float(scores[best] - scores.mean()), DOUBTFUL_MARGIN))

    def learn(self, state: StruckState, frame: Frame) -> StruckState:
        return replace(state, svm=state.svm.learn(state.features.measure(frame, state.box, TRAINING), state.losses))
