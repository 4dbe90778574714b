"""Commands are passed on only while they are fresh."""

from __future__ import annotations

import math
from collections.abc import Sequence

# All in seconds.
SEND_PERIOD = 0.05
COMMAND_LASTS = 0.25
ZEROS_FOR = 1.0


class Relay:
    """When commands stop, zeros follow for a while. Then it falls silent, and leaves the vehicle to its pilot."""

    def __init__(self) -> None:
        self._values: Sequence[float] = ()
        self._made = -math.inf
        self._last_fresh = -math.inf
        self._due = -math.inf

    def put(self, made: float, values: Sequence[float]) -> None:
        self._values = values
        self._made = made

    def is_active(self, now: float) -> bool:
        return abs(now - self._made) <= COMMAND_LASTS or now - self._last_fresh <= ZEROS_FOR

    def take(self, now: float) -> Sequence[float] | None:
        """What to send now, if anything."""
        if now < self._due or not self.is_active(now):
            return None
        self._due = max(self._due + SEND_PERIOD, now + SEND_PERIOD / 2)
        if abs(now - self._made) <= COMMAND_LASTS:
            self._last_fresh = now
            if all(map(math.isfinite, self._values)):
                return self._values
        return [0.0] * len(self._values)
