"""The gimbal and the drone's pilot, in a closed loop through the real localizer, on boxes made by geometry."""

import cmath
import copy
import functools
import itertools
import math
from collections import deque
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ptav_ros.box import Box
from ptav_ros.following.air import pilot_for
from ptav_ros.following.follower import PERIOD, Follower
from ptav_ros.following.geometry import Pose
from ptav_ros.following.gimbal import Gimbal
from ptav_ros.following.gimbal_angles import AngleHistory, Angles, StallWatch
from ptav_ros.following.localizer import Localizer
from ptav_ros.following.messages import Activity, Command, Sighting
from ptav_ros.following.obstacles import SCAN, Obstacles, View
from ptav_ros.loop.messages import State
from ptav_ros.settings import make_config
from ptav_ros.simulation import robot, sensors
from ptav_ros.simulation.world import Camera

CAR = (4.5, 1.8, 1.5)
PERSON = (0.4, 0.5, 1.75)
BEHIND_A_CAR = {
    "follower.distance": 30,
    "follower.max_speed": 18,
    "follower.max_acceleration": 4,
    "follower.max_reverse": 3,
    "localizer.target_height": 1.5,
}
CORNERS = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0, 1))))
DELAY = 0.2  # of the video


class Moment(NamedTuple):
    time: float
    offset: float  # radians from the optical axis to the target
    gap: float  # over the ground
    distance: float
    course: complex
    command: Command
    rates: Angles | None
    says: str


class Flight:
    """Set the attributes between calls of `run` to move the target and to break things."""

    def __init__(self, settings=None, size=CAR, start=30.0, height=15.0, follow=True, odometry=True):
        fixed = {"gimbal": True, "follower.profile": "drone", "localizer.range": "ground"}
        config = make_config(fixed | (settings or {}))
        self.size = size
        self.place = complex(start)
        self.ground = 0.0
        self.heading = 0.0
        self.speed = 0.0
        self.faults = set() if odometry else {"no odometry"}
        self.wall = None
        self.time = 0.0
        self.moments = []
        self.drone = robot.Robot(Camera(z=height, width=640, height=360), grip=7.0, flies=True)
        self.motors = robot.Gimbal(math.atan2(height - size[2] / 2, start))
        self.localizer = Localizer(config)
        self.localizer.calibrate(sensors.calibration(self.drone.camera), self.drone.camera.bounds)
        self.follower = Follower(config.follower, pilot=pilot_for(config))
        self.follower.enable(0.0, follow)
        self.gimbal = Gimbal(config.pan_tilt)
        self._angles = AngleHistory()
        self._stall = StallWatch()
        self._reading = None
        self._frames = deque()
        self._box = None
        self._verified = 0.0
        self._rng = np.random.default_rng(0)

    def run(self, seconds, acceleration=0.0, turn=0.0, climb=0.0):
        for _ in range(round(seconds / PERIOD)):
            self.speed = max(self.speed + acceleration * PERIOD, 0.0)
            self.heading += turn * PERIOD
            self.place += cmath.rect(self.speed * PERIOD, self.heading)
            self.ground += climb * PERIOD
            self._step()
        return self.moments[-round(seconds / PERIOD) :]

    def _step(self):
        self.time += PERIOD
        body = self.drone.pose(self.drone.camera.z)
        angles = Angles(*self.motors.angles)
        target = Pose.planar(self.place.real, self.place.imag, self.heading, self.ground)
        points = (body @ angles.mount()).inverse().apply(target.apply(CORNERS * self.size))
        self._sense(body, angles)
        self._frames.append(self._expose(points))
        if len(self._frames) > DELAY / PERIOD:
            self._track(self._frames.popleft(), body)
        command = self.follower.step(self.time)
        rates = self.gimbal.step(self.time)
        self._stall.rates = rates or Angles()
        self.drone.drive(command, PERIOD)
        self.motors.turn(rates or Angles(), PERIOD)
        middle = points.mean(axis=0)
        distance = np.linalg.norm(middle)
        gap = abs(self.place - self.drone.place)
        says = f"{self.follower.status.words}; {self.gimbal.status.words}"
        self.moments.append(
            Moment(self.time, math.acos(middle[2] / distance), gap, distance, self.drone.course, command, rates, says)
        )

    def _sense(self, body, angles):
        angles = self._reading = self._reading if "frozen angles" in self.faults else angles
        if "no angles" not in self.faults:
            self._stall.see(self.time, angles)
            self._angles.add(self.time, angles)
            self.gimbal.see_angles(self.time, angles)
        if "no odometry" not in self.faults:
            self.follower.see_odometry(self.time, self.time, body)
            self.gimbal.see_odometry(self.time, body)
        if self.wall:
            points = body.inverse().apply(np.linspace((self.wall, -5, 15), (self.wall, 5, 15), 50))
            self.follower.see_obstacles(self.time, self.time, Obstacles(SCAN, points, View(np.zeros(3), 0.0, math.pi)))

    def _expose(self, points):
        camera = self.drone.camera
        pixels = camera.focal * points[:, :2] / points[:, 2:] + (camera.width / 2, camera.height / 2)
        edges = np.array([pixels.min(axis=0), pixels.max(axis=0)])
        edges += self._rng.normal(0, 0.015, (2, 2)) * (edges[1] - edges[0])
        frozen = "frozen" in self.faults
        self._box = self._box if frozen else Box.between(*edges.ravel()).clipped(camera.bounds)
        self._verified = self._verified if "no verifier" in self.faults else self.time
        hidden = "hidden" in self.faults or not self._box.area
        state = State.UNCERTAIN if hidden or self.time - self._verified > 1 else State.TRACKING
        scale = 1 / np.linalg.norm(points.mean(axis=0))
        sighting = Sighting(self.time, 1, state, self._box, frozen, scale, self._verified, 0.3 if hidden else 0.75)
        return sighting, self.drone.pose(camera.z)

    def _track(self, frame, body_now):
        sighting, body = frame
        if "no video" in self.faults:
            return
        if "stamped on arrival" in self.faults:
            sighting = sighting._replace(time=self.time)
            body = body_now
        angles = self._angles.at(sighting.time)
        mount = angles.mount() if angles and not self._stall.stalled else None
        camera = body @ mount if mount and "no odometry" not in self.faults else None
        location = self.localizer.locate(sighting, camera, mount).location
        taken = None if "no stamps" in self.faults else sighting.time
        self.follower.see(self.time, taken, location)
        self.gimbal.see(taken, location)


