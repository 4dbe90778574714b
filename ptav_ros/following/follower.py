"""The follower: whether the robot may move, and if it may not, why."""

from __future__ import annotations

import math

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.controller import next_command
from ptav_ros.following.messages import Command, Location, Status
from ptav_ros.following.pursuit import Pursuit
from ptav_ros.following.reckoning import DeadReckoning
from ptav_ros.following.watchdogs import FreezeWatch, LagWatch
from ptav_ros.loop.messages import State

PERIOD = 0.05  # seconds between commands
SILENCE = 1.0  # seconds without a location, after which its sender has stopped and is not just late
LONGEST_DOUBT = 1.5  # seconds of UNCERTAIN that count as a loss when there is no verifier

STOPPED_INPUT = "no fresh box: the camera, the tracker or the localizer has stopped"
NO_STAMPS = "the images have no stamps, so their age is unknown: have the camera's driver stamp them"
OTHER_CLOCK = "the images' stamps are {:.2f} s in the future: put the camera and the follower on one clock"
LAG = (
    "the images lag: the newest is up to {:.2f} s old, and follower.timeout is {:g} s. "
    "Check the camera's rate and delay, and that its stamps are on the follower's clock"
)
JUST_BEGUN = "the images have only just begun"
FROZEN = "the camera has frozen: it repeats its picture though the robot has moved"


class Follower:
    """Give each location to `see`, and call `step` every PERIOD. Times are in seconds, on one steady clock.

    With `unverified` there is no verifier to tell a target that comes back from a stranger.
    """

    def __init__(self, config: FollowerConfig, unverified: bool = False) -> None:
        self.enabled = False
        self.status = Status("disabled")
        self._config = config
        self._unverified = unverified
        self._reckoning = DeadReckoning()
        self._pursuit = Pursuit(self._reckoning, config.distance)
        self._lag = LagWatch()
        self._freeze = FreezeWatch()
        self._location = Location(0, State.IDLE)
        self._taken: float | None = -math.inf  # when the location's image was; None if that is unknown
        self._heard = -math.inf  # when the location came
        self._tracked = -math.inf  # when the target was last known to be TRACKING
        self._doubted = math.inf  # since when it has not been
        self._enabled_at = -math.inf  # when it was last told to be
        self._started_at = -math.inf  # when that last made a difference
        self._halt = ""  # why it waits to be enabled again
        self._command = Command()
        self._stepped: float | None = None

    @property
    def config(self) -> FollowerConfig:
        return self._config

    @config.setter
    def config(self, config: FollowerConfig) -> None:
        if config.distance != self._config.distance:
            self._pursuit.distance_changed()
        self._config = config

    def enable(self, now: float, enabled: bool) -> None:
        """Enabling is the operator's word that the present target is the one to follow."""
        if enabled and (self._halt or not self.enabled):
            self._pursuit.start()
            self._started_at = now
        self.enabled = enabled
        self._enabled_at = now
        self._halt = ""

    def see(self, now: float, taken: float | None, location: Location) -> None:
        """`taken` is when the location's image was, or None if it has no stamp."""
        if not math.isfinite(location.azimuth + location.elevation + (location.range or 0.0)):
            return
        self._doubted = math.inf if location.state == State.TRACKING else min(self._doubted, now)
        lost = location.state == State.LOST or now - self._doubted > LONGEST_DOUBT
        if location.target_id != self._location.target_id:
            self._change_target(location.target_id)
        elif lost and self._unverified and self._tracked > self._enabled_at:
            self._halt = self._halt or "the target was lost, and with no verifier a stranger could be taken for it"
        self._location = location
        self._taken = taken
        self._heard = now
        self._freeze.see(location.repeated, self._reckoning.total)
        if taken is not None and location.state == State.TRACKING:
            self._pursuit.see(taken, location)

    def _change_target(self, target_id: int) -> None:
        # A caller that sets a target and then enables may be heard before that target's first frame is.
        enabled_for_it = target_id and self._started_at > self._heard - PERIOD
        if self._location.target_id and not enabled_for_it:
            self._halt = "a new target was set" if target_id else "the target was cleared"
        self._pursuit = Pursuit(self._reckoning, self._config.distance)
        self._pursuit.start()

    def step(self, now: float) -> Command:
        """The command to send. It is zero while the follower is disabled."""
        seconds = 0.0 if self._stepped is None else now - self._stepped
        self._stepped = now
        self._reckoning.add(now, self._command)
        fault = self._input_fault(now)
        self._watch_for_long_loss(now, fault)
        location = self._location
        last = self._command
        self._command = Command()
        if not self.enabled:
            self.status = Status("disabled")
        elif self._halt:
            self.status = Status("stopped", f"{self._halt}: enable the follower again to go on")
        elif fault == JUST_BEGUN:
            self.status = Status(f"stopped: {fault}")
        elif fault or self._taken is None:
            self.status = Status("stopped", fault)
        elif location.state != State.TRACKING:
            self.status = Status(f"stopped: the target is {location.state.name}")
        else:
            goal = self._pursuit.goal(self._config, now, self._taken, location)
            self._command = next_command(self._config, goal, last, seconds)
            self.status = self._status_on_the_move(now, location)
        return self._command

    def _input_fault(self, now: float) -> str:
        timeout = self._config.timeout
        age = math.inf if self._taken is None else now - self._taken
        steady = self._lag.is_steady(now, age, timeout)
        frozen = self._freeze.is_frozen(now, self._reckoning.total, timeout)
        if now - self._heard > SILENCE:
            return STOPPED_INPUT
        if self._taken is None:
            return NO_STAMPS
        if age < -timeout:
            return OTHER_CLOCK.format(-age)
        if not steady:
            return LAG.format(self._lag.worst, timeout) if self._lag.worst else JUST_BEGUN
        return FROZEN if frozen else ""

    def _watch_for_long_loss(self, now: float, fault: str) -> None:
        if not self._location.target_id or (
            self._location.state == State.TRACKING and fault not in (STOPPED_INPUT, FROZEN)
        ):
            self._tracked = now
        limit = self._config.resume_within
        if now - max(self._tracked, self._enabled_at) > limit:
            self._halt = (
                self._halt or f"the target was not seen for over {limit:g} s, and someone else may be taken for it"
            )

    def _status_on_the_move(self, now: float, location: Location) -> Status:
        if location.range is None:
            return Status("turning only", f"there is no range: {location.doubt}")
        lag = LAG.format(self._lag.worst, self._config.timeout) if self._lag.lapses(now) > 1 else ""
        return Status(f"holding back: {location.doubt}" if location.doubt else "following", lag)
