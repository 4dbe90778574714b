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
FIRM_STOP = 0.4  # seconds in which a robot that has no range stops from its top speed
CREEP = 0.3  # m/s, under which the robot is not yet under way
# Shares of the set distance.
GENTLE_STOP = 0.9  # braking within `max_acceleration` must end outside this
HARD_STOP = 0.65  # where it could not end outside this, the speed is cut at once
CHILD_STOP = 0.55  # braking within `max_acceleration` must end outside this even for a child
SLACK = 0.07  # an error that may be the range's noise, and is no reason to start moving either way


class Goal(NamedTuple):
    """Where the target is now, as far as is known."""

    azimuth: float
    rise: float = 0.0  # metres to climb
    gap: float | None = None  # the range that is left if it has stood still since it was measured; None for no range
    lead: float = 0.0  # metres that it has probably gone since
    pace: float = 0.0  # its speed away from the robot
    keep: float = math.inf  # a range under the set distance from which not to back away
    least_gap: float = math.inf  # the same as `gap`, should the target be a child that was taken for an adult


class Wish(NamedTuple):
    """What a pilot wants of the robot, before its limits."""

    speed: float = 0.0
    heading: float = 0.0  # radians to the left
    rise: float = 0.0  # metres
    # The speed is brought between these at once, since it would otherwise be a danger.
    slowest: float = -math.inf
    fastest: float = math.inf


def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def towards(wanted: float, last: float, acceleration: float, seconds: float) -> float:
    """As near to `wanted` as a speed gets from `last` in one step."""
    change = acceleration * clamp(seconds, 0.0, LONGEST_STEP)
    return clamp(wanted, last - change, last + change)


def stopping_speed(room: float, deceleration: float, delay: float = 0.0) -> float:
    """The speed from which braking that begins after `delay` seconds ends within `room` metres."""
    lost = deceleration * delay
    return math.sqrt(lost**2 + 2 * deceleration * max(room, 0.0)) - lost


def brake(config: FollowerConfig, last: Command, seconds: float) -> Command:
    """One step of stopping within the limits, in a straight line."""
    speed = math.hypot(last.forward, last.left)
    share = towards(0.0, speed, config.max_acceleration, seconds) / speed if speed else 0.0
    return Command(
        share * last.forward,
        towards(0.0, last.yaw, config.max_yaw_acceleration, seconds),
        towards(0.0, last.climb, config.max_acceleration, seconds),
        share * last.left,
    )


def stop_firmly(config: FollowerConfig, last: Command, seconds: float) -> Wish:
    """Within FIRM_STOP, even where that is harder than the limit."""
    speed = abs(towards(0.0, last.forward, config.max_speed / FIRM_STOP, seconds))
    return Wish(slowest=-speed, fastest=speed)


def approach(config: FollowerConfig, goal: Goal, gap: float, speed: float) -> Wish:
    """Straight to the set distance from a target that is `gap` away, for a robot that now has `speed`."""
    distance = config.distance
    error = gap + goal.lead - distance
    wanted = goal.pace + DISTANCE_GAIN * error
    if error < 0 or (speed < CREEP and gap < (1 + SLACK) * distance):
        wanted = min(wanted, max(speed, 0.0))
    intrusion = (1 - SLACK) * min(distance, goal.keep) - (gap + goal.lead)
    backing = min(REVERSE_GAIN * max(intrusion, 0.0), config.max_reverse)
    room = min(gap - GENTLE_STOP * distance, goal.least_gap - CHILD_STOP * distance)
    gentle = stopping_speed(room, config.max_acceleration)
    hard = stopping_speed(gap - HARD_STOP * distance, config.max_acceleration)
    return Wish(clamp(wanted, -backing, gentle), goal.azimuth, goal.rise, fastest=hard)


def next_command(config: FollowerConfig, wish: Wish, last: Command, seconds: float) -> Command:
    """`last` has been in force for `seconds`. The robot slows while it faces away from where it is going."""
    speed = wish.speed * max(0.0, math.cos(wish.heading))
    forward = towards(speed, last.forward, config.max_acceleration, seconds)
    forward = clamp(forward, max(wish.slowest, -config.max_reverse), min(wish.fastest, config.max_speed))
    yaw = towards(YAW_GAIN * wish.heading, last.yaw, config.max_yaw_acceleration, seconds)
    climb = 0.0
    if config.profile == "drone":
        climb = towards(CLIMB_GAIN * wish.rise, last.climb, config.max_acceleration, seconds)
    return Command(
        forward,
        clamp(yaw, -config.max_yaw_rate, config.max_yaw_rate),
        clamp(climb, -config.max_climb, config.max_climb),
    )
