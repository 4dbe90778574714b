"""Telling a walker who has become wider from one who has become shorter. Both make the box more squat.

A stride, a turn or a load adds width, and the range stays right. A crouch or hidden legs take height away, and the
range from the box is then too long.
"""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from ptav_ros.following.controller import clamp
from ptav_ros.following.cues import AGREE, STEADY_HORIZON, STRIDE, Look, RecentMedian

RISE = 1.15  # in width over height, within WINDOW, that is a change of shape
SAME = 1.05  # and one that is none
WINDOW = 2.0  # seconds. A slower change is never taken for added width.
STEP = 1.3  # a rise within WINDOW that is too quick for sitting down slowly
SHRUNK = 1.15  # the rise in depth, beyond what the image's scale explains, that is a loss of height
FEET_MOVED = 0.045  # the least change in `Extent.horizon` that is one too
WIDEST = 2.2  # the most that a target may widen by
STRIDING = 1.35  # the widening that is allowed at any time where the horizon says nothing
FADING = 2.0  # seconds in which a stride's allowance lapses while the target is not whole


class _Shape(NamedTuple):
    time: float
    width: float  # by the source's depth, over the target's known width
    look: Look


class Bulk:
    def __init__(self) -> None:
        #: The factor by which the target may now be wider than it is known to be.
        self.allowance = 1.0
        self._recent: deque[_Shape] = deque()
        self._horizons = RecentMedian(STRIDE)
        self._before: _Shape | None = None  # the present widening
        self._stepped = False  # that was sudden
        self._shortened = False  # since it last fitted the allowance

    def see(self, time: float, width: float, look: Look, steady_camera: bool) -> None:
        """For each frame on which the target is whole. With a `steady_camera` only the target moves the horizon."""
        now = _Shape(time, width, look._replace(horizon=self._horizons.add(time, look.horizon)))
        self._recent.append(now)
        while time - self._recent[0].time > WINDOW:
            self._recent.popleft()
        narrowest = min(reversed(self._recent), key=lambda shape: shape.width)
        rising = width > RISE * narrowest.width
        self._follow_widening(now, narrowest, rising)
        if self._before and _has_lost_height(self._before, now, look.horizon, steady_camera):
            self._shortened = True
            self.allowance = min(self.allowance, max(self._before.width, 1.0))
        elif self._shortened:
            self._shortened = width > SAME * self.allowance
        elif rising:
            self.allowance = max(self.allowance, min(width, WIDEST if steady_camera else AGREE * STRIDING))
        else:
            self.allowance = min(self.allowance, max(1.0, *(shape.width for shape in self._recent)))
        if not (steady_camera or self._shortened):
            self.allowance = max(self.allowance, STRIDING)

    def _follow_widening(self, now: _Shape, narrowest: _Shape, rising: bool) -> None:
        """It is judged against its start until it is undone or, if it came in one step as a load does, is complete."""
        self._stepped |= now.width > STEP * narrowest.width
        undone = self._before and now.width <= SAME * self._before.width
        if undone or (self._stepped and not (rising or self._shortened)):
            self._before = None
            self._stepped = False
        if rising:
            self._before = self._before or narrowest

    def fade(self, seconds: float) -> None:
        """For each frame on which it is not. A stride's width may have gone by now, but a load's stays."""
        load = clamp(min((shape.width for shape in self._recent), default=1.0), 1.0, self.allowance)
        self.allowance = load + (self.allowance - load) * math.exp(-seconds / FADING)

    def restart(self) -> None:
        """The frames so far say nothing of the next."""
        self._recent.clear()
        self._horizons.clear()
        self._before = None
        self._shortened = False


def _has_lost_height(before: _Shape, now: _Shape, horizon: float, steady_camera: bool) -> bool:
    """`horizon` is the frame's own, which is noisier and sooner than the one in `now`."""
    then = before.look
    growth = now.look.scale / then.scale if now.look.scale and then.scale else 1.0
    # A fast tracker's scale may shrink with a crouch, so it explains a greater depth only beside a steady horizon.
    if now.look.depth * (growth if steady_camera else max(growth, 1.0)) > SHRUNK * then.depth:
        return True
    # A crouch multiplies the horizon, and hidden legs multiply what is above it.
    sudden = abs(horizon - now.look.horizon) > STEADY_HORIZON
    moved = (horizon if sudden else now.look.horizon) - then.horizon
    lever = min(abs(then.horizon if moved * then.horizon > 0 else 1 - then.horizon), 0.5)
    return steady_camera and abs(moved) > max(FEET_MOVED, lever * (now.width / before.width - 1) / 2)
