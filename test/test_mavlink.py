"""The MAVLink core, over real ports on loopback, in stream time."""

import contextlib
import math
import os
import socket

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mav_helpers import Peer, free_port
from pymavlink.dialects.v20 import common as mav
from scipy.spatial.transform import Rotation

from ptav_ros.box import Box
from ptav_ros.config.mavlink import MavConfig
from ptav_ros.errors import InputError
from ptav_ros.following.gimbal_angles import Angles
from ptav_ros.following.messages import Command
from ptav_ros.loop.messages import State
from ptav_ros.mavlink.camera import PATIENCE, TrackingCamera
from ptav_ros.mavlink.gimbal import ManagedGimbal
from ptav_ros.mavlink.link import Link
from ptav_ros.mavlink.vehicle import BootClock, Vehicle
from ptav_ros.mavlink.velocity import Setpoints
from ptav_ros.settings import make_config

IMAGE = Box(0, 0, 640, 480)
STATUS = "CAMERA_TRACKING_IMAGE_STATUS"
SETPOINT = "SET_POSITION_TARGET_LOCAL_NED"
RATES = "GIMBAL_MANAGER_SET_ATTITUDE"


class Rig:
    """All the parts on one link. It also stands for the tracker's services, and notes what they are asked."""

    def __init__(self):
        self.now = 0.0
        self.peer = Peer()
        self.link = Link(self.peer.url, MavConfig())
        self.camera = TrackingCamera(self.link, self, True, 0.0)
        self.vehicle = Vehicle(self.link)
        self.setpoints = Setpoints(self.link, self.vehicle, 0.0)
        self.gimbal = ManagedGimbal(self.link, self.vehicle)
        self.asked = []
        self.done = None
        self.motion = None
        self.angles = None
        self.run()
        self.peer.listen()

    def pick(self, x, y, done):
        self.asked.append((x, y))
        self.done = done

    def set(self, box, done):
        self.asked.append(box)
        self.done = done

    def clear(self, done):
        self.asked.append(None)
        self.done = done

    def run(self, seconds=0.02, each=lambda: None):
        for _ in range(round(seconds / 0.02)):
            self.now += 0.02
            each()
            for message in self.link.receive(self.now):
                self.camera.handle(self.now, message)
                self.setpoints.handle(message)
                self.motion = self.vehicle.handle(self.now, message) or self.motion
                self.angles = self.gimbal.handle(self.now, message) or self.angles
            for part in (self.camera, self.vehicle, self.setpoints, self.gimbal):
                part.step(self.now)
            self.peer.listen()

    def results(self, command, *parameters, **options):
        self.peer.forget()
        self.camera.see(self.now, State.IDLE, None, IMAGE)
        self.peer.command(command, *parameters, **options)
        self.run()
        return self.acknowledged()

    def acknowledged(self):
        return [ack.result for ack in self.peer.heard("COMMAND_ACK")]

    def close(self):
        self.link.close()
        self.peer.socket.close()


@pytest.fixture
def rig():
    with contextlib.closing(Rig()) as made:
        yield made


def test_a_rectangle_is_answered_when_the_tracker_has_answered_and_a_retry_sets_nothing(rig):
    corners = (0.75, 0.5, 0.25, 0.25)  # dragged up and to the left
    assert rig.results(mav.MAV_CMD_CAMERA_TRACK_RECTANGLE, *corners) == []
    rig.run(1.0)
    assert set(rig.acknowledged()) == {mav.MAV_RESULT_IN_PROGRESS}
    rig.done("")
    assert rig.acknowledged()[-1] == mav.MAV_RESULT_ACCEPTED
    assert rig.results(mav.MAV_CMD_CAMERA_TRACK_RECTANGLE, *corners, confirmation=1) == [mav.MAV_RESULT_ACCEPTED]
    assert rig.asked == [Box(160, 120, 320, 120)]


def test_a_refusal_reaches_the_station_whole_and_a_silent_tracker_is_given_up_on(rig):
    rig.results(mav.MAV_CMD_CAMERA_TRACK_POINT, 0.5, 0.25)
    assert rig.asked == [(320, 120)]
    reason = "there is nothing but background under that point, " * 2
    rig.done(reason)
    assert rig.acknowledged() == [mav.MAV_RESULT_FAILED]
    assert "".join(chunk.text for chunk in rig.peer.heard("STATUSTEXT")) == f"Tracking: {reason}"
    rig.results(mav.MAV_CMD_CAMERA_TRACK_POINT, 0.5, 0.5)
    rig.run(PATIENCE + 1)
    assert rig.acknowledged()[-1] == mav.MAV_RESULT_FAILED


