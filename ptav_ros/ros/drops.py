"""How many of a camera's frames never came."""

from __future__ import annotations

import statistics
from collections import deque

PAUSE = 2e9  # nanoseconds


class Drops:
    def __init__(self) -> None:
        self.count = 0
        self._gaps: deque[int] = deque(maxlen=30)
        self._stamp = 0
        self._number = 0

    def note(self, stamp: int, number: int | None) -> None:
        """`number` is the publisher's count of its messages. Where ROS gives none, gaps in the stamps have to do."""
        gap = stamp - self._stamp
        self._stamp = stamp
        if number is not None:
            self.count += max(0, number - self._number - 1) if self._number else 0
            self._number = number
        elif 0 < gap < PAUSE:
            self._gaps.append(gap)
            if len(self._gaps) >= 8:
                self.count += max(0, int(gap / statistics.quantiles(self._gaps)[0] - 0.75))
