"""The gimbal and MAVLink nodes, between MAVSDK's own client and a scripted autopilot, all on loopback."""

import contextlib
import itertools
import json
import math
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from footage import person_at
from mav_helpers import Peer, free_port
from pymavlink.dialects.v20 import common as mav

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from geometry_msgs.msg import TransformStamped, TwistStamped
from ptav_ros.msg import TargetBox
from ros_helpers import collect, status
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from ptav_ros.errors import InputError
from ptav_ros.ros.conversions import box_of
from ptav_ros.simulation.closed_loop import camera_info
from ptav_ros.simulation.driver import FRAME_ID, private_nodes
from ptav_ros.simulation.world import Camera

SHOT = person_at(1.0)  # 5 m ahead and 1 m to the left
LIVE = [SHOT.image, SHOT.image ^ 1]
CAMERA = 100
SETPOINT = "SET_POSITION_TARGET_LOCAL_NED"
RATES = "GIMBAL_MANAGER_SET_ATTITUDE"


class Drone:
    """It hovers with its gimbal turned 0.5 rad to the right, and obeys nothing."""

    def __init__(self, driver, peer):
        self.driver = driver
        self.peer = peer
        self.reports_angles = True
        self.noise = itertools.cycle([0.0, 1e-4, 2e-4])  # radians in the angles, by which they are known to be live
        self.drift = itertools.cycle([0.0, 0.001, 0.002])  # the same, in metres, in its place
        self._pictures = itertools.cycle(LIVE)
        self._infos = driver.node.create_publisher(CameraInfo, "camera_info", 1)
        self._booted = time.monotonic() - 1

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline, self.driver.diagnostics
            self._infos.publish(camera_info(Camera(width=320, height=240)))
            self.driver.show(next(self._pictures))
            self.peer.listen()
            if self.peer.address:
                self._report()
            self.driver.wait(0.04)
        return result

    def _report(self):
        autopilot = self.peer.autopilot
        milliseconds = int((time.monotonic() - self._booted) * 1000)
        self.peer.beat()
        self.peer.report_timeout()
        autopilot.attitude_send(milliseconds, 0.0, -0.3, 1.0, 0, 0, 0)
        autopilot.local_position_ned_send(milliseconds, 10 + next(self.drift), 20, -1.2, 0, 0, 0)
        if self.reports_angles:
            half = (0.5 + next(self.noise)) / 2
            turn = [math.cos(half), 0, 0, math.sin(half)]
            autopilot.gimbal_device_attitude_status_send(0, 0, milliseconds, 12, turn, 0, 0, 0, 0)

    def wait_for(self, call, *arguments):
        """MAVSDK's calls block."""
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(call, *arguments)
            self.until(future.done)
        return future.result()

    def newest(self, kind):
        heard = self.peer.heard(kind)
        return heard[-1] if heard else None

    def box(self):
        return self.driver.answers[max(self.driver.answers)].message


@pytest.fixture(scope="module")
def drone(tmp_path_factory):
    peer = Peer()
    arguments = {
        "verifier": "none",
        "follow": "true",
        "gimbal": "true",
        "mavlink": peer.url,
        "mav.velocity": "true",
        "mav.gimbal": "true",
        "follower.profile": "drone",
        "follower.max_yaw_rate": "0.1",
        "localizer.range": "height",
    }
    with pytest.MonkeyPatch.context() as patch, peer.socket:
        patch.setenv("ROS_HOME", str(tmp_path_factory.mktemp("ros")))
        with private_nodes(arguments, own_autopilot=True) as driver:
            made = Drone(driver, peer)
            made.until(lambda: driver.answers and {"follower", "gimbal", "mavlink"} <= driver.diagnostics.keys())
            yield made


