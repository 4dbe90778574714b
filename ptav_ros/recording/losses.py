"""When a target counts as lost, for the recorder."""

from __future__ import annotations

from ptav_ros.loop.messages import State

LONG_DOUBT = 2.0  # seconds for which a box may be UNCERTAIN before that counts as a loss


class Losses:
    def __init__(self) -> None:
        self._tracked: tuple[int, float] | None = None  # the target that was last TRACKING, and when
        self._doubted = False  # A box since then was not TRACKING.

    def see(self, target_id: int, state: State, time: float) -> float | None:
        """Take a box. Once for each loss, this gives the time at which the target was last TRACKING.

        A lone LOST does not count, since that is the last word of every tracker that is stopped.
        """
        doubted, self._doubted = self._doubted, state != State.TRACKING
        if state == State.TRACKING:
            self._tracked = target_id, time
        elif self._tracked and self._tracked[0] != target_id:
            self._tracked = None
        elif self._tracked and doubted and (state == State.LOST or time - self._tracked[1] > LONG_DOUBT):
            moment, self._tracked = self._tracked[1], None
            return moment
        return None
