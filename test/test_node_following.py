"""The localizer, follower and bridge nodes, in their own processes."""

import signal
import time
from importlib.util import find_spec

import numpy as np
import pytest
from footage import person_at, stream_until

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from geometry_msgs.msg import PoseStamped, TransformStamped, Twist, TwistStamped, Vector3Stamped
from ptav_ros.msg import TargetBox
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from ptav_ros.errors import InputError
from ptav_ros.ros.conversions import box_of, image_message, nanoseconds, stamp_at
from ptav_ros.ros.depth import depth_of
from ptav_ros.simulation.closed_loop import ClosedLoop, camera_info
from ptav_ros.simulation.driver import FRAME_ID
from ptav_ros.simulation.world import Camera

SHOT, EMPTY = person_at(1.0), person_at(50)
POSITION = [-1.0, 1.2 - 1.75 / 2, 5.0]


def needs(package):
    return pytest.importorskip(package, reason=f"{package} is not among the ROS wheels: source a full ROS 2")


def collect(driver, kind, topic):
    messages = []
    driver.node.create_subscription(kind, topic, messages.append, 50)
    return messages


def calibrate(driver):
    publisher = driver.node.create_publisher(CameraInfo, "camera_info", 1)
    driver.node.create_timer(0.1, lambda: publisher.publish(camera_info(Camera(width=320, height=240))))


def xyz(point):
    return [point.x, point.y, point.z]


def test_the_follower_starts_disabled_and_stops_for_every_fault(nodes):
    driver = nodes("follow:=true", "localizer.range:=height", f"box:={SHOT.box}")
    calibrate(driver)
    commands, poses = collect(driver, TwistStamped, "cmd_vel"), collect(driver, PoseStamped, "target_pose")
    stream_until(driver, [SHOT.image], lambda _: len(poses) > 5 and "follower" in driver.diagnostics)
    assert xyz(poses[-1].pose.position) == pytest.approx(POSITION, abs=0.05)
    assert nanoseconds(poses[-1].header.stamp) in driver.answers
    assert not commands
    driver.call(SetBool, "follower/enable", data=True)
    processes = driver.supervisor.processes

    def stops(fault, show):
        """By the follower's own stamps, it commands only zero from 0.5 s after the fault."""
        commands.clear()
        stream_until(
            driver,
            [SHOT.image],
            lambda _: commands and commands[-1].twist.linear.x > 0.3 and commands[-1].twist.angular.z > 0,
        )
        began = time.time_ns()
        fault()
        for _ in range(18):
            show()
            driver.wait(0.05)
        assert commands[-1].twist == Twist()
        return (
            max(nanoseconds(command.header.stamp) for command in commands if command.twist != Twist()) < began + 0.5e9
        )

    assert stops(lambda: None, lambda: driver.show(EMPTY.image)), "loss"
    assert stops(lambda: None, lambda: None), "a stopped camera"
    assert stops(lambda: None, lambda: driver.show(SHOT.image, time.time_ns() - 10**9)), "old images"
    for name in ("tracker", "localizer"):
        assert stops(lambda name=name: processes[name].send_signal(signal.SIGSTOP), lambda: driver.show(SHOT.image)), (
            name
        )
        processes[name].send_signal(signal.SIGCONT)
    assert stops(lambda: driver.call(SetBool, "follower/enable", data=False), lambda: driver.show(SHOT.image)), (
        "disabling"
    )
    driver.call(SetBool, "follower/enable", data=True)
    follower = processes["follower"]
    assert stops(follower.terminate, lambda: driver.show(SHOT.image)), "shutdown"
    assert follower.wait(5) == 0


def test_with_no_calibration_it_steers_by_the_box_and_warns_of_the_wrong_type(nodes):
    driver = nodes("follow:=true", "follower.stamped:=false", f"box:={SHOT.box}")
    commands = collect(driver, Twist, "cmd_vel")
    driver.call(SetBool, "follower/enable", data=True)
    stream_until(driver, [SHOT.image], lambda _: commands and commands[-1].angular.z > 0.3)
    assert abs(commands[-1].linear.x) < 0.1
    other = nodes("follow:=true")
    collect(other, Twist, "cmd_vel")
    assert other.wait(30, lambda: "follower.stamped:=false" in other.diagnostics.get("follower", {}).get("message", ""))


@pytest.mark.parametrize(
    ("profile", "height", "ranging"), [("ground", 0.8, "height"), ("drone", 1.5, "height"), ("ground", 0.8, "depth")]
)
def test_a_simulated_robot_follows_a_walker(models, nodes, profile, height, ranging):
    if ranging == "depth":
        needs("message_filters")
    driver = nodes(
        "verifier:=fusion",
        "follow:=true",
        f"follower.profile:={profile}",
        "follower.distance:=4",
        f"localizer.range:={ranging}",
    )
    driver.await_verifier()
    loop = ClosedLoop(driver, height)
    loop.run()
    checks = loop.checks(4.0, 0.03 if ranging == "depth" else 0.15)
    assert all(checks.values()), checks
    assert any(moment.command.climb for moment in loop.moments) == (profile == "drone")


