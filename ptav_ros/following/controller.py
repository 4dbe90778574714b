"""Velocity commands that hold a distance. Speeding up is limited; stopping for safety is at once."""

from __future__ import annotations

import math
from typing import NamedTuple

from ptav_ros.config.following import FollowerConfig

DISTANCE_GAIN = 1.6
PACE_GAIN = 0.7  # the integral term, which comes to equal the target's speed
YAW_GAIN = 2.5
CLIMB_GAIN = 1.0
LONGEST_STEP = 0.1


class Sighting(NamedTuple):
    """A fresh view of a target that is TRACKING."""

    azimuth: float  # to the left of the optical axis
    elevation: float  # above it
    distance: float | None


class Command(NamedTuple):
    forward: float = 0.0
    yaw: float = 0.0
    climb: float = 0.0


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


class Controller:
    def __init__(self, config: FollowerConfig) -> None:
        self.config = config
        self.reset()

    def reset(self) -> None:
        """For a new target, or on being enabled."""
        self._command, self._pace = Command(), 0.0
        self._elevation: float | None = None

    def step(self, sighting: Sighting | None, seconds: float) -> Command:
        """With no sighting, the command is zero."""
        config, last, seconds = self.config, self._command, _clamp(seconds, 0.0, LONGEST_STEP)
        if sighting is None or not all(math.isfinite(value or 0.0) for value in sighting):
            self._command, self._pace = Command(), self._pace * math.exp(-seconds / 0.5)
            return self._command
        if self._elevation is None:
            self._elevation = sighting.elevation

        def towards(wanted: float, now: float, speed: float, acceleration: float) -> float:
            return _clamp(_clamp(wanted, -speed, speed), now - acceleration * seconds, now + acceleration * seconds)

        forward = climb = 0.0
        if sighting.distance is not None:
            forward = towards(
                self._speed(sighting, sighting.distance, seconds),
                last.forward,
                config.max_speed,
                config.max_acceleration,
            )
        if config.profile == "drone":
            wanted = CLIMB_GAIN * config.distance * (sighting.elevation - self._elevation)
            climb = towards(wanted, last.climb, config.max_climb, config.max_acceleration)
        yaw = towards(YAW_GAIN * sighting.azimuth, last.yaw, config.max_yaw_rate, config.max_yaw_acceleration)
        self._command = Command(forward, yaw, climb)
        return self._command

    def _speed(self, sighting: Sighting, distance: float, seconds: float) -> float:
        config, error = self.config, distance - self.config.distance
        wanted = self._pace + DISTANCE_GAIN * error
        # The pace is learned only while the limits are not what holds the robot back, and is unlearned faster.
        if error < 0 or abs(wanted - self._command.forward) < 0.3:
            self._pace = _clamp(
                self._pace + PACE_GAIN * (3 if error < 0 else 1) * error * seconds, 0.0, config.max_speed
            )
        return max(wanted, -min(config.max_reverse, config.max_speed)) * max(0.0, math.cos(sighting.azimuth))
