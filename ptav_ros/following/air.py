"""The pilot of a drone with a gimbal: level flight along the line to the target, whichever way its nose points."""

from __future__ import annotations

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

from ptav_ros.config import Config
from ptav_ros.config.following import FollowerConfig
from ptav_ros.following import ways
from ptav_ros.following.controller import (
    CREEP,
    DISTANCE_GAIN,
    FIRM_STOP,
    SLACK,
    Goal,
    brake,
    clamp,
    stopping_speed,
    towards,
)
from ptav_ros.following.driving import STANDING, STOP_SHORT, horizon, speed_for
from ptav_ros.following.estimator import Belief
from ptav_ros.following.ground import UNVERIFIED, GroundPilot
from ptav_ros.following.messages import Activity, Command, Status
from ptav_ros.following.motion import BASE_LAG
from ptav_ros.following.pilot import Pilot, Situation, Steering

# A range's noise grows with it, so errors are corrected more slowly from further off.
SHARE_GAIN = 18.0  # m/s for an error as large as the set distance, up to DISTANCE_GAIN for each metre
YAW_GAIN = 1.0  # It is low, since the gimbal does the quick turning.
SMOOTHING = 0.25  # the share of that correction's time in which the speed takes up a change, unless it must brake
HARDEST_BRAKING = 9.8  # m/s², of any target
# Shares of the set distance. The first two are the radii of domes over the nearest place where the target can stop.
GENTLE_STOP = 0.9  # braking within `max_acceleration` must end outside this
HARD_STOP = 0.6  # where it could not end outside this, the speed is cut at once
DOME_HEIGHT = 0.55
OVERHEAD = 0.2  # however high the drone is, it stops this far short of being over the target

NO_ANGLES = "the gimbal's angles are missing, stale or stuck, so the target's direction is unknown"
NO_ODOMETRY = "the odometry has stopped"


class Line(NamedTuple):
    """From the camera to where the target was last measured, in the drone's frame."""

    gap: float  # metres over the ground
    least_gap: float  # the same, or by the newest range alone if that is nearer
    rise: float  # metres
    ahead: complex  # the direction over the ground, as forward + i left
    pace: float  # the target's speed along it, away from the drone

    @classmethod
    def to(cls, target: Belief, range_left: float, situation: Situation) -> Line:
        """`range_left` is a Goal's gap. The estimate runs on for a moment when the target stops, and that does not."""
        to_body = situation.body.inverse()
        assert situation.location.mount
        x, y, rise = (to_body.apply(target.position) - situation.location.mount.position).tolist()
        ahead = cmath.rect(1, math.atan2(y, x))
        velocity = complex(*(to_body.rotation @ target.velocity)[:2])
        pace = clamp((velocity / ahead).real, 0.0, situation.config.max_speed)
        gap = math.hypot(x, y)
        by_range = math.sqrt(max(max(range_left, 0.0) ** 2 - rise**2, 0.0)) + situation.last.forward * BASE_LAG
        return cls(gap, min(gap, by_range), rise, ahead, pace)

    def safe_speed(self, config: FollowerConfig, share: float) -> float:
        """From which the drone can stop outside a dome, if the target began to brake when it was measured."""
        narrowing = math.sqrt(max(1 - (self.rise / (DOME_HEIGHT * config.distance)) ** 2, 0.0))
        outside = max(share * narrowing, OVERHEAD) * config.distance
        room = self.least_gap + self.pace**2 / (2 * HARDEST_BRAKING) - outside
        return stopping_speed(room, config.max_acceleration, BASE_LAG)