@functools.cache
def _at_speed(height):
    flight = Flight(BEHIND_A_CAR, height=height)
    flight.run(1)
    flight.run(4, acceleration=3)
    flight.run(6)
    assert abs(flight.drone.course) > 11
    flight.moments.clear()
    return flight


def at_speed(height=15.0):
    return copy.deepcopy(_at_speed(height))


def hardest(moments):
    return abs(np.diff([moment.course for moment in moments])).max() / PERIOD


@pytest.mark.parametrize("stamps", ["stamped when taken", "stamped on arrival"])
def test_the_gimbal_alone_settles_on_late_video_and_keeps_up_with_a_passing_car(stamps):
    flight = Flight(follow=False, odometry=False)
    flight.faults.add(stamps)
    flight.motors.angles += (0.4, 0.15)
    settling = flight.run(8)
    assert max(moment.offset for moment in settling if moment.time > 2.5) < 0.05
    assert max(moment.offset for moment in settling if moment.time > 6) < 0.01
    flight.heading = math.pi / 2
    assert max(moment.offset for moment in [*flight.run(4, acceleration=3), *flight.run(3)]) < 0.11
    assert not any(any(moment.command) for moment in flight.moments)


def test_the_gimbal_takes_out_the_turn_of_a_drone_that_someone_else_flies():
    flight = Flight(follow=False)
    flight.run(1)
    for _ in range(40):
        flight.drone.camera = flight.drone.camera._replace(yaw=flight.drone.camera.yaw + 1.0 * PERIOD)
        flight.run(PERIOD)
    assert max(moment.offset for moment in flight.moments) < 0.15
    assert flight.moments[-1].offset < 0.02


@pytest.mark.parametrize("stamps", ["stamped when taken", "stamped on arrival"])
def test_a_drone_follows_a_car_round_a_bend_and_points_at_it_under_a_bridge(stamps):
    flight = Flight(BEHIND_A_CAR)
    flight.faults.add(stamps)
    flight.run(1)
    flight.run(6, acceleration=2)
    flight.run(4)
    bend = flight.run(6, turn=0.26)
    assert all(24 < moment.gap < 36 and "holding back" not in moment.says for moment in bend)
    flight.run(2)
    flight.faults.add("hidden")
    assert abs(flight.run(2.5)[-1].course) < 5
    flight.faults.remove("hidden")
    assert flight.run(12)[-1].gap == pytest.approx(30, rel=0.2)
    assert max(moment.offset for moment in flight.moments) < 0.11
    assert hardest(flight.moments) < 4.1


def test_a_drone_that_may_not_yaw_follows_sideways():
    flight = Flight(BEHIND_A_CAR | {"follower.max_yaw_rate": 0}, start=30)
    flight.heading = math.pi / 2
    flight.run(3, acceleration=3)
    last = flight.run(14)[-1]
    assert last.command.left == pytest.approx(9, abs=1) and abs(last.command.forward) < 1.5
    assert last.gap == pytest.approx(30, rel=0.2) and last.offset < 0.03


@pytest.mark.parametrize("height", [8.0, 15.0])
def test_a_car_that_stops_dead_is_not_reached(height):
    flight = at_speed(height)
    flight.speed = 0.0
    moments = flight.run(6)
    assert min(moment.distance for moment in moments) > 15
    assert max(moment.offset for moment in moments) < 0.28, "it stays in the image"


