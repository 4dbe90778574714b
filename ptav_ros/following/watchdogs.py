"""Two ways in which a sensor can stop telling the present: its readings come late, or they repeat."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ptav_ros.following.messages import Command
from ptav_ros.following.motion import Travel

STEADY_FOR = 0.5  # seconds of fresh images before moving again; it doubles with each lapse
LAPSES_LAST = 15.0  # seconds for which a lapse counts
# Motion that is sure to change a live picture.
VISIBLE_TRAVEL = 0.02  # metres
VISIBLE_TURN = 0.01  # radians
# Commands that are sure to move a base.
SURE_SPEED = 0.15  # m/s
SURE_YAW_RATE = 0.3  # rad/s


class LagWatch:
    """Images that are only sometimes fresh enough would make the robot stutter, so it waits until they stay fresh."""

    def __init__(self) -> None:
        #: The greatest age in the last lapse, in seconds.
        self.worst = 0.0
        self._fresh_since: float | None = None
        self._steady = False
        self._lapses: deque[float] = deque(maxlen=4)

    def is_steady(self, now: float, age: float, timeout: float) -> bool:
        """Call this on every step, with the newest image's age."""
        if abs(age) > timeout:
            if self._steady:
                self._lapses.append(now)
                self.worst = 0.0
            self._steady = False
            self._fresh_since = None
            self.worst = max(self.worst, abs(age)) if math.isfinite(age) else 0.0
            return False
        if self._fresh_since is None:
            self._fresh_since = now
        self._steady |= now - self._fresh_since >= STEADY_FOR * 2 ** max(self.lapses(now) - 1, 0)
        return self._steady

    def lapses(self, now: float) -> int:
        return sum(now - time < LAPSES_LAST for time in self._lapses)


class FreezeWatch:
    """A still scene may repeat its picture while the robot stands. Once the robot has moved, it must change."""

    def __init__(self) -> None:
        self._travel = Travel()  # when the picture last changed
        self._outdated: float | None = None  # when the robot had moved enough to change it

    def see(self, repeated: bool, travel: Travel) -> None:
        if not repeated:
            self._travel = travel
            self._outdated = None

    def is_frozen(self, now: float, travel: Travel, timeout: float) -> bool:
        """Call this on every step."""
        moved = travel.since(self._travel)
        visible = math.hypot(moved.forward, moved.left, moved.climb) > VISIBLE_TRAVEL or abs(moved.yaw) > VISIBLE_TURN
        if visible and self._outdated is None:
            self._outdated = now
        return self._outdated is not None and now - self._outdated >= timeout


class RepeatWatch:
    """A driver that has lost its device may send its last reading under new stamps. One on the move must change."""

    def __init__(self) -> None:
        self._last: np.ndarray = np.zeros(0)
        self._stuck = False

    def is_stuck(self, reading: np.ndarray, command: Command) -> bool:
        """Call this for each reading, with the command in force. An empty one, as of an open field, may repeat."""
        repeated = reading.size > 0 and np.array_equal(reading, self._last)
        moving = math.hypot(command.forward, command.left) > SURE_SPEED or abs(command.yaw) > SURE_YAW_RATE
        self._last = reading
        self._stuck = repeated and (self._stuck or moving)
        return self._stuck