class AirPilot:
    """It holds `follower.distance` over the ground, and leaves the height as it is.

    Flying straight at the target brings the drone in behind it. Level velocities are forward + i left.
    """

    def __init__(self) -> None:
        self._heading = 0.0  # at the last step
        self._had_odometry = False

    def start(self) -> None:
        """It keeps nothing of a target."""

    def steer(self, situation: Situation) -> Steering:
        config = situation.config
        location = situation.location
        goal = situation.goal
        last = self._last_command(situation)
        self._had_odometry |= situation.has_odometry
        if stale := self._stale_input(situation):
            return Steering(Command(), Activity.NO_INPUT, stale)
        braking = brake(config, last, situation.seconds)
        if goal is None:
            status = Status(f"{'braking' if any(braking) else 'stopped'}: the target is {location.state.name}")
            return Steering(braking, Activity.SEARCHING, status)
        wanted_yaw = clamp(YAW_GAIN * goal.azimuth, -config.max_yaw_rate, config.max_yaw_rate)
        yaw = towards(wanted_yaw, last.yaw, config.max_yaw_acceleration, situation.seconds)
        target = situation.target.at(situation.target.time)
        if location.hidden:
            return Steering(braking._replace(yaw=yaw), Activity.SEARCHING, Status(f"braking: {location.doubt}"))
        if goal.gap is None or target is None:
            status = Status("turning only", f"there is no range: {location.doubt}")
            firmly = replace(config, max_acceleration=max(config.max_acceleration, config.max_speed / FIRM_STOP))
            return Steering(brake(firmly, last, situation.seconds)._replace(yaw=yaw), Activity.NO_INPUT, status)
        return _follow(situation, goal, Line.to(target, goal.gap, situation), complex(last.forward, last.left), yaw)

    def _last_command(self, situation: Situation) -> Command:
        """In the drone's frame as it is now. A drone keeps its course as it yaws, so turning that is accelerating."""
        last = situation.last
        velocity = complex(last.forward, last.left) * cmath.rect(1, self._heading - situation.body.yaw)
        self._heading = situation.body.yaw
        return last._replace(forward=velocity.real, left=velocity.imag)

    def _stale_input(self, situation: Situation) -> Status | None:
        location = situation.location
        if location.unverified:
            return Status(f"stopped: the target is {location.state.name}", UNVERIFIED)
        if location.mount is None:
            return Status("stopped", NO_ANGLES)
        return Status("stopped", NO_ODOMETRY) if self._had_odometry and not situation.has_odometry else None


def pilot_for(config: Config) -> Pilot:
    return AirPilot() if config.gimbal and config.follower.profile == "drone" else GroundPilot()


def _follow(situation: Situation, goal: Goal, line: Line, last: complex, yaw: float) -> Steering:
    config = situation.config
    wanted = _wanted_speed(situation, goal, line, closing=(last / line.ahead).real)
    clear = _clear_speed(situation, math.copysign(1, wanted) * line.ahead)
    change, direction = cmath.polar(clamp(wanted, -clear, clear) * line.ahead - last)
    velocity = last + cmath.rect(towards(change, 0.0, config.max_acceleration, situation.seconds), direction)
    velocity -= max((velocity / line.ahead).real - line.safe_speed(config, HARD_STOP), 0.0) * line.ahead
    command = Command(forward=velocity.real, left=velocity.imag, yaw=yaw)
    if wanted and clear < STANDING:
        return Steering(command, Activity.BLOCKED, Status("stopped: something is in the way"))
    doubt = situation.location.doubt
    return Steering(command, Activity.FOLLOWING, Status(f"holding back: {doubt}" if doubt else "following"))


def _wanted_speed(situation: Situation, goal: Goal, line: Line, closing: float) -> float:
    """Along the line, for a drone that now flies along it at `closing`."""
    config = situation.config
    gap = line.gap + line.pace * (situation.now - situation.target.time)
    error = gap - config.distance
    if closing < CREEP and abs(error) < SLACK * config.distance:  # The range's noise must not start a hovering drone.
        return 0.0
    gain = min(SHARE_GAIN / config.distance, DISTANCE_GAIN)
    # Catching up leaves half of the braking for when the target slows.
    catching_up = min(gain * error, stopping_speed(error, config.max_acceleration / 2))
    may_back_away = math.hypot(gap, line.rise) < (1 - SLACK) * goal.keep
    fastest = min(line.safe_speed(config, GENTLE_STOP), config.max_speed)
    slowest = -config.max_reverse if may_back_away else 0.0
    wanted = clamp(line.pace + catching_up, slowest, config.max_speed)
    return min(closing + (wanted - closing) * min(gain * situation.seconds / SMOOTHING, 1.0), fastest)


def _clear_speed(situation: Situation, direction: complex) -> float:
    """From which the drone stops short of what a laser scan or depth shows that way."""
    config = situation.config
    around = situation.obstacles.around(situation.body, horizon(config))
    if not len(around.points):
        return math.inf
    end = horizon(config) * direction
    free = ways.clearance(ways.straight_to((end.real, end.imag)), around, config.radius).free
    return speed_for(free - STOP_SHORT, config)
