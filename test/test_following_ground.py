"""The follower with odometry and a laser scan, on a plan: walls are segments, and the camera sees what none hides."""

import cmath
import math
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from ptav_ros.config.following import FollowerConfig
from ptav_ros.errors import InputError
from ptav_ros.following.errand import Errand, Outcome, Terms
from ptav_ros.following.follower import PERIOD, Follower
from ptav_ros.following.geometry import Pose
from ptav_ros.following.messages import Activity, Command, Location
from ptav_ros.following.obstacles import of_scan
from ptav_ros.loop.messages import State
from ptav_ros.simulation.robot import Robot
from ptav_ros.simulation.world import Camera

BEAMS = np.exp(1j * np.linspace(-math.pi, math.pi, 240, endpoint=False))
CORNER = [(-2 + 0.9j, 5 + 0.9j), (5 + 0.9j, 5 + 12j), (-2 - 0.9j, 6.8 - 0.9j), (6.8 - 0.9j, 6.8 + 12j)]
ROUND_THE_CORNER = [(0, 3), (2.9, 5.9), (8.9, 5.9 + 6j)]
STRAIGHT_ON = [(0, 3), (6, 9)]


def square(centre, side):
    return list(pairwise(centre + side / 2 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j])))


def ranges(origin, rays, walls):
    starts, ends = (np.array(walls).T - origin)[:, :, None]
    with np.errstate(all="ignore"):
        cross = (rays.conj() * (ends - starts)).imag
        along, share = (starts.conj() * (ends - starts)).imag / cross, (starts.conj() * rays).imag / cross
    return np.where((along > 0) & (share >= 0) & (share <= 1), along, np.inf).min(axis=0)


def scan_of(distances, **fields):
    usual = {"angle_min": -math.pi, "angle_increment": math.tau / len(BEAMS), "range_min": 0.1, "range_max": 10.0}
    return SimpleNamespace(**{**usual, "ranges": distances, **fields})


class Plan:
    def __init__(self, route, walls=(), odometry=True, scanner=True):
        self.follower = Follower(FollowerConfig())
        self.robot = Robot(Camera())
        self.walls = [(50, 50 + 1j), *walls]
        self.odometry = odometry
        self.scanner = scanner
        self.origin = Pose.planar(40.0, -7.0, 2.0)  # of the plan, in the odometry's frame
        self.target_id = 1
        self.state = None  # in place of what the camera would see
        self.now = -1.0
        self.log = []
        self._times, self._places = (np.array(part) for part in zip(*route, strict=True))
        self.run(1)
        self.follower.enable(self.now, True)

    @property
    def target(self):
        return complex(np.interp(self.now, self._times, self._places))

    def run(self, seconds, each=lambda: None):
        for _ in range(round(seconds / PERIOD)):
            self.now += PERIOD
            self._sense()
            command = self.follower.step(self.now)
            self.robot.drive(command, PERIOD)
            place = self.robot.place
            self.log.append(SimpleNamespace(place=place, gap=abs(self.target - place), command=command))
            if result := each():
                return result

    def _sense(self):
        now, place, yaw = self.now, self.robot.place, self.robot.camera.yaw
        if self.odometry:
            self.follower.see_odometry(now, now, self.origin @ Pose.planar(place.real, place.imag, yaw))
        if self.scanner and round(now / PERIOD) % 2:
            distances = ranges(place, BEAMS * cmath.rect(1, yaw), self.walls + square(self.target, 0.3))
            self.follower.see_obstacles(now, now, of_scan(scan_of(distances), Pose.planar()))
        gap, azimuth = cmath.polar((self.target - place) * cmath.rect(1, -yaw))
        seen = abs(azimuth) < 0.56 and ranges(place, np.array([(self.target - place) / gap]), self.walls[:5])[0] > gap
        state = self.state or (State.TRACKING if seen else State.LOST)
        fields = {"azimuth": azimuth, "range": gap, "range_error": 0.02} if state == State.TRACKING else {}
        self.follower.see(now, now, Location(self.target_id, state, **fields))