def test_mavsdk_finds_the_camera_sets_a_target_reads_its_box_and_stops_it(drone):
    mavsdk = pytest.importorskip("mavsdk", "4", reason="needs MAVSDK, from the dev extra")
    from mavsdk.plugins.camera import Camera as Client
    from mavsdk.plugins.camera import CameraError
    from mavsdk.plugins.mavlink_direct import MavlinkDirect

    def accepted(call, *arguments):
        with contextlib.suppress(CameraError):  # The node may not have found the tracker yet.
            return drone.wait_for(call, CAMERA, *arguments) is not None

    with mavsdk.Mavsdk(mavsdk.Configuration.create_with_component_type(mavsdk.ComponentType.GROUND_STATION)) as station:
        port = free_port()
        station.add_any_connection(f"udpin://127.0.0.1:{port}")
        drone.peer.routed = ("127.0.0.1", port)
        (system,) = drone.until(station.get_systems)
        client = Client(system)
        (found,) = drone.until(lambda: client.camera_list().cameras)
        assert (found.component_id, found.vendor_name) == (CAMERA, "ptav_ros")
        assert drone.newest("CAMERA_INFORMATION").flags == mav.CAMERA_CAP_FLAGS_HAS_TRACKING_RECTANGLE

        box = SHOT.box
        corners = [box.x / 320, box.y / 240, box.right / 320, box.bottom / 240]
        drone.until(lambda: accepted(client.track_rectangle, *corners))
        drone.until(lambda: drone.box().state == TargetBox.TRACKING)
        assert box_of(drone.box()).iou(box) > 0.9

        statuses = []
        direct = MavlinkDirect(system)
        direct.subscribe_message(
            "CAMERA_TRACKING_IMAGE_STATUS", lambda m, _: statuses.append(json.loads(m.fields_json))
        )
        drone.peer.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAVLINK_MSG_ID_CAMERA_TRACKING_IMAGE_STATUS, 0)
        drone.until(lambda: statuses and statuses[-1]["tracking_status"] == mav.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE)
        sent = [statuses[-1][f"rec_{name}"] for name in ("top_x", "top_y", "bottom_x", "bottom_y")]
        assert sent == pytest.approx(corners, abs=0.02)

        # With no verifier, the tracker itself refuses a point, and its reason comes back.
        drone.peer.forget()
        assert not accepted(client.track_point, 0.5, 0.5, 0.1)
        assert "verifier" in "".join(chunk.text for chunk in drone.until(lambda: drone.peer.heard("STATUSTEXT")))

        assert accepted(client.track_stop)
        drone.until(lambda: drone.box().state == TargetBox.IDLE and statuses[-1]["tracking_status"] == 0)
        drone.peer.routed = None


def test_it_aims_and_flies_by_the_gimbal_and_stops_when_an_input_does(drone):
    driver = drone.driver
    peer = drone.peer
    follower = driver.supervisor.processes["follower"]

    def get_going():
        def moves():
            assert driver.call(SetBool, "follower/enable", data=True).success  # again, in case that it has halted
            return (last := drone.newest(SETPOINT)) and last.vx > 0.5 and last

        peer.forget()
        return drone.until(moves)

    def stops(fault):
        """By the node's own times, only zeros are sent from 0.5 s after the fault."""
        began = get_going().time_boot_ms
        fault()
        drone.until(lambda: drone.newest(SETPOINT).time_boot_ms > began + 900)
        return max(m.time_boot_ms for m in peer.heard(SETPOINT) if m.vx or m.vy or m.yaw_rate) < began + 600

    assert driver.set_target(SHOT.box).success
    rates = drone.until(lambda: (last := drone.newest(RATES)) and last.angular_velocity_z and last)
    assert rates.angular_velocity_z < 0 and rates.angular_velocity_y < 0, "to the left, and down"
    assert not peer.heard(SETPOINT), "the follower is disabled"
    setpoint = get_going()
    assert math.atan2(setpoint.vy, setpoint.vx) == pytest.approx(0.5 - math.atan2(1, 5), abs=0.05)
    assert setpoint.yaw_rate > 0 and setpoint.vz == 0

    assert stops(lambda: setattr(drone, "reports_angles", False))
    drone.until(lambda: all("angles are missing" in status(driver, node) for node in ("follower", "gimbal")))
    assert drone.newest(RATES).angular_velocity_z == 0
    drone.reports_angles = True
    get_going()
    noise = drone.noise
    drone.noise = itertools.repeat(0.0)
    drone.until(lambda: "have frozen" in status(driver, "gimbal") and "or stuck" in status(driver, "follower"))
    drone.until(lambda: drone.newest(SETPOINT).vx == 0)
    drone.noise = noise
    assert stops(lambda: follower.send_signal(signal.SIGSTOP))
    follower.send_signal(signal.SIGCONT)

    get_going()
    link = driver.supervisor.processes["mavlink"]
    link.terminate()
    assert link.wait(10) == 0
    assert (drone.newest(SETPOINT).vx, drone.newest(RATES).angular_velocity_z) == (0, 0)


def test_the_angles_can_come_from_tf(nodes):
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros is not among the ROS wheels: source a full ROS 2")
    driver = nodes("gimbal:=true", "pan_tilt.angles:=tf", f"box:={SHOT.box}")
    broadcaster = tf2_ros.TransformBroadcaster(driver.node)
    rates = collect(driver, TwistStamped, "gimbal/cmd_vel")
    for image in itertools.islice(itertools.cycle(LIVE), 1000):
        header = Header(stamp=driver.node.get_clock().now().to_msg(), frame_id="base_link")
        optical = TransformStamped(header=header, child_frame_id=FRAME_ID)
        turn = optical.transform.rotation
        turn.x, turn.y, turn.z, turn.w = -0.5, 0.5, -0.5, 0.5
        broadcaster.sendTransform(optical)
        driver.show(image)
        if driver.wait(0.05, lambda: rates):
            break
    assert rates[0].twist.angular.z > 0.5 and 0 < rates[0].twist.angular.y < 0.5


def test_a_demo_cannot_reach_an_autopilot(nodes):
    with pytest.raises(InputError, match="real vehicle"):
        nodes(f"mavlink:=udpin:127.0.0.1:{free_port()}")
