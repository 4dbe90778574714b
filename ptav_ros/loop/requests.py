"""When the tracking side asks the verifier about a target, with which pixels, and which replies still count."""

from __future__ import annotations

import math

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.loop.history import Entry
from ptav_ros.loop.messages import Feedback, Request, Verdict, View

INTRODUCTION_PIXELS = 448**2


def introduce(frame: Frame, box: Box) -> Request:
    """The target close up, and among its surroundings."""
    side = max(box.size, max(box.w, box.h) / 2, 12)
    views = (View.of(box.resized(context * side, context * side), INTRODUCTION_PIXELS) for context in (4, 12))
    return Request(0, 0, box, frame.bounds, tuple(frame.window(v.region, v.size) for v in views), introduces=True)


class Requests:
    """One request is in flight at a time. It is given up after `timeout` seconds, though its reply still counts."""

    def __init__(self, introduction: Request, timeout: float) -> None:
        self._timeout = timeout
        # Kept, so that a verifier that starts late or restarts learns the target as the operator gave it.
        self.introduction = introduction
        self._views: tuple[View, ...] = ()
        self._sent = self._answered = introduction.frame
        self._deadline = -math.inf
        self._interval = 1

    def due(self, entry: Entry, box: Box, urgent: bool, lost: bool) -> Request | None:
        if entry.time < self._deadline:
            return None
        if not self._views:
            self._deadline = entry.time + self._timeout
            return self.introduction
        if entry.number - self._sent < (1 if urgent else self._interval):
            return None
        self._sent, self._deadline = entry.number, entry.time + self._timeout
        windows = tuple(
            entry.frame.window(view.region.shifted(box.cx, box.cy) if view.follows else view.region, view.size)
            for view in self._views
        )
        return Request(
            self.introduction.target_id, entry.number, box, entry.frame.bounds, windows, lost=lost, time=entry.time
        )

    def settle(self, feedback: Feedback) -> bool:
        """Note a reply, and say whether it is a new verdict on one of the tracker's boxes."""
        finding = feedback.finding
        if feedback.target_id != self.introduction.target_id:
            return False
        if feedback.frame == self.introduction.frame:
            if not self._views:
                self._views, self._interval, self._deadline = finding.views, finding.interval, -math.inf
            return False
        if not self._answered < feedback.frame <= self._sent:
            return False
        self._answered, self._views, self._interval = feedback.frame, finding.views, finding.interval
        if feedback.frame == self._sent:
            self._deadline = -math.inf
        return finding.verdict != Verdict.UNKNOWN_TARGET

    def discard_until(self, frame: int) -> None:
        self._answered, self._deadline = frame, -math.inf

    def rescale(self, old: Box, new: Box) -> None:
        self._views = tuple(view._replace(region=view.region.mapped(old, new)) for view in self._views)
