"""The order in which one verifier serves several trackers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ptav_ros.errors import InputError
from ptav_ros.frame import Window
from ptav_ros.loop.messages import Request

REPLACED = "a later click replaced it"


class Click(NamedTuple):
    tracker: str
    number: int  # counts all trackers' clicks
    image: Window
    x: float
    y: float


class Turns:
    """In each round, every target's newest request, and then one step of a click."""

    def __init__(self) -> None:
        self._requests: dict[int, Request] = {}
        self._clicks: dict[str, Click] = {}
        self._served: set[int] = set()  # the targets that have had their turn in this round

    def add(self, job: Request | Click) -> None:
        """A newer job takes the place of the one that is waiting for the same target, or from the same tracker."""
        if isinstance(job, Click):
            self._clicks[job.tracker] = job
        else:
            self._requests[job.target_id] = job

    def take(self) -> Request | Click | None:
        if request := self._take_request():
            return request
        self._served.clear()
        if self._clicks:
            return self._clicks.pop(next(iter(self._clicks)))
        return self._take_request()

    def during(self, click: Click) -> Iterator[Request]:
        """A round between two steps of a click. Raises InputError if a later click has replaced that one."""
        if click.tracker in self._clicks:
            raise InputError(REPLACED)
        yield from iter(self._take_request, None)
        self._served.clear()

    def _take_request(self) -> Request | None:
        """The next of this round, if it has one left."""
        for target_id in self._requests:
            if target_id not in self._served:
                self._served.add(target_id)
                return self._requests.pop(target_id)
        return None