def test_a_stop_cancels_a_point_that_is_waiting(rig):
    rig.results(mav.MAV_CMD_CAMERA_TRACK_POINT, 0.5, 0.5)
    point_done = rig.done
    assert rig.results(mav.MAV_CMD_CAMERA_STOP_TRACKING) == [mav.MAV_RESULT_FAILED]
    point_done("a later choice came first")
    rig.done("")
    assert rig.acknowledged() == [mav.MAV_RESULT_FAILED, mav.MAV_RESULT_ACCEPTED]


def test_a_stop_is_repeated_until_the_tracker_answers(rig):
    rig.results(mav.MAV_CMD_CAMERA_STOP_TRACKING)
    rig.run(0.5)
    rig.done("")
    rig.run(1.0)
    assert rig.asked == [None, None] and rig.acknowledged()[-1] == mav.MAV_RESULT_ACCEPTED


@pytest.mark.parametrize("x", [math.nan, math.inf, -0.1, 320])
def test_a_place_outside_the_image_is_denied(rig, x):
    assert rig.results(mav.MAV_CMD_CAMERA_TRACK_POINT, x, 0.5) == [mav.MAV_RESULT_DENIED]
    assert rig.results(mav.MAV_CMD_CAMERA_TRACK_RECTANGLE, 0.1, 0.1, x, 0.5) == [mav.MAV_RESULT_DENIED]
    assert rig.asked == []


def test_it_answers_only_what_is_its_own(rig):
    arm = mav.MAV_CMD_COMPONENT_ARM_DISARM
    assert rig.results(arm, 1, component=0) == rig.results(arm, 1, component=1) == []
    assert rig.results(arm, 1) == [mav.MAV_RESULT_UNSUPPORTED]
    assert rig.results(mav.MAV_CMD_CAMERA_STOP_TRACKING, system=2) == rig.asked == []


def test_the_status_is_streamed_on_request_and_has_a_box_only_while_it_is_tracking(rig):
    def status(state):
        rig.run(0.3, lambda: rig.camera.see(rig.now, state, Box(64, 48, 64, 96), IMAGE))
        return rig.peer.heard(STATUS)[-1]

    rig.run(1.0)
    assert not rig.peer.heard(STATUS)
    rig.results(mav.MAV_CMD_SET_MESSAGE_INTERVAL, 275, 200_000)
    rig.run(2.0)
    assert len(rig.peer.heard(STATUS)) == pytest.approx(11, abs=1)
    assert status(State.IDLE).tracking_status == mav.CAMERA_TRACKING_STATUS_FLAGS_IDLE
    guess = status(State.UNCERTAIN)
    assert guess.tracking_status == mav.CAMERA_TRACKING_STATUS_FLAGS_ERROR and math.isnan(guess.rec_top_x)
    held = status(State.TRACKING)
    assert held.tracking_status == mav.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE
    assert [held.rec_top_x, held.rec_top_y, held.rec_bottom_x, held.rec_bottom_y] == pytest.approx([0.1, 0.1, 0.2, 0.3])
    rig.run(1.3)  # The tracker has died.
    assert rig.peer.heard(STATUS)[-1].tracking_status == mav.CAMERA_TRACKING_STATUS_FLAGS_ERROR
    rig.results(mav.MAV_CMD_SET_MESSAGE_INTERVAL, 275, -1)
    rig.run(1.0)
    assert not rig.peer.heard(STATUS)


def fly(rig, command, seconds=0.3):
    rig.run(seconds, lambda: rig.setpoints.put(rig.now, command))
    last = rig.peer.heard(SETPOINT)[-1]
    return [last.vx, last.vy, last.vz, last.yaw_rate]


