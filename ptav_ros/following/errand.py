"""One goal of the `follow_target` action: when it is over, and how it ended."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple

from ptav_ros.following.follower import Follower
from ptav_ros.following.messages import Activity
from ptav_ros.following.permit import Halt

TARGET_GRACE = 1.0  # seconds in which a target that was set just before the goal is heard of
STANDING = 0.05  # m/s
ARRIVED_WITHIN = 1.2  # of the set distance


class Outcome(IntEnum):
    ARRIVED = 1
    TIME_UP = 2
    CANCELED = 3
    NO_TARGET = 4
    TARGET_LOST = 5
    TARGET_CHANGED = 6
    BLOCKED = 7
    NO_INPUT = 8
    DISABLED = 9
    REPLACED = 10


class Ending(NamedTuple):
    outcome: Outcome
    message: str


class Terms(NamedTuple):
    """Seconds after which the errand ends. Each is 0 for never."""

    duration: float = 0.0  # in all
    arrive_after: float = 0.0  # of standing at the set distance
    patience: float = 0.0  # of being unable to follow


_WHEN_HALTED = {
    Halt.NEW_TARGET: Outcome.TARGET_CHANGED,
    Halt.CLEARED: Outcome.TARGET_CHANGED,
    Halt.LONG_LOSS: Outcome.TARGET_LOST,
    Halt.UNVERIFIED_LOSS: Outcome.TARGET_LOST,
}
_WHEN_HINDERED = {Activity.BLOCKED: Outcome.BLOCKED, Activity.NO_INPUT: Outcome.NO_INPUT}


class Errand:
    def __init__(self, terms: Terms, now: float) -> None:
        self._terms = terms
        self._began = now
        self._unhindered = now  # when the robot last was
        self._under_way = now  # when it last did anything but stand at its distance

    def ending(self, now: float, follower: Follower) -> Ending | None:
        """Call this after each of the follower's steps."""
        terms = self._terms
        activity = follower.activity
        if activity not in _WHEN_HINDERED:
            self._unhindered = now
        if not _stands_at_distance(follower):
            self._under_way = now
        if not follower.enabled:
            return Ending(Outcome.DISABLED, follower.status.words)
        if follower.permit.halt:
            return Ending(_WHEN_HALTED[follower.permit.halt], follower.permit.halt.words(follower.config))
        if activity == Activity.NO_TARGET and now - self._began > TARGET_GRACE:
            return Ending(Outcome.NO_TARGET, follower.status.words)
        if now - self._unhindered > (terms.patience or math.inf):
            return Ending(_WHEN_HINDERED[activity], follower.status.words)
        if now - self._under_way > (terms.arrive_after or math.inf):
            return Ending(Outcome.ARRIVED, f"it has stood by the target for {terms.arrive_after:g} s")
        if now - self._began > (terms.duration or math.inf) and activity == Activity.FOLLOWING:
            return Ending(Outcome.TIME_UP, f"it has followed for {terms.duration:g} s")
        if now - self._began > (terms.duration or math.inf):
            unmet = _WHEN_HINDERED.get(activity, Outcome.TARGET_LOST)
            return Ending(Outcome.NO_TARGET if activity == Activity.NO_TARGET else unmet, follower.status.words)
        return None


def _stands_at_distance(follower: Follower) -> bool:
    near = (follower.distance or math.inf) <= ARRIVED_WITHIN * follower.config.distance
    speed = math.hypot(follower.command.forward, follower.command.left)
    return follower.activity == Activity.FOLLOWING and near and speed < STANDING
