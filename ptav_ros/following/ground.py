"""The pilot of a robot that drives where its nose points: along the target's path, and short of what is in the way."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.following import ways
from ptav_ros.following.controller import CREEP, Goal, Wish, approach, clamp, next_command, stop_firmly, stopping_speed
from ptav_ros.following.driving import Course, Driving, framed
from ptav_ros.following.geometry import unit, wrapped
from ptav_ros.following.messages import Activity, Status
from ptav_ros.following.obstacles import DEPTH
from ptav_ros.following.pilot import Situation, Steering
from ptav_ros.following.search import Search
from ptav_ros.following.trail import lengths_along

RANGE_LASTS = 2.0  # seconds before a loss in which there must have been a range, for the path to lead to the target
WIGGLE = 0.1  # metres by which noise makes a straight path longer
COMING_BACK = 0.5  # m/s towards the robot
ACROSS_A_BEND = 0.58  # the share of the set distance outside which the robot can always stop, as the crow flies
MARGIN = 0.85  # the share of the speed for that which it plans to use
# A target that is lost soon after it has come up to the robot is passing it, however far off its last range was.
CROWDED = 0.85  # the share of the set distance
CROWDED_FOR = 1.0  # seconds. One that only turns a corner is that near for less.
PASSES_WITHIN = 2.0  # seconds

UNVERIFIED = "the verifier has not vouched for it lately"


class GroundPilot:
    """It also flies a drone with a fixed camera, which has no path to keep to."""

    def __init__(self) -> None:
        self._sidestep = 0.0
        self._search: Search | None = None
        self._crowded = -math.inf  # when the robot last had stood or reversed for a while before too near a target
        self._had_room = -math.inf  # when it last did not have to

    def start(self) -> None:
        self._sidestep = 0.0
        self._search = None
        self._crowded = -math.inf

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
        if gap >= CROWDED * situation.config.distance or situation.last.forward > 0:
            self._had_room = situation.now
        elif situation.now - self._had_room >= CROWDED_FOR:
            self._crowded = situation.now
        target = max(gap, ways.STEP) * np.array([math.cos(goal.azimuth), math.sin(goal.azimuth)])
        path = ways.straight_to(target)
        if _keeps_to_path(situation) and len(situation.trail.places) > 1:
            target = _placed(situation, driving, target)
            path = np.vstack([driving.local(situation.trail.places[:-1]), target])
        course = self._course(driving, path)
        course = driving.shortcut(course, target) or course
        wish = _approach_along(situation, goal, gap, course, target)
        # A robot that is at its distance faces the target, and one that is under way faces along its course.
        under_way = clamp(max(wish.speed, situation.last.forward) / CREEP, 0.0, 1.0)
        wish = wish._replace(heading=wrapped(goal.azimuth + under_way * wrapped(course.heading - goal.azimuth)))
        doubt = situation.location.doubt
        status = Status(f"holding back: {doubt}" if doubt else "following")
        return self._drive(situation, driving, wish, course, goal.azimuth, Activity.FOLLOWING, status)

    def _go_after(self, situation: Situation, driving: Driving, why: str) -> Steering:
        last_seen = situation.target.at(situation.target.time)
        if last_seen is None:
            return self._stand(situation, driving, Wish(), Activity.SEARCHING, Status(f"stopped: {why}"))
        if not (self._search and self._search.time == situation.target.time):
            came_near = situation.target.time - self._crowded < PASSES_WITHIN
            self._search = Search(last_seen, situation, driving, came_near)
        search = self._search
        search.watch(situation, driving)
        look = situation.goal.azimuth if situation.goal else search.looking(situation, driving)
        hindrance = _why_not_drive_on(situation)
        if not hindrance:
            path, length = search.path(situation, driving)
            course = self._course(driving, path)._replace(length=length)
            if wish := search.drive_on(situation, driving, course):
                status = Status(f"going on along its path: {why}")
                return self._drive(situation, driving, wish, course, look, Activity.SEARCHING, status)
        status = Status(f"looking where it went: {why}" + (f", and {hindrance}" if hindrance else ""))
        return self._stand(situation, driving, Wish(heading=look), Activity.SEARCHING, status)

    def _course(self, driving: Driving, path: np.ndarray) -> Course:
        path = driving.mended(path)
        self._sidestep = driving.sidestep(path, self._sidestep)
        return driving.along(path, self._sidestep)

    def _drive(
        self,
        situation: Situation,
        driving: Driving,
        wish: Wish,
        course: Course,
        look: float,
        activity: Activity,
        status: Status,
    ) -> Steering:
        """`look` is the heading to take if the way is blocked."""
        wish, obstacle = driving.within_room(wish, course)
        if obstacle is not None:
            side = "ahead" if obstacle[0] > 0 else "behind"
            activity = Activity.BLOCKED
            status = Status(f"stopped: something is in the way, {np.linalg.norm(obstacle):.1f} m {side}")
        if obstacle is not None and obstacle[0] > 0:
            # A depth camera must also see when the obstacle has gone.
            by_depth = DEPTH in situation.obstacles.sensors and not driving.around.looks_all_round
            wish = wish._replace(heading=framed(look, obstacle, situation.location.half_view) if by_depth else look)
        return Steering(next_command(situation.config, wish, situation.last, situation.seconds), activity, status)

    def _stand(
        self, situation: Situation, driving: Driving, wish: Wish, activity: Activity, status: Status
    ) -> Steering:
        """Brake, and turn on the spot."""
        wish, _ = driving.within_room(wish, Course(ways.straight_to((ways.STEP, 0.0))))
        return Steering(next_command(situation.config, wish, situation.last, situation.seconds), activity, status)


def _keeps_to_path(situation: Situation) -> bool:
    return situation.has_odometry and situation.config.profile == "ground"


def _placed(situation: Situation, driving: Driving, target: np.ndarray) -> np.ndarray:
    """The target in its present direction, but as far away as the estimate that made its path has it."""
    belief = situation.target.at(situation.target.time)
    return target * np.linalg.norm(driving.local(belief.position[:2])) / np.linalg.norm(target) if belief else target


def _approach_along(situation: Situation, goal: Goal, gap: float, course: Course, target: np.ndarray) -> Wish:
    """Round a bend the gap is measured along the way, or the robot would stop whenever the target turned a corner."""
    config = situation.config
    straight = approach(config, goal, gap, situation.last.forward)
    detour = lengths_along(course.way)[-1] - np.linalg.norm(target) - WIGGLE
    belief = situation.target.at(situation.taken)
    if detour <= 0 or not belief or math.isfinite(goal.least_gap):
        return straight
    if belief.velocity[:2] @ unit(belief.position[:2] - situation.body.position[:2]) < -COMING_BACK:
        return straight
    pace = belief.velocity[:2] @ situation.trail.direction
    goal = goal._replace(pace=clamp(float(pace), goal.pace, config.max_speed))
    speed = approach(config, goal, gap + detour, situation.last.forward).speed
    nearest = target * min(1.0, gap / max(float(np.linalg.norm(target)), ways.STEP))
    room = ways.room_before(course.way, nearest[None], ACROSS_A_BEND * config.distance)
    fastest = max(straight.fastest, stopping_speed(min(room, gap), config.max_acceleration))
    return straight._replace(speed=max(straight.speed, min(speed, MARGIN * fastest)), fastest=fastest)


def _why_not_drive_on(situation: Situation) -> str:
    if situation.config.profile != "ground":
        return "a drone does not fly on unless it sees it"
    if not situation.has_odometry:
        return "there is no odometry to drive on by"
    if not situation.obstacles.looks_ahead:
        return "there is no laser scan or depth to drive on by"
    if not len(situation.trail.places) or situation.target.time - situation.ranged > RANGE_LASTS:
        return "its path is not known"
    return ""