def test_setpoints_are_forward_right_and_down_then_zero_and_then_stop(rig):
    rig.peer.beat()
    rig.peer.report_timeout()
    rig.run(0.5)
    assert not rig.peer.heard(SETPOINT)
    assert fly(rig, Command(forward=4, yaw=0.5, climb=1, left=2)) == [4, -2, -1, -0.5]
    last = rig.peer.heard(SETPOINT)[-1]
    assert (last.target_system, last.target_component, last.coordinate_frame, last.type_mask) == (1, 1, 8, 0x5C7)
    rig.run(0.3)
    rig.peer.forget()
    rig.run(1.2)
    assert {(m.vx, m.vy, m.vz, m.yaw_rate) for m in rig.peer.heard(SETPOINT)} == {(0, 0, 0, 0)}
    rig.peer.forget()
    rig.run(0.5)
    assert not rig.peer.heard(SETPOINT)
    assert fly(rig, Command(forward=math.nan, left=1)) == [0, 0, 0, 0]
    assert fly(rig, Command(forward=1), seconds=1.0) == [0, 0, 0, 0], "the autopilot has fallen silent"


@pytest.mark.parametrize(
    ("firmware", "name"), [(mav.MAV_AUTOPILOT_ARDUPILOTMEGA, "GUID_TIMEOUT"), (mav.MAV_AUTOPILOT_PX4, "COM_OF_LOSS_T")]
)
def test_an_autopilot_that_would_fly_on_after_a_dead_link_gets_only_zeros(rig, firmware, name):
    rig.peer.beat(firmware)
    rig.run()
    assert rig.peer.heard("PARAM_REQUEST_READ")[0].param_id == name
    rig.peer.report_version()
    assert fly(rig, Command(forward=1)) == [0, 0, 0, 0]
    assert f"has not reported its {name}" in rig.setpoints.problem(rig.now)
    rig.peer.report_timeout(name, 3.0)
    assert fly(rig, Command(forward=1)) == [0, 0, 0, 0]
    assert name in rig.setpoints.problem(rig.now)
    rig.peer.report_timeout(name, 0.5)
    assert fly(rig, Command(forward=1)) == [1, 0, 0, 0]
    assert not rig.setpoints.problem(rig.now)


def test_an_autopilot_whose_timeout_cannot_be_asked_for_gets_only_zeros(rig):
    rig.peer.beat(mav.MAV_AUTOPILOT_GENERIC)
    assert fly(rig, Command(forward=1)) == [0, 0, 0, 0]
    assert "only ArduCopter and PX4" in rig.setpoints.problem(rig.now)


@pytest.mark.parametrize(("version", "speed"), [(None, 0), (0x010C03FF, 0), (0x010E00FF, 1)])
def test_a_px4_that_would_tilt_the_velocity_with_its_body_gets_only_zeros(rig, version, speed):
    rig.peer.beat(mav.MAV_AUTOPILOT_PX4)
    rig.peer.report_timeout("COM_OF_LOSS_T")
    if version:
        rig.peer.report_version(version)
    assert fly(rig, Command(forward=1)) == [speed, 0, 0, 0]
    assert bool(rig.peer.heard("STATUSTEXT")) == (not speed)


def test_it_takes_the_gimbal_turns_it_and_gives_it_back(rig):
    def claims():
        commands = rig.peer.heard("COMMAND_LONG")
        return [(m.param1, m.param2) for m in commands if m.command == mav.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE]

    def turn():
        rig.gimbal.put(rig.now, Angles(pan=0.5, tilt=0.25))

    rig.peer.beat()
    rig.run(1.5, turn)
    rig.peer.autopilot.command_ack_send(mav.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, mav.MAV_RESULT_ACCEPTED, 0, 0, 1, 100)
    rig.run(2.0, turn)
    assert claims() == [(1, 100)] * 2
    rates = rig.peer.heard(RATES)[-1]
    assert [rates.angular_velocity_x, rates.angular_velocity_y, rates.angular_velocity_z] == [0, -0.25, -0.5]
    assert np.isnan(rates.q).all() and not rates.flags & mav.GIMBAL_MANAGER_FLAGS_YAW_LOCK
    rig.run(1.5)
    rates = rig.peer.heard(RATES)[-1]
    assert (rates.angular_velocity_y, rates.angular_velocity_z, claims()[2:]) == (0, 0, [(-3, -3)])
    sent = {message.command for message in rig.peer.heard("COMMAND_LONG")}
    assert sent == {
        mav.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE,
        mav.MAV_CMD_SET_MESSAGE_INTERVAL,
        mav.MAV_CMD_REQUEST_MESSAGE,
    }


