"""What the follower knows of one target: its place and path in the fixed frame, and the goal that it makes now."""

from __future__ import annotations

import math
from collections import deque
from copy import copy
from typing import NamedTuple

import numpy as np

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.controller import Goal, clamp
from ptav_ros.following.estimator import Measurement, TargetFilter
from ptav_ros.following.geometry import bearing_of, camera_mount
from ptav_ros.following.legs import Find, Legs
from ptav_ros.following.messages import Location
from ptav_ros.following.motion import BASE_LAG, Motion
from ptav_ros.following.obstacles import SCAN, ObstacleMap
from ptav_ros.following.trail import Trail

LONGEST_LEAD = 0.5  # seconds for which the target is expected to keep its pace
GUESSED_RANGE_ERROR = 0.3
WALKING = 0.3  # m/s. A target that is slower is taken to stand still.
PACE_MEMORY = 3.0  # seconds
SCAN_ERROR = 0.03  # of the range. Only one that is less exact is replaced by the scan's.
DOUBT_SETTLES = 1.5  # seconds after which a disputed range is used to place the target
# Seconds before a loss that are taken back: a box lingers on what hides the target, until the verifier says so.
LEAST_UNDONE = 0.3
MOST_UNDONE = 0.6
# With no range source, a target may be assumed taller than `localizer.target_height` only so far that it still looks no
# larger than one of that height does from here, in metres. So a person who was picked from too near is not kept there.
PERSONAL_SPACE = 3.5


class _Knowledge(NamedTuple):
    target: TargetFilter
    trail: Trail
    ranged: float


