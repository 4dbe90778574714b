"""What the follower knows of one target: its place and path in the fixed frame, and the goal that it makes now."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.controller import Goal, clamp
from ptav_ros.following.estimator import Measurement, TargetFilter
from ptav_ros.following.geometry import bearing_of, camera_mount
from ptav_ros.following.messages import Location
from ptav_ros.following.motion import BASE_LAG, Motion
from ptav_ros.following.trail import Trail

LONGEST_LEAD = 0.5  # seconds for which the target is expected to keep its pace
GUESSED_RANGE_ERROR = 0.3
# With no range source, a target may be assumed taller than `localizer.target_height` only so far that it still looks no
# larger than one of that height does from here, in metres. So a person who was picked from too near is not kept there.
PERSONAL_SPACE = 3.5


class Pursuit:
    """`config` is the one in force when the target was set."""

    def __init__(self, motion: Motion, config: FollowerConfig) -> None:
        self.target = TargetFilter(config.max_acceleration, config.max_speed)
        self.trail = Trail()
        #: Metres from the camera on the last frame that was TRACKING, if it had a range.
        self.range: float | None = None
        #: When the range was last measured.
        self.ranged = -math.inf
        self._motion = motion
        self._first_distance = config.distance
        self._last_range = config.distance
        self._furthest = 0.0
        self._elevation: float | None = None
        self._floor = 0.0

    def start(self) -> None:
        """The follower has been enabled. The path begins here, and a drone keeps its present view of the target."""
        self._elevation = None
        self._floor = self._motion.travel.climb
        self.trail.clear()

    def forget_places(self) -> None:
        """The fixed frame has changed."""
        self.target.forget()
        self.trail.clear()

    def distance_changed(self) -> None:
        """Whoever asks for more room means the robot to back away."""
        self._furthest = math.inf

    def see(self, config: FollowerConfig, taken: float, location: Location) -> None:
        """For each location that is TRACKING."""
        self.range = location.range
        if self.range and location.first_range:
            # With no range source, the target's first size stands for the set distance.
            most = max(1.0, self._first_distance / PERSONAL_SPACE)
            self.range *= min(self._first_distance / location.first_range, most)
        if location.hidden:
            return
        if self.range is None:
            # The bearing alone still says which way to turn after a loss.
            self._estimate(taken, taken, location, GUESSED_RANGE_ERROR)
            return
        self._last_range = self.range
        self._furthest = max(self._furthest, self.range)
        self.ranged = taken - location.range_age
        self._estimate(taken, self.ranged, location, location.range_error)
        if belief := self.target.at(self.ranged):
            self.trail.extend(self._motion.pose(taken).position[:2], belief.position[:2], config.distance)

    def _estimate(self, taken: float, measured: float, location: Location, range_error: float) -> None:
        """The bearing is from when the image was `taken`, and the range from when it was `measured`."""
        if measured <= self.target.time + 0.001:  # the same measurement again
            return
        camera = self._motion.pose(measured).apply((location.mount or camera_mount()).position)
        position = camera + self._last_range * self._direction(taken, location)
        self.target.update(Measurement(measured, position, camera, range_error))

    def _direction(self, taken: float, location: Location) -> np.ndarray:
        """From the camera to the target, in the fixed frame."""
        return self._motion.pose(taken).rotation @ (location.mount or camera_mount()).rotation @ location.ray

    def goal(self, config: FollowerConfig, now: float, taken: float, location: Location) -> Goal:
        """`location` is the last that `see` was given."""
        motion = self._motion
        direction = self._direction(taken, location)
        azimuth = bearing_of(motion.pose(now).rotation.T @ direction)
        if self._elevation is None:
            self._elevation = location.elevation
        rise = config.distance * (location.elevation - self._elevation)
        # The follower knows nothing of the ground, but it does know that the air was clear where it began.
        rise = max(rise, self._floor - config.max_descent - motion.travel.climb)
        if self.range is None:
            return Goal(azimuth, rise)
        measured = taken - location.range_age
        belief = self.target.at(measured)
        pace = clamp(float(belief.velocity @ direction), 0.0, config.max_speed) if belief else 0.0
        return Goal(
            azimuth,
            rise,
            gap=self.range - motion.travelled_since(measured).forward,
            lead=pace * min(now - measured + BASE_LAG, LONGEST_LEAD),
            pace=pace,
            keep=self._range_to_keep(location),
        )

    def _range_to_keep(self, location: Location) -> float:
        """Reversing may be blind, so it needs more than one nervous cue, or a box that was drawn too large."""
        if location.doubt:
            return 0.0
        return self._furthest if location.rough else math.inf
