"""All the sides in one process, with their delay simulated in stream time."""

from __future__ import annotations

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.loop.history import Entry
from ptav_ros.loop.messages import Feedback, Request, Row, State
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import VerifyingSide
from ptav_ros.pacing.ensemble import Ensemble
from ptav_ros.pacing.selecting import SelectingSide


class Delay(NamedTuple):
    """How late a reply comes. With `seconds` alone, a run repeats exactly."""

    seconds: float = 0.0
    times_cpu: float = 0.0  # the verifier's measured CPU time, times this, is added


class SimulatedVerifier:
    """Works in line, and says when a verifier on a core of its own would have replied."""

    def __init__(self, side: VerifyingSide, delay: Delay) -> None:
        self.cpu = 0.0  # seconds so far
        self._side = side
        self._delay = delay
        self._busy_until = -math.inf  # in stream time

    def _spent(self, started: float) -> None:
        seconds = time.thread_time() - started
        self.cpu += seconds
        self._busy_until += self._delay.times_cpu * seconds

    def _do_chore(self) -> bool:
        started = time.thread_time()
        worked = self._side.do_chore()
        self._spent(started)
        return worked

    def answer(self, request: Request, now: float) -> tuple[float, Feedback]:
        """The reply, after the time at which it arrives."""
        # As the node does: one chore after each reply, and more until the next request comes.
        while self._do_chore() and self._busy_until <= now:
            pass
        self._busy_until = max(self._busy_until, now)
        started = time.thread_time()
        feedback = self._side.reply(request)
        self._spent(started)
        return self._busy_until + self._delay.seconds, feedback


class Mail:
    """Calls that are put off until a stream time."""

    def __init__(self) -> None:
        self._waiting: list[tuple[float, Callable[[], None]]] = []

    def send(self, arrival: float, call: Callable[[], None]) -> None:
        self._waiting.append((arrival, call))
        self._waiting.sort(key=lambda letter: letter[0])

    def deliver(self, now: float) -> None:
        while self._waiting and self._waiting[0][0] <= now + 1e-6:
            self._waiting.pop(0)[1]()


def live_rows(
    tracking: TrackingSide,
    verifying: VerifyingSide | None,
    frames: Iterable[Frame],
    box: Box | None,
    fps: float,
    delay: float | Delay = 0.1,
    ensemble: Ensemble | None = None,
    times: Iterable[float] | None = None,
    known: Request | None = None,
) -> Iterator[Row]:
    """A row a frame, as a robot would get it. `times` are the frames' own, in seconds, where they are uneven.

    A target that is `known` by a stored introduction is resumed at `box` or, without one, searched for.
    """
    delay = delay if isinstance(delay, Delay) else Delay(delay)
    verifier = SimulatedVerifier(verifying, delay) if verifying else None
    times = (number / fps for number in itertools.count()) if times is None else times
    mail = Mail()
    selecting = None
    for number, (frame, now) in enumerate(zip(frames, times, strict=False)):
        started = time.thread_time()
        mail.deliver(now)
        tracking.track(frame, now)
        if number == 0 and box:
            tracking.set_target(box, known=known)
        elif number == 0 and known:
            tracking.search_for(known)
        request = tracking.request() if verifier else None
        paused = time.thread_time()
        verifier_seconds = 0.0
        if verifier and request:
            before = verifier.cpu
            arrival, feedback = verifier.answer(request, now)
            mail.send(arrival, partial(tracking.receive, feedback))
            verifier_seconds = verifier.cpu - before
        if ensemble and not selecting and tracking.estimate.state == State.TRACKING:
            assert tracking.estimate.box
            selecting = SelectingSide(ensemble, frame, box or tracking.estimate.box)
        elif selecting:
            state, held, _ = tracking.estimate
            verified = held if state == State.TRACKING and tracking.is_verified(now) else None
            if selecting.take(frame, verified) and (selected := selecting.selection()):
                mail.send(now + delay.seconds, partial(tracking.adopt, tracking.target_id, number, selected))
        started += time.thread_time() - paused
        mail.deliver(now)
        yield Row(frame, tracking.estimate, 1000 * (time.thread_time() - started), 1000 * verifier_seconds)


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
