"""The pilot of a robot that drives where its nose points: along the target's path, and short of what is in the way."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.following import ways
from ptav_ros.following.controller import CREEP, Goal, Wish, approach, clamp, next_command, stop_firmly
from ptav_ros.following.driving import STANDING, Course, Driving, framed
from ptav_ros.following.geometry import bearing_of, wrapped
from ptav_ros.following.messages import Activity, Status
from ptav_ros.following.pilot import Situation, Steering
from ptav_ros.following.search import Search

RANGE_LASTS = 0.5  # seconds before a loss in which there must have been a range, for the path to lead to the target

UNVERIFIED = "the verifier has not vouched for it lately"


def lacks(has_odometry: bool, senses_obstacles: bool) -> str:
    """What the pilot goes without, and what that costs."""
    missing = []
    if not has_odometry:
        missing.append("no odometry, so it heads straight for the target")
    if not senses_obstacles:
        missing.append("no laser scan or depth, so it sees no obstacles")
    return "; ".join(missing)


class GroundPilot:
    """It also flies a drone with a fixed camera, which has no path to keep to."""

    def __init__(self) -> None:
        self._sidestep = 0.0
        self._search: Search | None = None

    def start(self) -> None:
        self._sidestep = 0.0
        self._search = None

    def steer(self, situation: Situation) -> Steering:
        location = situation.location
        goal = situation.goal
        driving = Driving(situation)
        firm_stop = stop_firmly(situation.config, situation.last, situation.seconds)
        if location.unverified:
            status = Status(f"stopped: the target is {location.state.name}", UNVERIFIED)
            return self._stand(situation, driving, firm_stop, Activity.NO_INPUT, status)
        if goal and goal.gap is not None:
            return self._follow(situation, driving, goal, goal.gap)
        if goal and not location.hidden:
            status = Status("turning only", f"there is no range: {location.doubt}")
            wish = firm_stop._replace(heading=goal.azimuth, rise=goal.rise)
            return self._stand(situation, driving, wish, Activity.NO_INPUT, status)
        return self._go_after(situation, driving, location.doubt or f"the target is {location.state.name}")

    def _follow(self, situation: Situation, driving: Driving, goal: Goal, gap: float) -> Steering:
        wish = approach(situation.config, goal, gap, situation.last.forward)
        target = max(gap, ways.STEP) * np.array([math.cos(goal.azimuth), math.sin(goal.azimuth)])
        path = ways.straight_to(target)
        if _keeps_to_path(situation) and len(situation.trail.places) > 1:
            path = np.vstack([driving.local(situation.trail.places[:-1]), target])
        course = self._course(driving, path)
        course = driving.shortcut(course, target) or course
        # A robot that is at its distance faces the target, and one that is under way faces along its course.
        under_way = clamp(max(wish.speed, situation.last.forward) / CREEP, 0.0, 1.0)
        wish = wish._replace(heading=wrapped(goal.azimuth + under_way * wrapped(course.heading - goal.azimuth)))
        doubt = situation.location.doubt
        status = Status(f"holding back: {doubt}" if doubt else "following")
        return self._drive(situation, driving, wish, course, target, Activity.FOLLOWING, status)

    def _go_after(self, situation: Situation, driving: Driving, why: str) -> Steering:
        last_seen = situation.target.at(situation.target.time)
        if last_seen is None:
            return self._stand(situation, driving, Wish(), Activity.SEARCHING, Status(f"stopped: {why}"))
        if not (self._search and self._search.time == situation.target.time):
            self._search = Search(last_seen, situation, driving)
        search = self._search
        expected = driving.local(search.expected(situation.now))
        look = Wish(heading=situation.goal.azimuth if situation.goal else bearing_of(expected))
        looking = f"looking where it went: {why}"
        if hindrance := _why_not_drive_on(situation):
            watch = look if situation.goal else Wish(heading=search.watching(situation, driving))
            return self._stand(situation, driving, watch, Activity.SEARCHING, Status(f"{looking}, and {hindrance}"))
        course = self._course(driving, driving.local(search.path(situation.trail.places)))
        wish = search.drive_on(situation, driving, course)
        if search.wants_to_look(situation, driving, course):
            return self._stand(situation, driving, look, Activity.SEARCHING, Status(looking))
        if max(wish.speed, situation.last.forward) < STANDING and wish.heading == course.heading:
            return self._stand(situation, driving, look, Activity.SEARCHING, Status(looking))
        status = Status(f"going on along its path: {why}")
        return self._drive(situation, driving, wish, course, expected, Activity.SEARCHING, status)

    def _course(self, driving: Driving, path: np.ndarray) -> Course:
        self._sidestep = driving.sidestep(path, self._sidestep)
        return driving.along(path, self._sidestep)

    def _drive(
        self,
        situation: Situation,
        driving: Driving,
        wish: Wish,
        course: Course,
        target: np.ndarray,
        activity: Activity,
        status: Status,
    ) -> Steering:
        wish, obstacle = driving.within_room(wish, course)
        if obstacle is not None:
            side = "ahead" if obstacle[0] > 0 else "behind"
            activity = Activity.BLOCKED
            status = Status(f"stopped: something is in the way, {np.linalg.norm(obstacle):.1f} m {side}")
        if obstacle is not None and obstacle[0] > 0:
            wish = wish._replace(heading=_heading_while_blocked(situation, driving, obstacle, target))
        return Steering(next_command(situation.config, wish, situation.last, situation.seconds), activity, status)

    def _stand(
        self, situation: Situation, driving: Driving, wish: Wish, activity: Activity, status: Status
    ) -> Steering:
        """Brake, and turn on the spot."""
        wish, _ = driving.within_room(wish, Course(ways.straight_to((ways.STEP, 0.0))))
        return Steering(next_command(situation.config, wish, situation.last, situation.seconds), activity, status)


def _keeps_to_path(situation: Situation) -> bool:
    return situation.has_odometry and situation.config.profile == "ground"


def _why_not_drive_on(situation: Situation) -> str:
    if situation.config.profile != "ground":
        return "a drone does not fly on unless it sees it"
    if not situation.has_odometry:
        return "there is no odometry to drive on by"
    if not situation.obstacles.sensors:
        return "there is no laser scan or depth to drive on by"
    if not len(situation.trail.places) or situation.target.time - situation.ranged > RANGE_LASTS:
        return "its path is not known"
    return ""


def _heading_while_blocked(situation: Situation, driving: Driving, obstacle: np.ndarray, target: np.ndarray) -> float:
    """Towards the target, but so that a camera sees when the obstacle has gone."""
    if any(view.half_view > math.pi / 2 for view in driving.around.views) and len(driving.around.views) == 1:
        return bearing_of(target)
    return framed(bearing_of(target), obstacle, situation.location.half_view)