@pytest.mark.parametrize(("encoding", "values"), [("16UC1", np.uint16), ("32FC1", np.float32)])
def test_padded_depth_is_read_right(encoding, values):
    padded = np.arange(12, dtype=values).reshape(3, 4)
    message = image_message(padded, Header(), encoding)
    message.width = 3
    assert (depth_of(message) == padded[:, :3]).all()


def test_depth_in_either_unit_gives_the_same_pose_and_none_gives_only_a_bearing(nodes):
    needs("message_filters")
    driver = nodes("localizer.range:=depth", f"box:={SHOT.box}")
    calibrate(driver)
    poses, bearings = collect(driver, PoseStamped, "target_pose"), collect(driver, Vector3Stamped, "target_bearing")
    depths = driver.node.create_publisher(Image, "depth", 5)
    for depth, encoding in (
        (np.full((120, 160), 2000, np.uint16), "16UC1"),
        (np.full((240, 320), 2, np.float32), "32FC1"),
    ):
        poses.clear()
        for number in range(1, 600):  # The stamps start again for each encoding, as a looping bag's do.
            stamp = driver.show(SHOT.image, number * 10**8)
            depths.publish(image_message(depth, Header(stamp=stamp_at(stamp)), encoding))
            if driver.wait(0.05, lambda: len(poses) > 10):
                break
        assert poses[-1].pose.position.z == pytest.approx(2)
    driver.wait(0.3)
    poses.clear()
    bearings.clear()
    stream_until(
        driver,
        [SHOT.image],
        lambda m: depths.publish(image_message(np.zeros((24, 32), np.uint16), m.header, "16UC1")) or len(bearings) > 10,
    )
    assert not poses


def test_the_ground_plane_gives_a_pose_a_velocity_and_a_tf_frame(nodes):
    tf2_ros = needs("tf2_ros")
    driver = nodes("localizer.range:=ground", "localizer.fixed_frame:=odom", f"box:={SHOT.box}")
    calibrate(driver)
    mount = TransformStamped(header=Header(frame_id="odom"), child_frame_id=FRAME_ID)
    turn, mount.transform.translation.z = mount.transform.rotation, 1.2
    turn.x, turn.y, turn.z, turn.w = -0.5, 0.5, -0.5, 0.5
    tf2_ros.StaticTransformBroadcaster(driver.node).sendTransform(mount)
    transforms = tf2_ros.Buffer()
    listener = tf2_ros.TransformListener(transforms, driver.node)
    velocities, frame = collect(driver, TwistStamped, "target_velocity"), f"{driver.node.get_namespace()[1:]}/target"
    stream_until(driver, [SHOT.image], lambda _: len(velocities) > 20)
    found = transforms.lookup_transform("odom", frame, velocities[-3].header.stamp)
    assert xyz(found.transform.translation) == pytest.approx([5, 1, 1.75 / 2], abs=0.1)
    assert velocities[-1].header.frame_id == "odom"
    assert xyz(velocities[-1].twist.linear) == pytest.approx([0, 0, 0], abs=0.1)
    listener.unregister()


def test_the_bridge_takes_a_detection_and_gives_detections(nodes):
    needs("vision_msgs")
    from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesis, ObjectHypothesisWithPose

    driver = nodes("bridge:=true")
    arrays, publisher = (
        collect(driver, Detection2DArray, "target_detections"),
        driver.node.create_publisher(Detection2D, "set_target_detection", 1),
    )
    idle = stream_until(driver, [SHOT.image], lambda _: len(arrays) > 10 and publisher.get_subscription_count())
    assert not arrays[-1].detections
    detection = Detection2D(
        header=idle.header,
        results=[ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id="person", score=0.9))],
    )
    box = detection.bbox
    box.center.position.x, box.center.position.y, box.size_x, box.size_y = (
        SHOT.box.cx,
        SHOT.box.cy,
        SHOT.box.w,
        SHOT.box.h,
    )
    publisher.publish(detection)
    held = stream_until(driver, [SHOT.image], lambda m: m.state == TargetBox.TRACKING and arrays[-1].detections)
    assert box_of(held).iou(SHOT.box) > 0.9
    assert (arrays[-1].detections[0].results[0].hypothesis.class_id, arrays[-1].detections[0].bbox.size_y) == (
        "person",
        held.height,
    )


@pytest.mark.parametrize(
    ("argument", "package"),
    [
        ("localizer.range:=depth", "message_filters"),
        ("localizer.fixed_frame:=odom", "tf2_ros"),
        ("bridge:=true", "vision_msgs"),
    ],
)
def test_a_missing_package_is_named(nodes, capfd, argument, package):
    if find_spec(package):
        pytest.skip(f"{package} is installed")
    with pytest.raises(InputError, match="exit code 2"):
        nodes("follow:=true", argument).wait(30)
    assert f"needs the ROS package {package}" in capfd.readouterr().err
