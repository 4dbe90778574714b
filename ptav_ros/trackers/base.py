"""What every fast tracker is: `locate` and `learn` over an immutable state, so that a snapshot is a reference."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np

from ptav_ros.box import Box
from ptav_ros.frame import Frame

SAME_PLACE = 0.3  # the overlap under which a match is of something beside a box, and not in it


@dataclass(frozen=True, eq=False)
class TrackerState:
    box: Box
    confidence: float  # from 0 to 1; under 0.5 the tracker doubts its box
    #: The product of the size changes that the tracker has measured since `start`. A correction leaves it alone.
    scale: float = field(default=1.0, kw_only=True)


StateT = TypeVar("StateT", bound=TrackerState)


class Tracker(ABC, Generic[StateT]):
    """Holds settings only. No method changes a state that it is given, or any array in one."""

    #: Whether frames that the verifier has not seen are worth learning from, while a verifier is answering.
    learns_between_checks = True
    #: Frames to replay at a time, so that a box still comes within about 10 ms.
    replay_frames = 2
    #: The confidence that a box on the background can reach by chance.
    chance_confidence = 0.5
    #: The least confidence from `recognise` at which a box is still taken for the target.
    familiar_confidence = 0.5
    #: Whether `locate` measures the target's size. If not, a state's `scale` stays 1 however near the target comes.
    measures_scale = False

    @abstractmethod
    def start(self, frame: Frame, box: Box) -> StateT:
        """A model of what is in `box`."""

    @abstractmethod
    def locate(self, state: StateT, frame: Frame) -> StateT:
        """The state moved to where the target is in the next frame, with nothing learned."""

    @abstractmethod
    def learn(self, state: StateT, frame: Frame) -> StateT:
        """The state with its model updated from what is in its box."""

    def move(self, state: StateT, frame: Frame, box: Box) -> StateT:
        """Like `locate`, with the answer given."""
        return replace(state, box=box, confidence=1.0)

    def recognise(self, state: StateT, frame: Frame, box: Box) -> float:
        """The confidence with which the model of an old `state` finds its target in `box`."""
        found = self.locate(self.move(state, frame, box), frame)
        return found.confidence if found.box.iou(box) >= SAME_PLACE else 0.0

    def warm_up(self) -> None:
        """Compile the hot loops, so that the first real frame is not late."""
        frame = Frame(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8))
        state = self.start(frame, Box(32.0, 32.0, 32.0, 32.0))
        self.learn(self.locate(state, frame), frame)


def located(state: StateT, box: Box, confidence: float) -> StateT:
    """The state on a box that the tracker found itself, so that its change of size counts towards `scale`."""
    return replace(state, box=box, confidence=confidence, scale=state.scale * box.size / state.box.size)


def confidence_of(peak: float, doubtful: float) -> float:
    """Map a response's peak to a confidence that is 0.5 at `doubtful`."""
    ratio = (max(peak, 0.0) / doubtful) ** 4
    return ratio / (1 + ratio)