def test_it_takes_a_corner_on_the_targets_path_and_finds_it_again_through_a_reset_of_the_odometry():
    plan = Plan(ROUND_THE_CORNER, CORNER)
    plan.run(1.5)
    plan.origin = Pose.planar()
    assert plan.run(4, lambda: plan.follower.activity == Activity.SEARCHING)
    plan.run(8)
    path = np.concatenate([np.linspace(0, 5.9, 100), 5.9 + np.linspace(0, 6j, 100)])
    assert max(abs(path - moment.place).min() for moment in plan.log) < 0.35
    assert plan.follower.activity == Activity.FOLLOWING
    assert plan.log[-1].gap == pytest.approx(3, abs=0.4)


def test_it_keeps_off_a_target_that_stops_just_round_the_corner_unrecognised():
    plan = Plan([(0, 3), (2.9, 5.9), (4.7, 5.9 + 1.8j)], CORNER)
    assert plan.run(6, lambda: plan.follower.activity == Activity.SEARCHING)
    plan.state = State.LOST
    plan.run(9)
    assert min(moment.gap for moment in plan.log) > 1.5
    assert plan.follower.halted


@pytest.mark.parametrize(("missing", "words"), [("odometry", "no odometry"), ("scanner", "no laser scan or depth")])
def test_without_either_sensor_it_brakes_within_its_limit_drives_no_further_and_says_what_it_lacks(missing, words):
    plan = Plan(STRAIGHT_ON, **{missing: False})
    plan.run(3)
    plan.state = State.UNCERTAIN
    plan.run(3)
    speeds = [moment.command.forward for moment in plan.log[-61:]]
    assert speeds[0] > 0.8
    assert all(0 <= before - after <= 1.5 * PERIOD + 1e-9 for before, after in pairwise(speeds))
    assert not any(speeds[20:])
    assert words in plan.follower.lacks
    assert words in plan.follower.status.summary


def test_it_stops_short_of_a_crate_and_goes_on_and_stops_at_once_when_its_scan_does():
    plan = Plan(STRAIGHT_ON, 4 * [(50, 50 + 1j)])  # The camera sees over what comes after these.
    plan.run(1.5)
    plan.walls += square(3.5, 0.8)
    plan.run(4)
    assert plan.follower.activity == Activity.BLOCKED
    assert 0.2 < 3.1 - plan.robot.place.real - plan.follower.config.radius < 0.7
    del plan.walls[5:]
    plan.run(1.5)
    assert plan.log[-1].command.forward > 1
    plan.scanner = False
    plan.run(0.5)
    assert plan.log[-1].command == Command()
    assert "laser scan has stopped" in plan.follower.status.warning


def test_it_gives_way_to_the_target_but_not_into_a_wall_behind():
    plan = Plan([(0, 3), (2, 1)], [(-0.9 - 2j, -0.9 + 2j)])
    plan.run(5)
    assert -0.9 + plan.follower.config.radius < plan.robot.place.real < -0.2
    assert "behind" in plan.follower.status.summary


def test_a_scan_is_placed_by_its_lasers_pose_and_read_by_rep_117():
    upside_down = Pose(np.diag([1.0, -1.0, -1.0]), np.array([0.2, 0.0, 0.3]))
    scan = scan_of([2, math.nan, math.inf, 0, 0.05, -math.inf, 11], angle_min=math.pi / 2, angle_increment=math.pi / 10)
    assert of_scan(scan, upside_down).points == pytest.approx(np.array([[0.2, -2, 0.3], [0.1, 0, 0.3]]))
    for fields in ({"ranges": []}, {"angle_min": math.nan}, {"range_max": 0.0}):
        with pytest.raises(InputError):
            of_scan(scan_of([1.0], **fields), upside_down)


@pytest.mark.parametrize("reading", [math.nan, 0.0, -1.0, 0.001])
def test_a_scan_with_no_measurement_is_refused_but_an_open_field_is_not(reading):
    with pytest.raises(InputError, match="covered or broken"):
        of_scan(scan_of(240 * [reading]), Pose.planar())
    assert not len(of_scan(scan_of(240 * [math.inf]), Pose.planar()).points)


def test_a_range_under_the_scanners_minimum_is_an_obstacle():
    assert of_scan(scan_of([0.25], angle_min=0, range_min=0.45), Pose.planar()).points.tolist() == [[0.45, 0, 0]]


