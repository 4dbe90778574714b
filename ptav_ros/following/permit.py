"""The operator's word that the robot may follow the present target, and all that ends it."""

from __future__ import annotations

import math
from enum import Enum

from ptav_ros.config.following import FollowerConfig
from ptav_ros.loop.messages import State

LEASE = 0.5  # seconds for which a heartbeat lasts
FIRST_HEARTBEAT = 1.0  # seconds in which it must come
LONGEST_DOUBT = 1.5  # seconds of UNCERTAIN that count as a loss when there is no verifier


class Halt(Enum):
    """Why an enabled follower waits to be enabled again."""

    NEW_TARGET = "a new target was set"
    CLEARED = "the target was cleared"
    LONG_LOSS = "the target was not seen for over {:g} s, and someone else may be taken for it"
    UNVERIFIED_LOSS = "the target was lost, and with no verifier a stranger could be taken for it"

    def words(self, config: FollowerConfig) -> str:
        return self.value.format(config.resume_within)


class Permit:
    """One that is `leased` is withdrawn unless `renew` is called every LEASE seconds."""

    def __init__(self, unverified: bool) -> None:
        self.enabled = False
        self.halt: Halt | None = None
        #: It was withdrawn because its lease ran out.
        self.lapsed = False
        self._unverified = unverified
        self._expires = math.inf
        self._granted = -math.inf  # when it last was
        self._started = -math.inf  # when that last made a difference
        self._seen = -math.inf  # when the target last was
        self._doubted = math.inf  # since when it has not been TRACKING

    @property
    def leased(self) -> bool:
        return self.enabled and math.isfinite(self._expires)

    def grant(self, now: float, leased: bool) -> bool:
        """Whether the robot starts following by it."""
        starts = bool(self.halt) or not self.enabled
        if starts:
            self._started = now
        self.enabled = True
        self.halt = None
        self.lapsed = False
        self._granted = now
        self._expires = now + FIRST_HEARTBEAT if leased else math.inf
        return starts

    def withdraw(self) -> None:
        self.enabled = False
        self.halt = None
        self.lapsed = False

    def renew(self, now: float) -> None:
        """It never starts anything."""
        if self.leased and now <= self._expires:
            self._expires = now + LEASE

    def change_target(self, old_id: int, new_id: int, set_after: float) -> None:
        """Following that started after `set_after` was meant for the new target."""
        self._doubted = math.inf
        if old_id and not (new_id and self._started > set_after):
            self.halt = Halt.NEW_TARGET if new_id else Halt.CLEARED

    def see(self, now: float, state: State) -> None:
        self._doubted = math.inf if state == State.TRACKING else min(self._doubted, now)
        lost = state == State.LOST or now - self._doubted > LONGEST_DOUBT
        if lost and self._unverified and self._seen > self._granted:
            self.halt = self.halt or Halt.UNVERIFIED_LOSS

    def step(self, now: float, in_sight: bool, longest_loss: float) -> None:
        if self.enabled and now > self._expires:
            self.withdraw()
            self.lapsed = True
        if in_sight:
            self._seen = now
        if now - max(self._seen, self._granted) > longest_loss:
            self.halt = self.halt or Halt.LONG_LOSS
