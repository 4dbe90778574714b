"""Between the stamps by which ROS knows frames and the numbers by which the tracking side does."""

from __future__ import annotations

from collections import deque

from ptav_ros.errors import InputError

NEAR = 0.1e9


class Stamps:
    def __init__(self) -> None:
        self._pairs: deque[tuple[int, int]] = deque()

    def goes_back(self, stamp: int) -> bool:
        return bool(self._pairs) and stamp < self._pairs[-1][1]

    def add(self, number: int, stamp: int, kept: int) -> None:
        self._pairs.append((number, stamp))
        while len(self._pairs) > kept:
            self._pairs.popleft()

    def of(self, number: int | None) -> int:
        return next((stamp for other, stamp in reversed(self._pairs) if other == number), 0)

    def frame_at(self, stamp: int) -> int | None:
        """The nearest frame, since the sender may have seen one that we dropped. None, for 0, means the newest."""
        if not stamp or not self._pairs:
            return None
        number, nearest = min(reversed(self._pairs), key=lambda pair: abs(pair[1] - stamp))
        if abs(nearest - stamp) > NEAR:
            raise InputError(
                f"no frame has the stamp {stamp / 1e9:.3f}: the history runs from {self._pairs[0][1] / 1e9:.3f} "
                f"to {self._pairs[-1][1] / 1e9:.3f}. Send the box sooner, or raise loop.history"
            )
        return number