def test_a_scan_that_repeats_while_the_robot_drives_stops_it():
    plan = Plan(STRAIGHT_ON)
    plan.run(2)
    plan.scanner = False
    last = of_scan(scan_of(ranges(0, BEAMS, square(3.3, 0.3))), Pose.planar())
    plan.run(0.6, lambda: plan.follower.see_obstacles(plan.now, plan.now, last))
    plan.run(2, lambda: plan.follower.see_obstacles(plan.now, plan.now, last))
    assert all(moment.command == Command() for moment in plan.log[-40:])
    assert "repeats" in plan.follower.status.warning


def test_odometry_that_repeats_while_the_robot_drives_blind_counts_as_lacking():
    plan = Plan([(0, 3), (2.9, 5.9), (4.7, 5.9 + 1.8j)], CORNER)
    assert plan.run(6, lambda: plan.follower.activity == Activity.SEARCHING)
    plan.state = State.LOST
    plan.run(1)
    plan.odometry = False
    last = plan.follower.motion.pose(plan.now)
    plan.run(6, lambda: plan.follower.see_odometry(plan.now, plan.now, last))
    assert min(moment.gap for moment in plan.log) > 1.5
    assert "no odometry" in plan.follower.lacks


def test_a_scanner_that_looks_only_backwards_is_not_driven_on_by():
    plan = Plan(STRAIGHT_ON, scanner=False)
    rear = of_scan(scan_of(120 * [math.inf], angle_min=-math.pi / 2), Pose.planar(yaw=math.pi))
    plan.run(3, lambda: plan.follower.see_obstacles(plan.now, plan.now, rear))
    plan.state = State.LOST
    plan.run(1.5, lambda: plan.follower.see_obstacles(plan.now, plan.now, rear))
    assert plan.log[-1].command.forward == 0
    assert "looks ahead" in plan.follower.lacks


def test_a_lease_lasts_only_while_it_is_renewed_and_a_heartbeat_starts_nothing():
    plan = Plan(STRAIGHT_ON, scanner=False)
    plan.follower.enable(plan.now, True, leased=True)
    plan.run(2, lambda: plan.follower.permit.renew(plan.now))
    assert plan.log[-1].command.forward > 0.5
    plan.run(0.55)
    assert plan.log[-1].command == Command()
    plan.run(1, lambda: plan.follower.permit.renew(plan.now))
    assert not plan.follower.enabled
    assert "no longer heard" in plan.follower.status.summary


@pytest.mark.parametrize(
    ("terms", "change", "outcome"),
    [
        (Terms(arrive_after=1), {}, Outcome.ARRIVED),
        (Terms(duration=1, arrive_after=1), {}, Outcome.TIME_UP),
        (Terms(duration=1), {"state": State.LOST}, Outcome.TARGET_LOST),
        (Terms(), {"state": State.LOST}, Outcome.TARGET_LOST),
        (Terms(), {"target_id": 2}, Outcome.TARGET_CHANGED),
        (Terms(patience=1), {"scanner": False}, Outcome.NO_INPUT),
        (Terms(patience=1), {"walls": [*5 * [(50, 50 + 1j)], *square(1.5, 0.8)]}, Outcome.BLOCKED),
    ],
)
def test_an_errand_names_how_it_ended(terms, change, outcome):
    plan = Plan([(0, 3), (2, 5)])
    errand = Errand(terms, plan.now)
    plan.run(0.3)
    vars(plan).update(change)
    ending = plan.run(10, lambda: errand.ending(plan.now, plan.follower))
    assert ending.outcome == outcome
    assert ending.message


def test_the_scan_corrects_a_range_from_the_box_but_never_to_a_passer_bys():
    plan = Plan([(0, 3.3), (9, 3.3)], odometry=False)
    plan.follower.enable(plan.now, False)
    for step, aside in enumerate(np.linspace(-2, 2, 40)):
        time = plan.now + step / 10
        distances = ranges(0, BEAMS, square(3.3, 0.3) + square(2.1 + 1j * aside, 0.4))
        plan.follower.see_obstacles(time, time, of_scan(scan_of(distances), Pose.planar()))
        plan.follower.see(time, time, Location(1, State.TRACKING, range=3.0))
        assert plan.follower.pursuit.range == pytest.approx(3.2, abs=0.25)
    assert plan.follower.pursuit.range == pytest.approx(3.3, abs=0.1)


