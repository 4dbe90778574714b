"""Going after a target that is out of sight: only along its own path, and never up to a place where it may stand."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.following import ways
from ptav_ros.following.controller import CREEP, DISTANCE_GAIN, HARD_STOP, Wish, clamp
from ptav_ros.following.driving import TARGET_ROOM, Course, Driving, framed, speed_for
from ptav_ros.following.estimator import Belief
from ptav_ros.following.geometry import bearing_of
from ptav_ros.following.pilot import Situation
from ptav_ros.following.trail import lengths_along

WALKING = 0.3  # m/s. A target that was slower is taken to have stood still.
LONGEST_PREDICTION = 4.0  # seconds
HURRY = 1.3  # the most that the robot drives faster than the target went
LOOK = 1.0  # seconds of facing an open place without finding the target, after which the robot goes on
VIEWS_EDGE = 0.7  # the share of the view outside which a target that is lost has left it
FACING = 0.25  # radians
STOPPING_STEP = 0.3  # metres past where the target was last seen, at which it may have stopped
BEYOND = 2.0  # metres past there in which anything of a person's size may be the target
KEEP_OFF = 0.55  # the share of the set distance to keep from a place that has not been seen to be empty
SIGHT_LINE = 0.08  # metres beside a line that must be free for a sensor to see along it


class Search:
    """One loss of the target. `last_seen` is the estimate from when it was last measured."""

    def __init__(self, last_seen: Belief, situation: Situation, driving: Driving) -> None:
        self.time = situation.target.time
        self._place = last_seen.position[:2]
        speed = float(np.linalg.norm(last_seen.velocity[:2]))
        self._velocity = last_seen.velocity[:2] * (speed >= WALKING)
        self._direction = self._velocity / max(speed, WALKING)
        self._looked = 0.0  # seconds
        self._place_is_empty = False
        bearing = bearing_of(driving.local(self.expected(situation.now)))
        self._left_the_view = abs(bearing) > VIEWS_EDGE * situation.location.half_view

    def expected(self, now: float) -> np.ndarray:
        """Where the target is if it has gone straight on, in the fixed frame."""
        return self._place + self._velocity * min(now - self.time, LONGEST_PREDICTION)

    def watching(self, situation: Situation, driving: Driving) -> float:
        """The heading of a robot that cannot go after the target. One that went behind something may come out again."""
        heading = bearing_of(driving.local(self.expected(situation.now)))
        if self._left_the_view:
            return heading
        return framed(heading, driving.local(self._place), situation.location.half_view)

    def path(self, trail: np.ndarray) -> np.ndarray:
        """The trail, and a little more to steer by at its end."""
        return np.vstack([trail, trail[-1] + self._direction])

    def wants_to_look(self, situation: Situation, driving: Driving, course: Course) -> bool:
        """Whether to stand and turn to the target's expected place, since it is in the open and off the course."""
        expected = driving.local(self.expected(situation.now))
        if self._looked > LOOK or not driving.shortcut(course, expected):
            return False
        self._looked += situation.seconds * (abs(bearing_of(expected)) < FACING)
        return True

    def drive_on(self, situation: Situation, driving: Driving, course: Course) -> Wish:
        config = situation.config
        trail = situation.trail.places
        remaining = lengths_along(ways.from_robot(driving.local(trail)))[-1]
        last_step = trail[-1] - trail[max(len(trail) - 3, 0)]
        pace = float(np.linalg.norm(self._velocity)) * (self._velocity @ last_step >= 0)
        error = remaining + pace * (situation.now - self.time) - config.distance
        speed = clamp(pace + DISTANCE_GAIN * error, 0.0, max(HURRY * pace, situation.last.forward, CREEP))
        ahead = driving.local(
            np.array([trail[max(len(trail) - 4, 0)], trail[-1], trail[-1] + BEYOND * self._direction])
        )
        person = ways.nearest_person(ahead, driving.around, TARGET_ROOM)
        speed = min(speed, speed_for(remaining - STOPPING_STEP, config))
        speed = min(speed, speed_for(person - HARD_STOP * config.distance, config))
        return self._wary_of_last_place(Wish(speed, course.heading), situation, driving)

    def _wary_of_last_place(self, wish: Wish, situation: Situation, driving: Driving) -> Wish:
        """The target may have stopped just out of sight, so the robot keeps off that place until it has seen it."""
        place = driving.local(self._place + STOPPING_STEP * self._direction)
        in_view = driving.around.faces(place)
        screen = ways.clearance(ways.straight_to(place), driving.around, SIGHT_LINE).obstacle
        self._place_is_empty |= in_view and screen is None
        if self._place_is_empty:
            return wish
        room = float(np.linalg.norm(place)) - KEEP_OFF * situation.config.distance
        speed = speed_for(room, situation.config)
        if screen is not None and math.dist(screen, place) > TARGET_ROOM:
            # Only going on can show what is behind a corner.
            return wish._replace(speed=min(wish.speed, max(speed, CREEP)))
        heading = bearing_of(place) if speed < wish.speed and not in_view else wish.heading
        return Wish(min(wish.speed, speed), heading)
