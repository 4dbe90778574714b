"""When the tracking side asks the verifier about a target, with which pixels, and which replies still count."""

from __future__ import annotations

import math
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.frame import Frame, Window
from ptav_ros.loop.history import Entry
from ptav_ros.loop.messages import Feedback, Finding, Lesson, Request, Role, Verdict, View

INTRODUCTION_PIXELS = 448**2
INTRODUCTION_CONTEXT = {Role.CLOSE_UP: 4, Role.SURROUNDINGS: 12}  # each window's side, in target sizes
MAX_UNANSWERED = 16
URGENT_REST = 0.1  # the seconds of a resting verifier's rest that even a doubting tracker waits for


def introduce(frame: Frame, box: Box) -> Request:
    """The target close up, and among its surroundings."""
    side = max(box.size, max(box.w, box.h) / 2, 12)
    windows = {}
    for role, context in INTRODUCTION_CONTEXT.items():
        view = View.of(box.resized(context * side, context * side), INTRODUCTION_PIXELS)
        windows[role] = frame.window(view.region, view.size)
    return Request(0, 0, box, frame.bounds, windows, introduces=True)


class Question(NamedTuple):
    """What is kept of a request, so that its reply can be understood after its frame has left the history."""

    frame: int
    time: float
    stretch: int
    box: Box


class Requests:
    """One request is in flight at a time. It is given up after a timeout, though its reply still counts."""

    def __init__(self, introduction: Request) -> None:
        self._introduction = introduction
        self._lessons = dict(introduction.lessons)
        self._wishes = Finding(Verdict.UNKNOWN_TARGET)  # the last reply, which says what to send next, and when
        self._unanswered: list[Question] = []
        self._last = Question(introduction.frame, -math.inf, 0, introduction.box)
        self._deadline = -math.inf

    @property
    def introduction(self) -> Request:
        """The target as the operator gave it, with all that was learned since, for a verifier that does not know it."""
        lessons = tuple(Lesson(slot, data) for slot, data in sorted(self._lessons.items()) if data)
        return self._introduction._replace(lessons=lessons)

    def is_due(self, entry: Entry, urgent: bool) -> bool:
        if entry.time < self._deadline:
            return False
        if not self._wishes.views:
            return True
        frames = entry.number - self._last.frame
        rest = min(self._wishes.rest, URGENT_REST) if urgent else self._wishes.rest
        return entry.time - self._last.time > rest - 0.01 and frames >= (1 if urgent else max(1, self._wishes.interval))

    def ask(self, entry: Entry, box: Box, timeout: float) -> Request:
        """The introduction, until the verifier has answered it; then a request with the windows that it wants."""
        self._deadline = entry.time + timeout
        if not self._wishes.views:
            return self.introduction
        self._last = Question(entry.number, entry.time, entry.stretch, box)
        self._unanswered = [*self._unanswered[-MAX_UNANSWERED:], self._last]
        windows = {view.role: _cut(entry.frame, view, box) for view in self._wishes.views}
        return Request(self._introduction.target_id, entry.number, box, entry.frame.bounds, windows, time=entry.time)

    def settle(self, feedback: Feedback) -> Question | None:
        """Note a reply. If it is a new verdict on one of the tracker's boxes, give the question that it answers."""
        finding = feedback.finding
        if feedback.target_id != self._introduction.target_id:
            return None
        self._lessons.update(finding.lessons)
        if feedback.frame == self._introduction.frame:
            if not self._wishes.views:
                self._wishes = finding
                self._deadline = -math.inf
            return None
        question = next((asked for asked in self._unanswered if asked.frame == feedback.frame), None)
        if question is None:
            return None
        self._wishes = finding
        self._unanswered = [asked for asked in self._unanswered if asked.frame > question.frame]
        if not self._unanswered:
            self._deadline = -math.inf
        return None if finding.verdict == Verdict.UNKNOWN_TARGET else question

    def discard_pending(self) -> None:
        self._unanswered = []
        self._deadline = -math.inf

    def rescale(self, old: Box, new: Box) -> None:
        views = tuple(view._replace(region=view.region.mapped(old, new)) for view in self._wishes.views)
        self._wishes = self._wishes._replace(views=views)


def _cut(frame: Frame, view: View, box: Box) -> Window:
    return frame.window(view.region.shifted(box.cx, box.cy) if view.follows else view.region, view.size)
