"""Steering along a path, at a speed from which the robot can stop short of what is in the way."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following import ways
from ptav_ros.following.controller import CREEP, Wish, clamp, stopping_speed, towards
from ptav_ros.following.geometry import bearing_of, wrapped
from ptav_ros.following.motion import BASE_LAG
from ptav_ros.following.obstacles import Surroundings
from ptav_ros.following.pilot import Situation
from ptav_ros.following.trail import lengths_along

# The robot steers at a place this far along the path. Further is smoother, and cuts corners more.
LOOKAHEAD = 0.6  # metres
LOOKAHEAD_TIME = 0.3  # and seconds at its speed
FRAMED = 0.55  # the share of the camera's view in which the target is kept, where the way allows it
SIDESTEP_SPEED = 0.8  # m/s at which the way moves aside
TARGET_ROOM = 0.6  # metres around the target's middle in which what is seen is the target itself
INSIDE_A_WALL = 0.15  # metres from one, nearer than anyone walks
MENDED_WITHIN = 8  # places of a path
PLANNED = 2.0  # metres past the braking distance for which the way is checked
# Gaps to an obstacle, in metres.
STOP_SHORT = 0.4  # at which the robot means to stand
STOP_SHORT_ASIDE = 0.15  # the same for what is straight ahead or behind, but not on its way
SIGHT_MARGIN = 0.15  # before a low one would drop out of view
LAST_GAP = 0.05  # where braking within the limit would leave less, the speed is cut at once
GENTLY = 0.7  # the share of `max_acceleration` with which it plans to brake, which leaves some for surprises
REACTION = BASE_LAG + 0.1  # seconds from an observation to the base's braking
STANDING = 0.1  # m/s


class Course(NamedTuple):
    way: np.ndarray  # a polyline from the robot, in its frame
    top_speed: float = math.inf  # for the bends in it
    length: float = math.inf  # the metres of it that the robot will drive. The rest is only to steer by.

    @property
    def heading(self) -> float:
        return bearing_of(self.way[1])


def horizon(config: FollowerConfig) -> float:
    """The metres of a way that matter."""
    return config.max_speed**2 / (2 * GENTLY * config.max_acceleration) + PLANNED


def framed(heading: float, target: np.ndarray, half_view: float) -> float:
    """The nearest heading at which the camera sees the target well."""
    bearing = bearing_of(target)
    return wrapped(bearing + clamp(wrapped(heading - bearing), -FRAMED * half_view, FRAMED * half_view))


def speed_for(room: float, config: FollowerConfig) -> float:
    """From which the robot stops gently within `room` metres."""
    return stopping_speed(room, GENTLY * config.max_acceleration, REACTION)


class Driving:
    """One step's view of the robot's surroundings. Places are in the robot's frame."""

    def __init__(self, situation: Situation) -> None:
        config = situation.config
        self.around: Surroundings = situation.obstacles.around(situation.body, horizon(config) + config.distance)
        self._situation = situation
        self._config = config
        self._to_body = situation.body.inverse()
        self._lookahead = LOOKAHEAD + LOOKAHEAD_TIME * max(situation.last.forward, 0.0)

    def local(self, places: np.ndarray) -> np.ndarray:
        """From x and y in the fixed frame."""
        return places @ self._to_body.rotation[:2, :2].T + self._to_body.position[:2]

    def mended(self, path: np.ndarray) -> np.ndarray:
        """The target cannot have walked into a wall. Where its path does, go straight to a later place on it."""
        length = self._checked(path)
        wall = ways.clearance(np.vstack([(0.0, 0.0), path[1:]]), self.around, INSIDE_A_WALL, length).obstacle
        if wall is None or not ways.has_wall_near(np.array([wall, wall]), self.around, ways.STEP):
            return path
        beyond = np.linalg.norm(path - wall, axis=1).argmin() + 1
        for start in range(beyond, min(beyond + MENDED_WITHIN, len(path))):
            mended = np.vstack([(0.0, 0.0), path[start:]])
            if ways.clearance(mended, self.around, self._config.radius, length).obstacle is None:
                return mended
        return path

    def sidestep(self, path: np.ndarray, last: float) -> float:
        """How far to the left of a path to drive, after `last` at the step before."""
        best = ways.best_sidestep(path, self._lookahead, self.around, self._config.radius, self._checked(path))
        return towards(best, last, SIDESTEP_SPEED, self._situation.seconds)

    def along(self, path: np.ndarray, sidestep: float) -> Course:
        way = ways.along_path(path, self._lookahead, sidestep)
        further = way[min(1 + round(self._lookahead / ways.STEP), len(way) - 1)]
        bend = abs(bearing_of(further - way[1])) / (1.5 * self._lookahead) if len(way) > 2 else 0.0
        curvature = max(2 * abs(math.sin(bearing_of(way[1]))) / self._lookahead, bend)
        return Course(way, self._config.max_yaw_rate / curvature if curvature else math.inf)

    def shortcut(self, course: Course, target: np.ndarray) -> Course | None:
        """Where a course would take the target out of view, the least turn that keeps it there, if that is clear."""
        heading = framed(course.heading, target, self._situation.location.half_view)
        if math.isclose(heading, course.heading, abs_tol=1e-6):
            return None
        way = np.array([(0.0, 0.0), self._lookahead * np.array([math.cos(heading), math.sin(heading)]), target])
        # The target may be nearer than its range says, and is not in its own way.
        itself = ways.people_near(np.array([target / 2, target]), self.around, TARGET_ROOM)
        clear = ways.clearance(
            way, ways.without(self.around, itself), self._config.radius + ways.COMFORT, self._checked(way)
        )
        return Course(way) if clear.obstacle is None else None

    def within_room(self, wish: Wish, course: Course) -> tuple[Wish, np.ndarray | None]:
        """The wish, slowed for what is in the way. Also the place of an obstacle that brings the robot to a stand."""
        config = self._config
        length = horizon(config)
        ahead = ways.clearance(ways.straight_to((length, 0.0)), self.around, config.radius)
        behind = ways.clearance(ways.straight_to((-length, 0.0)), self.around, config.radius)
        on_way = ways.clearance(course.way, self.around, config.radius, min(length, course.length))
        forward = speed_for(min(on_way.free - STOP_SHORT, on_way.in_sight - SIGHT_MARGIN), config)
        backward = speed_for(behind.free - STOP_SHORT_ASIDE, config)
        straight = speed_for(ahead.free - STOP_SHORT_ASIDE, config)
        limited = wish._replace(
            speed=clamp(wish.speed, -backward, min(forward, straight, course.top_speed)),
            slowest=max(wish.slowest, -self._last_moment(behind.free)),
            fastest=min(wish.fastest, self._last_moment(ahead.free)),
        )
        if wish.speed < -STANDING < -backward:
            return limited, behind.obstacle
        if wish.speed > STANDING and on_way.in_sight < 0:
            # Only from further back can the robot see whether it has gone.
            return limited._replace(speed=-min(backward, CREEP)), on_way.obstacle
        if wish.speed > STANDING > forward:
            return limited, on_way.obstacle
        return limited, ahead.obstacle if wish.speed > STANDING > straight and abs(wish.heading) < 0.1 else None

    def _last_moment(self, free: float) -> float:
        return stopping_speed(free - LAST_GAP, self._config.max_acceleration, BASE_LAG)

    def _checked(self, way: np.ndarray) -> float:
        """The metres of a way to the target in which to look for obstacles."""
        return min(horizon(self._config), lengths_along(way)[-1] - self._config.radius - TARGET_ROOM)
