"""Update pacing (Gao et al., Algorithm 1): MTS with one base tracker, MTM with one for each feature."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import LIKELY
from ptav_ros.pacing.robustness import appearance_similarity, is_cyclic, patch, robustness
from ptav_ros.trackers.base import Tracker, TrackerState

#: The paper's (n, τ); other base trackers take KCF's.
PAPER_PACES = {"struck": (7, 10), "dsst": (5, 25), "ct": (17, 5), "kcf": (10, 25), "mtm": (10, 20)}
RESTART_BELOW = 0.8  # A tracker whose box overlaps the winner's less than this starts again from the winner's.
ALWAYS, NEVER = 0.0, math.inf  # as the confidence from which a trajectory learns


class Trajectory(NamedTuple):
    boxes: list[Box]
    confidences: list[float]
    state: TrackerState  # after its last frame

    def extended(self, tracker: Tracker[Any], frames: Sequence[Frame], learns_from: float) -> Trajectory:
        """It learns from the frames on which its confidence is at least `learns_from`."""
        boxes = list(self.boxes)
        confidences = list(self.confidences)
        state = self.state
        for frame in frames:
            state = tracker.locate(state, frame)
            boxes.append(state.box)
            confidences.append(state.confidence)
            if state.confidence >= learns_from:
                state = tracker.learn(state, frame)
        return Trajectory(boxes, confidences, state)


def paced(tracker: Tracker[Any], state: TrackerState, frames: Sequence[Frame], interval: int) -> list[Trajectory]:
    """The i-th trajectory learns for i intervals and then only locates. One tracker learns, and is snapshotted."""
    learner = Trajectory([], [], state)
    trajectories = []
    for start in range(0, len(frames), interval):
        learner = learner.extended(tracker, frames[start : start + interval], ALWAYS)
        trajectories.append(learner.extended(tracker, frames[start + interval :], NEVER))
    return trajectories


def backward(tracker: Tracker[Any], frames: Sequence[Frame], last: Box) -> list[Box]:
    """A fresh tracker's boxes from the last frame to the first, given in the order of time.

    Like any of our trackers it does not learn while unsure, or it could not return through an occlusion.
    """
    start = Trajectory([last], [1.0], tracker.start(frames[-1], last))
    return start.extended(tracker, frames[-2::-1], LIKELY).boxes[::-1]


class Choice(NamedTuple):
    score: float
    cyclic: bool
    tracker: Tracker[Any]
    trajectory: Trajectory


class Ensemble:
    def __init__(self, trackers: Sequence[Tracker[Any]], count: int, interval: int) -> None:
        self.trackers = trackers
        self.interval = interval
        self.window = count * interval
        self._first = np.empty(0, np.float32)  # the target's patch on the first frame
        self._states: list[TrackerState] = []

    @classmethod
    def configured(cls, config: Config, base: Tracker[Any]) -> Ensemble:
        trackers = [base]
        if config.pacing == "mtm":
            from ptav_ros.trackers.classic.kcf import Kcf

            trackers = [Kcf(tuple(names.split("+")), scaled=True) for names in config.selector.features.split(",")]
            for tracker in trackers:
                tracker.warm_up()
        count, interval = PAPER_PACES.get("mtm" if config.pacing == "mtm" else config.tracker, PAPER_PACES["kcf"])
        return cls(trackers, config.selector.trackers or count, config.selector.interval or interval)

    def start(self, frame: Frame, box: Box) -> None:
        self._first = patch(frame, box)
        self._states = [tracker.start(frame, box) for tracker in self.trackers]

    def advance(self, frames: Sequence[Frame]) -> Choice:
        """Track through one window, and go on from its most robust trajectory."""
        choices = [self._best(t, state, frames) for t, state in zip(self.trackers, self._states, strict=True)]
        winner = max(choices, key=lambda choice: choice.score)
        box = winner.trajectory.state.box
        self._states = [
            trajectory.state if trajectory.state.box.iou(box) >= RESTART_BELOW else tracker.start(frames[-1], box)
            for _, _, tracker, trajectory in choices
        ]
        return winner

    def _best(self, tracker: Tracker[Any], state: TrackerState, frames: Sequence[Frame]) -> Choice:
        choices = []
        for trajectory in paced(tracker, state, frames, self.interval):
            boxes = backward(tracker, frames, trajectory.state.box)
            patches = map(patch, frames, boxes)
            appearances = [appearance_similarity(seen, self._first) for seen in patches]
            score = robustness(trajectory.boxes, boxes, appearances)
            choices.append(Choice(score, is_cyclic(trajectory.boxes, boxes), tracker, trajectory))
        return max(choices, key=lambda choice: choice.score)
