"""What the follower knows of one target: from its last location and the robot's own motion since, to a goal."""

from __future__ import annotations

import math

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.controller import Goal
from ptav_ros.following.messages import Location
from ptav_ros.following.reckoning import DeadReckoning

BASE_LAG = 0.15  # seconds by which a base follows its commands
PACE_SMOOTHING = 0.25  # seconds, of each of two stages
LONGEST_GAP = 0.5  # seconds without a range, after which the target's pace is unknown
LONGEST_LEAD = 0.5  # seconds for which the target is expected to keep its pace
# With no range source, a target may be assumed taller than `localizer.target_height` only so far that it still looks no
# larger than one of that height does from here, in metres. So a person who was picked from too near is not kept there.
PERSONAL_SPACE = 3.5


class Pace:
    """The speed of a point along the robot's path, from noisy places."""

    def __init__(self) -> None:
        self.speed = 0.0
        self._time = -math.inf
        self._place = 0.0

    def see(self, time: float, place: float) -> None:
        seconds = time - self._time
        if seconds <= 0.001:  # the same measurement again
            return
        self._time = time
        if seconds > 2 * LONGEST_GAP:
            self._place = place
            self.speed = 0.0
            return
        weight = 1 - math.exp(-seconds / PACE_SMOOTHING)
        moved = weight * (place - self._place)
        self._place += moved
        self.speed += weight * (moved / seconds - self.speed)


class Pursuit:
    """`first_distance` is the set distance when the target was set."""

    def __init__(self, reckoning: DeadReckoning, first_distance: float) -> None:
        self._reckoning = reckoning
        self._first_distance = first_distance
        self._pace = Pace()
        self._range: float | None = None
        self._furthest = 0.0
        self._elevation: float | None = None
        self._floor = 0.0

    def start(self) -> None:
        """The follower has been enabled: the drone's present height and view of the target are the ones to keep."""
        self._elevation = None
        self._floor = self._reckoning.total.climb

    def distance_changed(self) -> None:
        """Whoever asks for more room means the robot to back away."""
        self._furthest = math.inf

    def see(self, taken: float, location: Location) -> None:
        self._range = location.range
        if self._range is None:
            return
        if location.first_range:
            # With no range source, the target's first size stands for the set distance.
            most = max(1.0, self._first_distance / PERSONAL_SPACE)
            self._range *= min(self._first_distance / location.first_range, most)
        self._furthest = max(self._furthest, self._range)
        measured = taken - location.range_age
        self._pace.see(measured, self._reckoning.at(measured - BASE_LAG).forward + self._range)

    def goal(self, config: FollowerConfig, now: float, taken: float, location: Location) -> Goal:
        """`location` is the last that `see` was given."""
        reckoning = self._reckoning
        turned = reckoning.at(now - BASE_LAG).since(reckoning.at(taken - BASE_LAG)).yaw
        if self._elevation is None:
            self._elevation = location.elevation
        rise = config.distance * (location.elevation - self._elevation)
        # The follower knows nothing of the ground, but it does know that the air was clear where it began.
        rise = max(rise, self._floor - config.max_descent - reckoning.total.climb)
        if self._range is None:
            return Goal(location.azimuth - turned, rise)
        since = taken - location.range_age - BASE_LAG
        pace = min(max(self._pace.speed, 0.0), config.max_speed)
        return Goal(
            location.azimuth - turned,
            rise,
            gap=self._range - reckoning.total.since(reckoning.at(since)).forward,
            lead=pace * min(now - since, LONGEST_LEAD),
            pace=pace,
            keep=self._range_to_keep(location),
        )

    def _range_to_keep(self, location: Location) -> float:
        """Reversing is blind, so it needs more than one nervous cue, or a box that was drawn too large."""
        if location.doubt:
            return 0.0
        return self._furthest if location.rough else math.inf
