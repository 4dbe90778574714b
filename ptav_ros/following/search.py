"""Going after a target that is out of sight: only along its own path, and never up to a place where it may stand."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.following import ways
from ptav_ros.following.controller import CREEP, DISTANCE_GAIN, Wish, clamp
from ptav_ros.following.driving import STANDING, TARGET_ROOM, Course, Driving, framed, speed_for
from ptav_ros.following.estimator import Belief
from ptav_ros.following.geometry import bearing_of, unit, wrapped
from ptav_ros.following.legs import THICKNESS
from ptav_ros.following.pilot import Situation
from ptav_ros.following.pursuit import WALKING
from ptav_ros.following.trail import lengths_along
from ptav_ros.loop.messages import State

FURTHEST_PREDICTION = 1.6  # metres
WALKED_WITHIN = 0.7  # seconds before its loss, for a target to count as walking
HURRY = 1.3  # the most that the robot drives faster than the target went
VIEWS_EDGE = 0.7  # the share of the view outside which a target that is lost has left it
OPEN_WITHIN = 1.5  # metres around the target in which there is no wall, if it is in the open
# Looking round.
NEARLY_THERE = 1.4  # metres from the end of the path, where it begins
LOOKED = 0.5  # seconds of it, after which the last steps of the path are not worth taking
LINGERS = 2.5  # seconds, the longest that the old box does
LONGEST_STARE = 3.5  # seconds at candidates
SWEEP_RATE = 0.5  # rad/s, slow enough for the verifier to find what passes through the view
WIDEST_SWEEP = 2.5  # radians
EITHER_SIDE = 0.8  # radians, for a target that stood still
# Keeping off a target that has stopped.
STOPPING_STEP = 0.3  # metres past where it was last seen, at which it may stand
BEYOND = 2.0  # metres past there in which anything of a person's size may be the target
BESIDE = 0.45  # and metres to either side
KEEP_OFF = 0.55  # the share of the set distance to keep from either
ASIDE = 0.6  # the share to keep from where it was last seen, if it has left its path there
WITHIN_A_STEP = 0.6  # metres
TURNED = 0.55  # metres to the side, for a path to have turned a corner
SENSED_WITHIN = 4.7  # metres
SIGHT_LINE = 0.08  # metres beside a line that must be free for a sensor to see along it
PEEK_WITHIN = 1.5  # metres before the robot would have to stop, from where it turns its camera to that place
PEEK = 1.3  # how much nearer to the edge of the view the place may be than a target
FACING = 0.1  # radians from a heading, within which the robot has taken it


class Search:
    """One loss of the target. `last_seen` is the estimate from when it was last measured.

    With `came_near` it had just come up to the robot, which therefore only turns after it.
    """

    def __init__(self, last_seen: Belief, situation: Situation, driving: Driving, came_near: bool) -> None:
        self.time = situation.target.time
        self._place = last_seen.position[:2]
        velocity = last_seen.velocity[:2]
        speed = float(np.linalg.norm(velocity))
        self._walked = self.time - situation.walked < WALKED_WITHIN
        # A box slows and wavers as the target goes behind something, so its path has a say too.
        onward = situation.trail.direction
        self._direction = unit(velocity + WALKING * onward if velocity @ onward > 0 or speed < WALKING else velocity)
        self._speed = max(speed, situation.usual_speed, WALKING)
        self._place_is_empty = False
        self._has_arrived = False  # near the end of the path
        self._has_far_to_go = False  # along the path, as of the last step
        self._was_lost = False  # so that an UNCERTAIN box is a new candidate, and not the old box lingering
        self._faced_candidates = 0.0  # seconds
        self._peeked = 0.0  # seconds of standing with the place where the target vanished in view
        self._waited = 0.0  # seconds of facing where the target should be, with no sign of it
        place = driving.local(self._place)
        crossing = wrapped(bearing_of(driving.local(self._place + self._direction)) - bearing_of(place))
        self._side = math.copysign(1.0, crossing)
        self._passed_by = came_near or bool(np.linalg.norm(place) < KEEP_OFF * situation.config.distance)
        bearing = bearing_of(driving.local(self.expected(situation.now)))
        self._left_the_view = self._passed_by or abs(bearing) > VIEWS_EDGE * situation.location.half_view
        self._in_the_open = self._left_the_view  # Turning then finds it sooner than its path does.
        # One whose path has not turned a corner can have gone behind a wall only by a step to the side.
        screened = ways.has_wall_near(np.array([place, place]), driving.around, WITHIN_A_STEP)
        self._stepped_aside = screened and not self._left_the_view and situation.trail.last_bend < TURNED

    def expected(self, now: float) -> np.ndarray:
        """Where the target is if it has gone straight on, in the fixed frame."""
        return self._place + self._direction * min(self._pace * (now - self.time), FURTHEST_PREDICTION)

    def watch(self, situation: Situation, driving: Driving) -> None:
        """Call this at each step."""
        place = driving.local(self._stopping_place)
        self._place_is_empty |= driving.around.faces(place) and self._screen(driving) is None
        further = driving.local(self._place + FURTHEST_PREDICTION * self._direction)
        if self._in_the_open and ways.has_wall_near(np.array([further / 2, further]), driving.around, OPEN_WITHIN):
            self._in_the_open = False
            self._waited = 0.0
        if not self._left_the_view and self._speed * (situation.now - self.time) < FURTHEST_PREDICTION:
            self._stepped_aside |= self._sees_empty_way(situation, driving)
        facing = abs(self._sweep(situation, driving)) < situation.location.half_view
        if facing and self._may_have_turned and not self._has_far_to_go and self._is_unanswered(situation):
            self._waited += situation.seconds
        self._has_far_to_go = False
        self._was_lost |= situation.location.state == State.LOST or situation.now - self.time > LINGERS
        self._faced_candidates += situation.seconds * self._has_candidate(situation)

    def looking(self, situation: Situation, driving: Driving) -> float:
        """The heading of a robot that stands. One that went behind something may come out again where it went in."""
        if self._has_candidate(situation):
            return situation.sighted
        heading = self._sweep(situation, driving)
        if self._may_have_turned:
            return heading
        return framed(heading, driving.local(self._place), situation.location.half_view)

    def path(self, situation: Situation, driving: Driving) -> tuple[np.ndarray, float]:
        """The trail with a metre more to steer by, in the robot's frame, and how much of that the robot may drive."""
        trail = situation.trail.places
        path = driving.local(np.vstack([trail, trail[-1] + self._direction]))
        return path, float(lengths_along(ways.from_robot(path))[-1] - (1 - STOPPING_STEP))

    def drive_on(self, situation: Situation, driving: Driving, course: Course) -> Wish | None:
        """None if there is no reason, or no room, to go further."""
        if self._passed_by or self._in_the_open:
            return None
        config = situation.config
        self._has_arrived |= course.length <= NEARLY_THERE
        self._has_far_to_go = self._pace > 0 and course.length > NEARLY_THERE
        if course.length < NEARLY_THERE / 2 and self._waited > LOOKED:
            return None
        error = course.length + self._pace * (situation.now - self.time) - config.distance
        speed = clamp(self._pace + DISTANCE_GAIN * error, 0.0, max(HURRY * self._pace, situation.last.forward))
        last_steps = [self._place - STOPPING_STEP * self._direction, self._place + BEYOND * self._direction]
        people = ways.people_near(driving.local(np.array(last_steps)), driving.around, BESIDE)
        room = min(course.length, ways.room_before(course.way, people, KEEP_OFF * config.distance - THICKNESS))
        if self._stepped_aside:
            room = min(room, ways.room_before(course.way, driving.local(self._place[None]), ASIDE * config.distance))
        wish = Wish(min(speed, speed_for(room, config)), course.heading)
        if not self._place_is_empty:
            wish = self._keeping_off(wish, situation, driving, course)
        if wish.speed > STANDING:
            return wish
        # It may turn to see where the target vanished, but staring at a place that stays screened finds nobody.
        peeking = wish.heading != course.heading and self._peeked < LOOKED
        if peeking and abs(wish.heading) < FACING:
            self._peeked += situation.seconds
        return wish if peeking else None

    @property
    def _pace(self) -> float:
        """A target that stood is taken to stand still, until its place is seen to be empty."""
        return self._speed if self._walked or self._place_is_empty else 0.0

    @property
    def _stopping_place(self) -> np.ndarray:
        return self._place + STOPPING_STEP * self._direction if self._walked else self._place

    @property
    def _may_have_turned(self) -> bool:
        """One that walked behind something is waited for there, unless the robot has been able to go and see."""
        return self._left_the_view or (self._place_is_empty and (self._has_arrived or not self._walked))

    def _is_unanswered(self, situation: Situation) -> bool:
        return situation.location.state == State.LOST or self._faced_candidates >= LONGEST_STARE

    def _has_candidate(self, situation: Situation) -> bool:
        """The verifier needs to see one for a while. One that it has not taken by then is probably a stranger."""
        uncertain = situation.location.state == State.UNCERTAIN
        return uncertain and self._was_lost and self._faced_candidates < LONGEST_STARE

    def _sees_empty_way(self, situation: Situation, driving: Driving) -> bool:
        """Whether the camera and an obstacle sensor both look along where the target was going, and find nothing."""
        onward = driving.local(np.array([self._place, self._place + FURTHEST_PREDICTION * self._direction]))
        further = onward[1]
        return (
            math.hypot(*further) < SENSED_WITHIN
            and abs(bearing_of(further)) < situation.location.half_view
            and ways.clearance(ways.straight_to(further), driving.around, SIGHT_LINE).obstacle is None
            and not len(ways.people_near(onward, driving.around, BESIDE / 2))
        )

    def _screen(self, driving: Driving) -> np.ndarray | None:
        """What stands at the place where the target may have stopped, or hides it."""
        sight_line = ways.straight_to(driving.local(self._stopping_place))
        return ways.clearance(sight_line, driving.around, SIGHT_LINE).obstacle

    def _sweep(self, situation: Situation, driving: Driving) -> float:
        """If the target is not where it was expected, it has probably turned further the same way."""
        expected = bearing_of(driving.local(self.expected(situation.now)))
        swept = SWEEP_RATE * self._waited
        turn = min(swept, WIDEST_SWEEP) if self._walked else EITHER_SIDE - abs(swept - EITHER_SIDE)
        return wrapped(expected + self._side * turn)

    def _keeping_off(self, wish: Wish, situation: Situation, driving: Driving, course: Course) -> Wish:
        """The target may have stopped just out of sight, so the robot keeps off that place until it has seen it."""
        place = driving.local(self._stopping_place)
        room = ways.room_before(course.way, place[None], KEEP_OFF * situation.config.distance)
        speed = speed_for(room, situation.config)
        screen = self._screen(driving)
        if screen is not None and math.dist(screen, place) > TARGET_ROOM:
            speed = max(speed, CREEP)  # Only going on can show what is behind a corner.
        heading = wish.heading
        if room < PEEK_WITHIN and not driving.around.looks_all_round:
            heading = framed(heading, place, PEEK * situation.location.half_view)
        return Wish(min(wish.speed, speed), heading)
