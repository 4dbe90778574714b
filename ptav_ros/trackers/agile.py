"""A tracker for the frames between a verifier's replies: predict, search, then measure the size."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass, replace

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.trackers.appearance import Appearance, Match
from ptav_ros.trackers.base import SAME_PLACE, Tracker, TrackerState, confidence_of
from ptav_ros.trackers.camera import camera_shift
from ptav_ros.trackers.keyframe import Keyframe
from ptav_ros.trackers.motion import Motion, Shift

# The search's spread, in the target's sizes, grows with the error of recent predictions. So a steady walker's box is
# not drawn to a neighbour, and a bouncing ball is still found.
LEAST_SPREAD, MOST_SPREAD = 0.19, 1.0
SPREAD_PER_ERROR = 2.0
# Levels of a match's score.
HIDDEN_SCORE = 0.17  # Under this the box coasts on its prediction.
DOUBTFUL_SCORE = 0.2  # Under this the confidence is under a half, and a second place is searched.
CLEAR_SCORE = 0.3  # The second place must score this.
RECOVERY_RATE = 0.1  # how fast a low score is forgotten


@dataclass(frozen=True, eq=False)
class AgileState(TrackerState):
    frame: Frame
    appearance: Appearance
    keyframe: Keyframe
    motion: Motion
    #: The lowest recent score. A box that changes targets passes through a low score, and may match well afterwards.
    lowest_score: float = math.inf


def _search(state: AgileState, frame: Frame, camera: Shift) -> Match:
    """Search where the motion leads, and failing that where the box was. A hidden target's box is the former."""
    first = state.motion.predict(state.box, camera).confined(frame.bounds)
    second = state.box.confined(frame.bounds)
    if state.motion.steps == 0:  # With no velocity yet, a camera that moves is more likely following the target.
        first, second = second, first
    spread = min(LEAST_SPREAD + SPREAD_PER_ERROR * state.motion.error, MOST_SPREAD)
    match = state.appearance.search(frame, first, spread)
    if match.score < DOUBTFUL_SCORE and second.distance(first) > 0.3 * first.size:
        other = state.appearance.search(frame, second, spread)
        if other.score > CLEAR_SCORE:
            match = other
    return Match(match.box.confined(frame.bounds) if match.score > HIDDEN_SCORE else first, match.score)


def _measure_growth(state: AgileState, frame: Frame, box: Box) -> tuple[float, Keyframe | None]:
    """How many times larger the target is than in `state`, and the keyframe if it will serve for the next frame."""
    measurement = state.keyframe.measure(frame, box)
    growth = measurement.growth / state.keyframe.growth
    if not measurement.is_reliable:  # It is believed only as far as it goes on with the recent growth.
        growth = statistics.median((1.0, growth, state.motion.growth))
    return growth, state.keyframe._replace(growth=measurement.growth) if measurement.keyframe_lasts else None


class Agile(Tracker[AgileState]):
    learns_between_checks = False
    replay_frames = 8
    chance_confidence = 0.8  # A wide search finds a better wrong peak.
    familiar_confidence = 0.25  # A real walker often matches an old model no better.
    measures_scale = True

    def start(self, frame: Frame, box: Box) -> AgileState:
        appearance = Appearance.of(frame, box)
        return AgileState(box, 1.0, frame, appearance, Keyframe.take(frame, box, appearance.colours), Motion())

    def locate(self, state: AgileState, frame: Frame) -> AgileState:
        camera = camera_shift(state.frame, frame)
        box, score = _search(state, frame, camera)
        if score > HIDDEN_SCORE:
            growth, lasting = _measure_growth(state, frame, box)
            box = box.scaled(growth).confined(frame.bounds)
            keyframe = lasting or Keyframe.take(frame, box, state.appearance.colours)
            motion = state.motion.observed(state.box, camera, box).grown(growth)
        else:  # The keyframe is kept, so that growth while the target is hidden is measured when it shows again.
            growth = 1.0
            keyframe = state.keyframe
            motion = state.motion.coasted()
        score = max(score, 0.0)
        lowest = min(score, (1 - RECOVERY_RATE) * state.lowest_score + RECOVERY_RATE * score)
        confidence = confidence_of((score + lowest) / 2, DOUBTFUL_SCORE)
        return AgileState(
            box, confidence, frame, state.appearance, keyframe, motion, lowest, scale=state.scale * growth
        )

    def move(self, state: AgileState, frame: Frame, box: Box) -> AgileState:
        if frame.bounds != state.frame.bounds:
            motion = Motion()
        elif frame is state.frame:
            motion = state.motion
        else:
            motion = state.motion.observed(state.box, camera_shift(state.frame, frame), box)
        keyframe = Keyframe.take(frame, box, state.appearance.colours)
        return AgileState(box, 1.0, frame, state.appearance, keyframe, motion, scale=state.scale)

    def recognise(self, state: AgileState, frame: Frame, box: Box) -> float:
        match = state.appearance.search(frame, box, LEAST_SPREAD)
        return confidence_of(match.score, DOUBTFUL_SCORE) if match.box.iou(box) >= SAME_PLACE else 0.0

    def learn(self, state: AgileState, frame: Frame) -> AgileState:
        return replace(state, appearance=state.appearance.learn(frame, state.box))