@pytest.mark.parametrize("source", ["none", "height", "ground"])
def test_a_walker_who_stops_is_overshot_by_little_and_a_hovering_drone_stays_put(source):
    flight = Flight({"localizer.range": source}, PERSON, start=3.0, height=1.2, odometry=source != "none")
    assert flight.run(3)[-1].gap == pytest.approx(3, abs=0.15)
    flight.speed = 1.0
    assert flight.run(7)[-1].gap < 4
    flight.speed = 0.0
    assert min(moment.gap for moment in flight.run(4)) > 2.4


def test_ground_that_rises_does_not_lure_the_drone_in():
    flight = at_speed()
    moments = [*flight.run(7, acceleration=-1, climb=1.5), *flight.run(5)]
    assert min(moment.distance for moment in moments) > 15
    assert "ground may have risen" in moments[-1].says


@pytest.mark.parametrize(
    ("fault", "within", "says", "gimbal_stands"),
    [
        ("no angles", 0.5, "angles are missing", True),
        ("no video", 0.5, "no fresh box", True),
        ("no stamps", 0.5, "no stamps", True),
        ("frozen", DELAY + 0.5, "frozen", False),
        ("no odometry", 0.6, "odometry has stopped", False),
        ("no verifier", DELAY + 1.5, "verifier", False),
    ],
)
def test_stale_input_stops_the_drone_and_never_runs_the_gimbal_away(fault, within, says, gimbal_stands):
    flight = at_speed()
    flight.motors.angles += (0.1, 0.0)
    flight.faults.add(fault)
    flight.run(within)
    moments = flight.run(2)
    assert not any(any(moment.command) for moment in moments)
    assert says in moments[-1].says
    assert all(moment.rates is None for moment in moments) == gimbal_stands
    assert abs(flight.motors.angles[0]) < 0.3


def test_the_gimbal_gives_up_on_a_hidden_target_and_can_be_switched_off():
    flight = Flight({"pan_tilt.coast": 1}, follow=False)
    flight.run(1)
    flight.gimbal.enabled = False
    assert flight.run(PERIOD)[-1].rates is None
    flight.gimbal.enabled = True
    flight.faults.add("hidden")
    assert flight.run(0.9)[-1].rates is not None
    assert flight.run(0.5)[-1].rates is None


def test_a_drone_stops_short_of_what_its_scanner_shows():
    flight = at_speed()
    flight.wall = flight.drone.place.real + 32
    flight.run(8, acceleration=-2)
    assert 0.35 < flight.wall - flight.drone.place.real < 3
    assert flight.follower.activity == Activity.BLOCKED


@given(st.floats(-3, 3), st.floats(-1, 1.4), st.floats(-3, 3), st.floats(-0.5, 0.5), st.floats(-0.5, 0.5))
def test_levelled_angles_point_where_the_joints_of_a_leaning_vehicle_do(pan, tilt, yaw, pitch, roll):
    body = Pose(Rotation.from_euler("ZYX", [yaw, pitch, roll]).as_matrix(), np.zeros(3))
    joints = Angles(pan, tilt)
    level = Pose.planar(yaw=yaw) @ joints.levelled(body).mount()
    assert level.rotation[:, 2] == pytest.approx((body @ joints.mount()).rotation[:, 2], abs=1e-6)


def test_angles_are_interpolated_the_short_way_round_and_go_stale():
    history = AngleHistory()
    assert history.at(0.0) is None
    history.add(1.0, Angles(3.1, 0.2))
    history.add(1.1, Angles(-3.1, 0.4))
    history.add(1.2, Angles(math.nan, 0.4))
    assert history.at(1.05) == pytest.approx((math.pi, 0.3))
    assert history.at(1.4) is None


def test_a_gimbal_drivers_own_section_of_a_parameter_file_is_left_to_it(tmp_path):
    path = tmp_path / "drone.yaml"
    path.write_text(
        "gimbal: {ros__parameters: {device: /dev/ttyUSB0}}\nmavlink: {ros__parameters: {mav.system: 7}}\n",
    )
    config = make_config(params_file=path)
    assert (config.device, config.mav.system) == ("auto", 7)


def test_angles_that_freeze_under_new_stamps_stop_the_drone_and_the_gimbal_aims_by_the_image_until_they_are_back():
    flight = Flight(BEHIND_A_CAR)
    flight.run(2)
    flight.faults.add("frozen angles")
    flight.heading = math.pi / 2
    flight.speed = 4.0
    frozen = flight.run(5)
    assert max(moment.offset for moment in frozen) < 0.3
    assert not any(any(moment.command) for moment in frozen[30:])
    assert all("or stuck" in moment.says and "have frozen" in moment.says for moment in frozen[30:])
    flight.faults.clear()
    assert flight.run(4)[-1].says == "following; aiming"


def test_coarse_angles_and_a_gimbal_that_starts_late_from_rest_are_not_taken_for_stuck():
    watch = StallWatch()
    for time in np.arange(0, 12, PERIOD):
        watch.rates = Angles(pan=1.5 if time > 10 else 0.01)
        pan = 0.01 * time + 1.5 * max(time - 10.3, 0)
        watch.see(time, Angles(math.radians(round(math.degrees(pan)))))
        assert not watch.stalled
