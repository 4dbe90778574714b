"""The localizer, follower and bridge nodes, in their own processes."""

import itertools
import math
import signal
import time
from importlib.util import find_spec

import numpy as np
import pytest
from footage import person_at, stream_until

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from geometry_msgs.msg import PoseStamped, TransformStamped, Twist, TwistStamped, Vector3Stamped
from ptav_ros.msg import TargetBox
from ros_helpers import set_parameter, status, transition
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from ptav_ros.errors import InputError
from ptav_ros.following.messages import Command
from ptav_ros.media.encoders import encode_depth
from ptav_ros.ros.conversions import box_of, image_message, nanoseconds, stamp_at
from ptav_ros.simulation.closed_loop import ClosedLoop, camera_info
from ptav_ros.simulation.driver import FRAME_ID
from ptav_ros.simulation.robot import Robot
from ptav_ros.simulation.scenarios import Scenario
from ptav_ros.simulation.world import Camera, render

SHOT, EMPTY = person_at(1.0), person_at(50)
LIVE = [SHOT.image, SHOT.image ^ 1]  # A real camera's pictures are never quite the same.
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


def enable(driver, enabled=True):
    assert driver.call(SetBool, "follower/enable", data=enabled).success


def test_the_follower_starts_disabled_and_stops_for_every_fault(nodes):
    driver = nodes("follow:=true", "localizer.range:=height", f"box:={SHOT.box}")
    calibrate(driver)
    commands, poses = collect(driver, TwistStamped, "cmd_vel"), collect(driver, PoseStamped, "target_pose")
    stream_until(driver, LIVE, lambda _: len(poses) > 5 and "follower" in driver.diagnostics)
    assert xyz(poses[-1].pose.position) == pytest.approx(POSITION, abs=0.05)
    assert nanoseconds(poses[-1].header.stamp) in driver.answers
    assert not commands
    processes, pictures = driver.supervisor.processes, itertools.cycle(LIVE)

    def live():
        driver.show(next(pictures))

    def get_going():
        def moves(_):
            enable(driver)  # again, in case that a loss has made it wait
            return commands and commands[-1].twist.linear.x > 0.3 and commands[-1].twist.angular.z > 0

        commands.clear()
        stream_until(driver, LIVE, moves)

    def stops(fault=lambda: None, show=live):
        """By the follower's own stamps, it commands only zero from 0.5 s after the fault."""
        get_going()
        began = time.time_ns()
        fault()
        for _ in range(18):
            show()
            driver.wait(0.05)
        assert commands[-1].twist == Twist()
        moving = [nanoseconds(command.header.stamp) for command in commands if command.twist != Twist()]
        return max(moving) < began + 0.5e9

    assert stops(show=lambda: driver.show(EMPTY.image)), "loss"
    assert stops(lambda: driver.set_target(SHOT.box)), "a new target"
    assert stops(lambda: enable(driver, False)), "disabling"
    assert stops(lambda: transition(driver, "follower", "deactivate")), "deactivating"
    assert transition(driver, "follower", "activate")
    assert stops(lambda: transition(driver, "localizer", "deactivate")), "no localizer"
    assert transition(driver, "localizer", "activate")

    get_going()
    processes["follower"].kill()
    stream_until(driver, LIVE, lambda _: commands[-1].twist == Twist())  # from the one that takes its place

    assert stops(show=lambda: None), "a stopped camera"
    assert stops(show=lambda: driver.show(next(pictures), time.time_ns() - 10**9)), "old images"
    assert stops(lambda: processes["tracker"].send_signal(signal.SIGSTOP)), "a frozen tracker"
    processes["tracker"].send_signal(signal.SIGCONT)
    follower = processes["follower"]
    assert stops(follower.terminate), "shutdown"
    assert follower.wait(5) == 0


def test_parameters_change_at_run_time_and_old_or_unstamped_pictures_are_not_passed_off_as_new(nodes):
    driver = nodes("follow:=true", "localizer.range:=height", f"box:={SHOT.box}")
    calibrate(driver)
    commands, poses = collect(driver, TwistStamped, "cmd_vel"), collect(driver, PoseStamped, "target_pose")
    stream_until(driver, LIVE, lambda _: poses)
    enable(driver)
    assert set_parameter(driver, "follower", "follower.max_speed", 0.4).successful
    stream_until(driver, LIVE, lambda _: commands and commands[-1].twist.linear.x == 0.4)
    assert not set_parameter(driver, "follower", "follower.distance", -1.0).successful
    assert not set_parameter(driver, "follower", "follower.topic", "elsewhere").successful
    assert set_parameter(driver, "follower", "follower.distance", 8).successful
    stream_until(driver, LIVE, lambda _: commands[-1].twist.linear.x < -0.1)

    last = stream_until(driver, [SHOT.image], lambda _: "frozen" in status(driver, "follower"))
    assert nanoseconds(last.header.stamp) - nanoseconds(poses[-1].header.stamp) > 0.2e9
    for image in itertools.islice(itertools.cycle(LIVE), 600):
        driver.show(image, 0)
        if driver.wait(0.05, lambda: "no stamps" in status(driver, "follower")):
            break
    assert "no stamps" in status(driver, "follower")
    assert commands[-1].twist == Twist()


