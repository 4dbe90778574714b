"""Velocity commands that hold a distance, at a speed from which the robot could stop if the target already has."""

from __future__ import annotations

import math
from typing import NamedTuple

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.messages import Command

DISTANCE_GAIN = 1.6  # m/s for each metre of error
REVERSE_GAIN = 4.0
YAW_GAIN = 2.5
CLIMB_GAIN = 1.0
LONGEST_STEP = 0.1  # seconds
CREEP = 0.3  # m/s, under which the robot is not yet under way
# Shares of the set distance.
GENTLE_STOP = 0.9  # braking within `max_acceleration` must end outside this
HARD_STOP = 0.65  # where it could not end outside this, the speed is cut at once
SLACK = 0.07  # an error that may be the range's noise, and is no reason to start moving either way


class Goal(NamedTuple):
    """Where the target is now, as far as is known."""

    azimuth: float
    rise: float = 0.0  # metres to climb
    gap: float | None = None  # the range that is left if it has stood still since it was measured; None for no range
    lead: float = 0.0  # metres that it has probably gone since
    pace: float = 0.0  # its speed away from the robot
    keep: float = math.inf  # a range under the set distance from which not to back away


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def stopping_speed(room: float, deceleration: float) -> float:
    """The speed from which braking ends within `room` metres."""
    return math.sqrt(2 * deceleration * max(room, 0.0))


def next_command(config: FollowerConfig, goal: Goal, last: Command, seconds: float) -> Command:
    """`last` has been in force for `seconds`."""
    seconds = _clamp(seconds, 0.0, LONGEST_STEP)

    def towards(wanted: float, now: float, limit: float, acceleration: float) -> float:
        return _clamp(_clamp(wanted, now - acceleration * seconds, now + acceleration * seconds), -limit, limit)

    forward = 0.0
    if goal.gap is not None:
        wanted = _wanted_speed(config, goal, goal.gap, last.forward)
        forward = towards(wanted, last.forward, config.max_speed, config.max_acceleration)
        fastest = stopping_speed(goal.gap - HARD_STOP * config.distance, config.max_acceleration)
        forward = _clamp(forward, -config.max_reverse, fastest)
    climb = 0.0
    if config.profile == "drone":
        climb = towards(CLIMB_GAIN * goal.rise, last.climb, config.max_climb, config.max_acceleration)
    yaw = towards(YAW_GAIN * goal.azimuth, last.yaw, config.max_yaw_rate, config.max_yaw_acceleration)
    return Command(forward, yaw, climb)


def _wanted_speed(config: FollowerConfig, goal: Goal, gap: float, speed: float) -> float:
    distance = config.distance
    error = gap + goal.lead - distance
    wanted = goal.pace + DISTANCE_GAIN * error
    if error < 0 or (speed < CREEP and gap < (1 + SLACK) * distance):
        wanted = min(wanted, max(speed, 0.0))
    intrusion = (1 - SLACK) * min(distance, goal.keep) - (gap + goal.lead)
    slowest = -REVERSE_GAIN * max(intrusion, 0.0)
    fastest = stopping_speed(gap - GENTLE_STOP * distance, config.max_acceleration)
    return _clamp(wanted, max(slowest, -config.max_reverse), fastest) * max(0.0, math.cos(goal.azimuth))
