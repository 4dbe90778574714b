"""The time by which the tracking side measures gaps and ages."""

from __future__ import annotations

import math


class StreamClock:
    """Follows the images' stamps where they advance, and the steady clock where they do not. It never goes back.

    So a simulator or a bag that runs slowly has no false gaps, and a camera with no stamps still has true ones.
    """

    def __init__(self) -> None:
        self.time = 0.0
        self._stamp = 0
        self._arrival: float | None = None

    def silence(self, now: float) -> float:
        """Seconds on the steady clock since the last image; infinite before the first."""
        return math.inf if self._arrival is None else now - self._arrival

    def goes_back(self, stamp: int) -> bool:
        return stamp < self._stamp

    def advance(self, stamp: int, now: float) -> float:
        """`stamp` is in nanoseconds, and `now` is the steady clock's reading."""
        if self._arrival is None:
            self.time = now
        elif 0 < self._stamp < stamp:
            self.time += (stamp - self._stamp) / 1e9
        else:
            self.time += now - self._arrival
        self._stamp = stamp
        self._arrival = now
        return self.time
