"""All the sides in one process, with their delay simulated in stream time, so that a run repeats exactly."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.loop.history import Entry
from ptav_ros.loop.messages import Row, State
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import VerifyingSide
from ptav_ros.pacing.ensemble import Ensemble
from ptav_ros.pacing.selecting import SelectingSide


def live_rows(
    tracking: TrackingSide,
    verifying: VerifyingSide | None,
    frames: Iterable[Frame],
    box: Box,
    fps: float,
    delay: float = 0.1,
    ensemble: Ensemble | None = None,
) -> Iterator[Row]:
    """A row a frame, as a robot would get it. Replies and selections come `delay` seconds late."""
    mail: deque[tuple[float, Callable[[], None]]] = deque()
    selecting = None

    def deliver(now: float) -> None:
        while mail and mail[0][0] <= now + 1e-6:
            mail.popleft()[1]()

    for number, frame in enumerate(frames):
        now, started = number / fps, time.perf_counter()
        deliver(now)
        tracking.track(frame, now)
        if number == 0:
            tracking.set_target(box)
        request, paused = tracking.request() if verifying else None, time.perf_counter()
        if verifying and request:
            mail.append((now + delay, partial(tracking.receive, verifying.answer(request))))
        if ensemble and not selecting:
            selecting = SelectingSide(ensemble, frame, box)
        elif selecting:
            state, held, _ = tracking.estimate
            verified = held if state == State.TRACKING and tracking.is_verified(now) else None
            if selecting.take(frame, verified) and (selected := selecting.selection()):
                mail.append((now + delay, partial(tracking.adopt, tracking.target_id, number, selected)))
        started += time.perf_counter() - paused
        deliver(now)
        yield Row(frame, tracking.estimate, 1000 * (time.perf_counter() - started))


def revised_rows(tracking: TrackingSide, rows: Iterator[Row]) -> Iterator[Row]:
    """Hold each row back until its frame has left the history, when nothing can correct it any more."""
    held: deque[tuple[Entry, Row]] = deque()

    def release() -> Row:
        entry, row = held.popleft()
        return row._replace(estimate=tracking.estimate_of(entry))

    for row in rows:
        assert tracking.history.newest
        held.append((tracking.history.newest, row))
        while len(held) > len(tracking.history):
            yield release()
    while held:
        yield release()