def test_a_frozen_camera_and_a_dead_verifier_stop_a_robot_at_speed(models, nodes):
    driver = nodes("verifier:=fusion", "follow:=true", "localizer.range:=height")
    calibrate(driver)
    commands = collect(driver, TwistStamped, "cmd_vel")
    robot, walk = Robot(Camera(z=0.8, width=320, height=240)), Scenario("on and on", path=((0, 3, 0), (99, 102, 0)))
    walked, gaps = 0.0, []
    shot = render(robot.camera, [walk.person(0)])

    def run_until(condition, walking=False, frozen=False):
        nonlocal walked, shot
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, status(driver, "follower")
            twist = commands[-1].twist if commands else Twist()
            robot.drive(Command(twist.linear.x, twist.angular.z), 0.05)
            walked += 0.05 * (walking and gaps[-1:] < [4.0])
            gaps.append(math.dist(robot.camera[:2], walk.place(walked)))
            shot = shot if frozen else render(robot.camera, [walk.person(walked)])
            driver.show(shot.image if frozen else shot.image ^ len(gaps) % 2)
            driver.wait(0.05)

    def stopped_for(reason):
        return reason in status(driver, "follower") and robot.velocity.forward < 0.01

    driver.await_verifier()
    driver.set_target(shot.box, driver.connect(shot.image))
    enable(driver)
    run_until(lambda: walked > 2 and robot.velocity.forward > 0.9, walking=True)
    run_until(lambda: stopped_for("frozen"), frozen=True)
    run_until(lambda: robot.velocity.forward > 0.9 and "following" in status(driver, "follower"), walking=True)
    driver.supervisor.processes["verifier"].kill()
    run_until(lambda: stopped_for("UNCERTAIN"))
    assert min(gaps) > 2.4


def test_with_no_calibration_it_steers_by_the_box(nodes):
    driver = nodes("follow:=true", "follower.stamped:=false", f"box:={SHOT.box}")
    commands = collect(driver, Twist, "cmd_vel")
    driver.call(SetBool, "follower/enable", data=True)
    stream_until(driver, LIVE, lambda _: commands and commands[-1].angular.z > 0.3)
    assert abs(commands[-1].linear.x) < 0.1


def test_it_warns_of_a_base_that_takes_another_type_and_of_a_tracker_that_measures_no_size(nodes):
    driver = nodes("follow:=true", "tracker:=kcf", f"box:={SHOT.box}")
    collect(driver, Twist, "cmd_vel")
    enable(driver)
    stream_until(driver, LIVE, lambda _: "nothing measures" in status(driver, "follower"))
    assert "follower.stamped:=false" in status(driver, "follower")


@pytest.mark.parametrize(("profile", "height", "ranging"), [("drone", 1.5, "height"), ("ground", 0.8, "depth")])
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


def test_compressed_depth_gives_a_pose_and_depth_with_another_field_of_view_a_warning(nodes):
    needs("message_filters")
    driver = nodes("localizer.range:=depth", "localizer.depth_topic:=tof/image/compressedDepth", f"box:={SHOT.box}")
    calibrate(driver)
    poses = collect(driver, PoseStamped, "target_pose")
    depths = driver.node.create_publisher(CompressedImage, "tof/image/compressedDepth", 5)
    infos = driver.node.create_publisher(CameraInfo, "tof/camera_info", 1)
    depth = encode_depth(np.where(SHOT.depth < 60, 1000 * SHOT.depth, 0).astype(np.uint16))
    info = camera_info(Camera(width=320, height=240))

    def send(box):
        depths.publish(CompressedImage(header=box.header, format=depth.format, data=bytes(depth.data)))
        infos.publish(info)

    stream_until(driver, LIVE, lambda box: send(box) or len(poses) > 10)
    assert xyz(poses[-1].pose.position) == pytest.approx(POSITION, abs=0.05)
    info.k[0] = info.k[4] = 170
    stream_until(driver, LIVE, lambda box: send(box) or "another field of view" in status(driver, "localizer"))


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
