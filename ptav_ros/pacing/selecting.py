"""Update pacing as a third side of the loop, and as the paper's offline algorithm."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence

from ptav_ros.box import Box, check_target
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import LIKELY, Estimate, Row, State
from ptav_ros.pacing.ensemble import NEVER, Choice, Ensemble


class SelectingSide:
    """Takes every frame of one target, and gives a box at the end of each window."""

    def __init__(self, ensemble: Ensemble, frame: Frame, box: Box) -> None:
        self._ensemble = ensemble
        self._frames: list[Frame] = []
        self._choice: Choice | None = None
        ensemble.start(frame, box)

    def take(self, frame: Frame, verified: Box | None) -> bool:
        """`verified` is the tracker's box, where the verifier holds it. Says whether there is a new selection."""
        self._frames.append(frame)
        if len(self._frames) < self._ensemble.window:
            return False
        self._choice = self._ensemble.advance(self._frames)
        self._frames = []
        if verified and verified.iou(self._choice.trajectory.state.box) < 0.5:
            self._ensemble.start(frame, verified)
            return False
        return self._choice.cyclic

    def selection(self, since: Sequence[Frame] = ()) -> Box | None:
        """The winner's box on the window's last frame, or on the last of the frames that have come `since`."""
        assert self._choice
        state = self._choice.trajectory.extended(self._choice.tracker, since, NEVER).state
        return state.box if state.confidence >= LIKELY else None


def run_paced(ensemble: Ensemble, frames: Iterable[Frame], box: Box) -> Iterator[Row]:
    """The paper's trajectory, in which each window's boxes are its winner's. A window's frames share its time."""
    stream = iter(frames)
    for first in itertools.islice(stream, 1):
        check_target(box, first.bounds)
        ensemble.start(first, box)
        yield Row(first, Estimate(State.TRACKING, box, 1.0), 0.0)
    while window := list(itertools.islice(stream, ensemble.window)):
        started = time.perf_counter()
        boxes, confidences, _ = ensemble.advance(window).trajectory
        ms = 1000 * (time.perf_counter() - started) / len(window)
        for frame, found, confidence in zip(window, boxes, confidences, strict=True):
            state = State.TRACKING if confidence >= LIKELY else State.UNCERTAIN
            yield Row(frame, Estimate(state, found.clipped(frame.bounds), confidence), ms)
