"""Between the stamps by which ROS knows frames and the numbers by which the tracking side does."""

from __future__ import annotations

from collections import deque

from ptav_ros.errors import InputError

NEAR = 0.1e9  # nanoseconds
REMEMBERED = 4096  # frames, since the verifier may pass one that has left the history


class Stamps:
    def __init__(self) -> None:
        self._pairs: deque[tuple[int, int]] = deque()  # number and stamp, of the frames in the history
        self._remembered: deque[tuple[int, int]] = deque(maxlen=REMEMBERED)

    def add(self, number: int, stamp: int, kept: int) -> None:
        self._pairs.append((number, stamp))
        self._remembered.append((number, stamp))
        while len(self._pairs) > kept:
            self._pairs.popleft()

    def of(self, number: int | None) -> int:
        return next((stamp for other, stamp in reversed(self._remembered) if other == number), 0)

    def frame_at(self, stamp: int) -> int | None:
        """The nearest frame, since the sender may have seen one that we dropped. None, for 0, means the newest."""
        if not stamp or not self._pairs:
            return None
        number, nearest = min(reversed(self._pairs), key=lambda pair: abs(pair[1] - stamp))
        if abs(nearest - stamp) > NEAR:
            raise InputError(
                "that frame is not in the tracker's history: pick more quickly, or raise loop.history. Its stamp is "
                f"{stamp / 1e9:.3f}, and the history runs from {self._pairs[0][1] / 1e9:.3f} "
                f"to {self._pairs[-1][1] / 1e9:.3f}"
            )
        return number
