"""How far the robot has moved, by its own commands. A blocked robot has moved less, which errs on the safe side."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from typing import NamedTuple

from ptav_ros.following.messages import Command

REMEMBERED = 200  # steps


class Travel(NamedTuple):
    """Sums of signed motion, from any origin."""

    forward: float = 0.0
    yaw: float = 0.0
    climb: float = 0.0

    def since(self, earlier: Travel) -> Travel:
        return Travel(*(new - old for new, old in zip(self, earlier, strict=True)))


class DeadReckoning:
    def __init__(self) -> None:
        #: Where the commands so far will leave the robot, once its base has caught up with them.
        self.total = Travel()
        self._times: deque[float] = deque(maxlen=REMEMBERED)
        self._totals: deque[Travel] = deque(maxlen=REMEMBERED)

    def add(self, now: float, command: Command) -> None:
        """`command` has been in force since the last call."""
        seconds = now - self._times[-1] if self._times else 0.0
        self.total = Travel(*(total + speed * seconds for total, speed in zip(self.total, command, strict=False)))
        self._times.append(now)
        self._totals.append(self.total)

    def at(self, time: float) -> Travel:
        index = bisect_left(self._times, time)
        if index == len(self._times):
            return self.total
        if index == 0:
            return self._totals[0]
        share = (time - self._times[index - 1]) / (self._times[index] - self._times[index - 1])
        pairs = zip(self._totals[index - 1], self._totals[index], strict=True)
        return Travel(*(before + share * (after - before) for before, after in pairs))