def test_while_it_looks_round_it_faces_a_candidate_for_a_while_and_does_not_drive_to_it():
    plan = Plan([(0, 3), (9, 3)], scanner=False)
    plan.run(1)
    plan.state = State.LOST
    plan.run(0.5)
    for _ in range(40):
        plan.now += PERIOD
        plan.follower.see(plan.now, plan.now, Location(1, State.UNCERTAIN, azimuth=0.4 - plan.robot.camera.yaw))
        plan.robot.drive(plan.follower.step(plan.now), PERIOD)
    assert plan.robot.camera.yaw == pytest.approx(0.4, abs=0.05)
    assert abs(plan.robot.place) < 0.01


def test_one_that_cannot_drive_on_keeps_watching_where_the_target_went_behind_something():
    plan = Plan([(0, 3), (1.5, 3 + 1.5j), (5, 3 + 1.5j), (6.5, 3)], [(2.4 + 0.8j, 2.4 + 2j)], odometry=False)
    assert plan.run(3, lambda: plan.follower.activity == Activity.SEARCHING)
    assert plan.run(5, lambda: plan.follower.activity == Activity.FOLLOWING)


def test_it_does_not_drive_past_a_target_that_has_stepped_behind_a_screen_beside_its_path():
    plan = Plan([(0, 3), (2, 5), (3.2, 5.4 + 1.2j)], [(4.9 + 0.25j, 4.9 + 1.8j)])
    plan.run(7)
    assert plan.follower.activity == Activity.SEARCHING
    assert min(moment.gap for moment in plan.log) > 1.5


@pytest.mark.parametrize("live", [False, True])
def test_a_distance_inside_the_robots_own_body_is_widened_and_it_says_so(live):
    plan = Plan([(0, 3), (9, 3)], scanner=False)
    near = FollowerConfig(distance=0.3, radius=0.5)
    if live:
        plan.follower.config = near
    else:
        plan.follower = Follower(near)
        plan.follower.enable(plan.now, True)
    plan.run(7)
    assert 0.85 < min(moment.gap for moment in plan.log) < 1.1
    assert "follower.radius, so it holds 1 m" in plan.follower.status.warning
    plan.follower.config = FollowerConfig(distance=1.0, radius=0.5)
    plan.run(0.1)
    assert not plan.follower.status.warning


def test_it_does_not_drive_at_a_target_that_is_lost_as_it_comes_past_with_too_long_a_range():
    plan = Plan([(0, 3), (2, 5), (3, 5), (6, 2.6 + 0.3j), (9, 0.5 + 1j)])
    see = plan.follower.see

    def see_no_nearer(now, taken, location):
        see(now, taken, location._replace(range=location.range and max(location.range, 2.3)))

    plan.follower.see = see_no_nearer
    plan.follower.pursuit._find_legs = lambda *_: None
    assert plan.run(8, lambda: plan.log[-1].gap < 1.3)
    plan.state = State.UNCERTAIN
    plan.run(3)
    assert max(moment.command.forward for moment in plan.log[-60:]) <= 0


def test_it_stops_staring_at_a_place_that_stays_screened_and_looks_where_the_target_went():
    plan = Plan([(0, 3), (2, 5), (3, 5.6 + 0.8j), (5, 5.6 + 2.8j)], scanner=False)

    def scan_ahead():
        walls = [(5.1 + 0.3j, 5.1 + 3j)] if plan.now > 2.9 else plan.walls
        distances = ranges(plan.robot.place, BEAMS[98:143] * cmath.rect(1, plan.robot.camera.yaw), walls)
        scan = scan_of(distances, angle_min=cmath.phase(BEAMS[98]))
        plan.follower.see_obstacles(plan.now, plan.now, of_scan(scan, Pose.planar()))

    plan.run(3.2, scan_ahead)
    plan.state = State.LOST
    plan.run(6.5, scan_ahead)
    assert "looking where it went" in plan.follower.status.summary
    assert min(moment.gap for moment in plan.log) > 1.5