class Pursuit:
    """`config` is the one in force when the target was set."""

    def __init__(self, motion: Motion, obstacles: ObstacleMap, config: FollowerConfig) -> None:
        self.target = TargetFilter(config.max_acceleration, config.max_speed)
        self.trail = Trail()
        #: Metres from the camera on the last frame that was TRACKING, if it had a range.
        self.range: float | None = None
        #: When the range was last measured.
        self.ranged = -math.inf
        #: Its speed over the last few seconds in which it was under way.
        self.usual_speed = 0.0
        #: When it last was.
        self.walked = -math.inf
        self._motion = motion
        self._obstacles = obstacles
        self._legs = Legs()
        self._first_distance = config.distance
        self._last_range = config.distance
        self._fresh = -math.inf, math.inf  # the time and the value of the last range that had no age
        self._undisputed = -math.inf  # when the range last was
        self._sure_until = -math.inf  # what came later is taken back after a loss
        self._earlier: deque[_Knowledge] = deque()
        self._furthest = 0.0
        self._elevation: float | None = None
        self._floor = 0.0

    def start(self) -> None:
        """The follower has been enabled. The path begins here, and a drone keeps its present view of the target."""
        self._elevation = None
        self._floor = self._motion.travel.climb
        self.trail.clear()
        self._earlier.clear()

    def forget_places(self) -> None:
        """The fixed frame has changed."""
        self.target.forget()
        self.trail.clear()
        self._earlier.clear()

    def distance_changed(self) -> None:
        """Whoever asks for more room means the robot to back away."""
        self._furthest = math.inf

    def see(self, config: FollowerConfig, taken: float, location: Location) -> Location:
        """For each location that is TRACKING. Returns it with the range in metres to go by."""
        location = self._in_metres(location)
        likeliest = location.range and location.range * self._legs.correction
        if location.range and not location.hidden and (legs := self._find_legs(taken, location, location.range)):
            likeliest = legs.range
            location = location._replace(range=min(legs.range, location.range), range_error=SCAN_ERROR)
            if legs.in_front:
                location = location._replace(range=legs.range, range_age=0.0, first_range=None)
                location = location._replace(doubt="", rough=False, least=1.0)
        location = self._no_older_than_the_last(taken, location)
        self.range = location.range
        self._furthest = max(self._furthest, self.range or 0.0)
        # About half of the time since a frame was passed goes on the reply that ends TRACKING.
        self._sure_until = taken - clamp(location.verified_age / 2, LEAST_UNDONE, MOST_UNDONE)
        if not location.hidden:
            self._place(config, taken, location, likeliest)
            self._earlier.append(_Knowledge(copy(self.target), copy(self.trail), self.ranged))
        while len(self._earlier) > 1 and self._earlier[1].target.time <= self._sure_until:
            self._earlier.popleft()
        return location

    def lose(self) -> None:
        """For each location that is not TRACKING."""
        if self._earlier:
            self.target, self.trail, self.ranged = self._earlier[0]
            self._earlier.clear()

    def _no_older_than_the_last(self, taken: float, location: Location) -> Location:
        """A range that rests on an old size would seem to have shrunk by all that the robot has driven since."""
        if location.range and not location.range_age:
            self._fresh = taken, location.range
        time, metres = self._fresh
        if not (location.range and 0 < taken - time < location.range_age):
            return location
        return location._replace(range=min(location.range, metres), range_age=taken - time)

    def _in_metres(self, location: Location) -> Location:
        """With no range source, the target's first size stands for the set distance."""
        if not (location.range and location.first_range):
            return location
        most = max(1.0, self._first_distance / PERSONAL_SPACE)
        return location._replace(range=location.range * min(self._first_distance / location.first_range, most))

    def _place(self, config: FollowerConfig, taken: float, location: Location, metres: float | None) -> None:
        """`metres` is the likeliest range, which is not always the one to brake by."""
        if metres is None:
            # The bearing alone still says which way to turn after a loss.
            self._estimate(taken, taken, location, self._last_range, GUESSED_RANGE_ERROR)
            return
        self._last_range = metres
        before = self.ranged
        self.ranged = taken - location.range_age
        self._undisputed = self._undisputed if location.doubt else taken
        expected = self._expected_range(self.ranged, location)
        if expected and location.doubt and taken - self._undisputed < DOUBT_SETTLES:
            self._estimate(taken, self.ranged, location, expected, GUESSED_RANGE_ERROR)
        else:
            self._estimate(taken, self.ranged, location, metres, location.range_error)
        if belief := self.target.at(self.ranged):
            self.trail.extend(self._motion.pose(taken).position[:2], belief.position[:2], config.distance)
            self._learn_speed(float(np.linalg.norm(belief.velocity[:2])), self.ranged - before)

    def _expected_range(self, time: float, location: Location) -> float | None:
        belief = self.target.at(time)
        return float(np.linalg.norm(belief.position - self._camera(time, location))) if belief else None

    def _find_legs(self, taken: float, location: Location, by_box: float) -> Find | None:
        if location.range_error <= SCAN_ERROR or SCAN not in self._obstacles.sensors:
            return None
        mount = location.mount or camera_mount()
        ray = np.array([mount.position, mount.apply(location.ray)])[:, :2]
        around = self._obstacles.around(self._motion.pose(taken), 2 * by_box + 1, only=SCAN)
        return self._legs.find(taken, ray, by_box, self._expected_range(taken, location), around)

    def _learn_speed(self, speed: float, seconds: float) -> None:
        if speed > max(WALKING, self.usual_speed / 2):
            self.walked = self.ranged
        if speed > WALKING:
            memory = PACE_MEMORY if speed < self.usual_speed else PACE_MEMORY / 3
            self.usual_speed += (speed - self.usual_speed) * clamp(seconds, 0.0, LONGEST_LEAD) / memory

    def _estimate(self, taken: float, measured: float, location: Location, metres: float, error: float) -> None:
        """The bearing is from when the image was `taken`, and the range from when it was `measured`."""
        if measured > self.target.time + 0.001:  # Otherwise it is the same measurement again.
            camera = self._camera(measured, location)
            self.target.update(Measurement(measured, camera + metres * self._direction(taken, location), camera, error))

    def _camera(self, time: float, location: Location) -> np.ndarray:
        return self._motion.pose(time).apply((location.mount or camera_mount()).position)

    def _direction(self, taken: float, location: Location) -> np.ndarray:
        """From the camera to the target, in the fixed frame."""
        return self._motion.pose(taken).rotation @ (location.mount or camera_mount()).rotation @ location.ray

    def heading_to(self, now: float, taken: float, location: Location) -> float:
        """Radians that the robot must still turn to face where a box was."""
        return bearing_of(self._motion.pose(now).rotation.T @ self._direction(taken, location))

    def goal(self, config: FollowerConfig, now: float, taken: float, location: Location) -> Goal:
        """`location` is the last that `see` returned."""
        motion = self._motion
        direction = self._direction(taken, location)
        azimuth = self.heading_to(now, taken, location)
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
        travelled = motion.travelled_since(measured).forward
        least = location.least * self.range * math.cos(location.elevation) if location.least < 1 else math.inf
        return Goal(
            azimuth,
            rise,
            gap=self.range - travelled,
            lead=pace * min(now - measured + BASE_LAG, LONGEST_LEAD),
            pace=pace,
            keep=self._range_to_keep(location),
            least_gap=least - travelled,
        )

    def _range_to_keep(self, location: Location) -> float:
        """Reversing may be blind, so it needs more than one nervous cue, or a box that was drawn too large."""
        if location.doubt:
            return 0.0
        return self._furthest if location.rough else math.inf