@given(
    st.floats(-3, 3), st.floats(-0.5, 0.5), st.floats(-0.5, 0.5), st.floats(-3, 3), st.floats(-1.57, 0.5), st.booleans()
)
def test_the_vehicle_and_its_camera_point_the_same_way_in_both_conventions(heading, pitch, roll, yaw, look, from_north):
    ned_to_enu = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
    with contextlib.closing(Rig()) as rig:
        autopilot = rig.peer.autopilot
        autopilot.attitude_send(1000, roll, pitch, heading, 0, 0, 0)
        autopilot.local_position_ned_send(1000, 10, 20, -30, 1, 2, -3)
        x, y, z, w = Rotation.from_euler("ZY", [yaw + heading if from_north else yaw, look]).as_quat()
        flags = mav.GIMBAL_DEVICE_FLAGS_YAW_LOCK | (0 if from_north else mav.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME)
        autopilot.gimbal_device_attitude_status_send(0, 0, 1000, flags, [w, x, y, z], 0, 0, 0, 0)
        rig.run()
    body = rig.motion.pose
    forward_right_down = ned_to_enu @ Rotation.from_euler("ZYX", [heading, pitch, roll]).as_matrix()
    assert body.rotation == pytest.approx(forward_right_down * [1, -1, -1], abs=1e-5)
    assert body.position == pytest.approx([20, 10, 30])
    assert body.rotation @ rig.motion.velocity == pytest.approx([2, 1, 3])
    assert rig.angles[1] == pytest.approx((-yaw, -look), abs=1e-5)


def test_telemetry_that_was_held_up_keeps_its_age_and_a_reboot_starts_the_clock_again():
    clock = BootClock()
    assert clock.time_of(50_000, now=10.0) == pytest.approx(10.0)
    assert clock.time_of(50_100, now=11.1) == pytest.approx(10.1, abs=0.01)
    assert clock.time_of(2_000, now=20.0) == pytest.approx(20.0)


def heartbeat():
    return mav.MAVLink_heartbeat_message(mav.MAV_TYPE_GCS, 8, 0, 0, 0, 3).pack(mav.MAVLink(None, 255, 190))


def test_udpout_hears_only_its_peer_and_shrugs_off_noise(rig):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        other.sendto(heartbeat(), rig.peer.address)
    assert rig.link.receive(rig.now) == []
    rig.peer.write(np.random.default_rng(0).bytes(3000))
    rig.peer.write(heartbeat() * 30)
    assert {message.get_type() for message in rig.link.receive(rig.now)} == {"HEARTBEAT"}


def test_udpin_binds_only_its_address_and_waits_for_one_that_is_taken():
    port = free_port()
    link = Link(f"udpin://127.0.0.1:{port}", MavConfig())
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as squatter:
        squatter.bind(("127.0.0.1", port))
        assert link.receive(0.0) == [] and "in use" in link.fault
    with contextlib.closing(link), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as station:
        link.receive(1.0)
        station.bind(("127.0.0.2", port))  # This would fail if the link had taken every interface.
        station.sendto(heartbeat(), ("127.0.0.1", port))
        assert len(link.receive(1.0)) == 1 and not link.fault
        link.tell("hello")
        assert b"hello" in station.recv(300)


def receive_one(link):
    return next(messages for _ in range(100_000) if (messages := link.receive(5.0)))


def test_a_serial_line_and_a_tcp_connection_carry_messages_and_say_when_they_break():
    ours, theirs = os.openpty()
    line = Link(f"serial:{os.ttyname(theirs)}:921600", MavConfig())
    line.receive(0.0)
    os.write(ours, heartbeat())
    assert len(receive_one(line)) == 1
    line.tell("hello")
    assert b"hello" in os.read(ours, 300)
    os.close(ours)
    os.close(theirs)
    with socket.create_server(("127.0.0.1", 0)) as server:
        tcp = Link(f"tcp:127.0.0.1:{server.getsockname()[1]}", MavConfig())
        tcp.receive(0.0)
        with server.accept()[0] as connection:
            connection.sendall(heartbeat())
            assert len(receive_one(tcp)) == 1
    for link in (line, tcp):
        assert link.receive(5.0) == [] and "is not open" in link.fault


@pytest.mark.parametrize("url", ["udp:127.0.0.1:14550", "udpin::14550", "14550", "serial:/dev/ttyS0", "true"])
def test_a_url_must_say_where_and_which_way(url):
    with pytest.raises(InputError, match="udpin:HOST:PORT"):
        make_config({"mavlink": url})
