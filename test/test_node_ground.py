"""The follower node with odometry and obstacle sensors, its action, its lease and its markers."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from footage import person_at, stream_until

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import TransformStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from ptav_ros.action import FollowTarget
from ptav_ros.msg import FollowStatus
from rclpy.action import ActionClient
from ros_helpers import collect, publisher, transition
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from std_msgs.msg import Empty, Header
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import MarkerArray

from ptav_ros.following.errand import Outcome
from ptav_ros.following.messages import Activity
from ptav_ros.ros import topics
from ptav_ros.ros.conversions import image_message
from ptav_ros.simulation.closed_loop import camera_info
from ptav_ros.simulation.driver import FRAME_ID
from ptav_ros.simulation.world import Camera

SHOT = person_at(1.0)  # 5 m ahead and 1 m to the left
LIVE = [SHOT.image, SHOT.image ^ 1]
Result = FollowTarget.Result


class Cart:
    """It stands still whatever it is told, 10 m along its odometry's x, facing y."""

    def __init__(self, driver):
        self.driver = driver
        self.scan_frame = "base_link"
        self.wall = math.inf  # metres ahead
        self.beating = False
        self._noise = 0.001
        self.commands = collect(driver, TwistStamped, "cmd_vel")
        self.statuses = collect(driver, FollowStatus, topics.FOLLOW_STATUS, topics.LATEST)
        self.action = ActionClient(driver.node, FollowTarget, "follow_target")
        self.feedback = []
        kinds = {"camera_info": CameraInfo, "odom": Odometry, "scan": LaserScan, topics.HEARTBEAT: Empty}
        self._publishers = {topic: driver.node.create_publisher(kind, topic, 5) for topic, kind in kinds.items()}
        driver.node.create_timer(0.05, self._sense)
        self.until(lambda: self.statuses and self.action.server_is_ready())

    def _sense(self):
        stamp = self.driver.node.get_clock().now().to_msg()
        odometry = Odometry(header=Header(stamp=stamp, frame_id="odom"))
        pose = odometry.pose.pose
        pose.position.x, pose.orientation.z, pose.orientation.w = 10.0, math.sqrt(0.5), math.sqrt(0.5)
        self._noise = -self._noise  # Readings that repeat would count as stuck.
        pose.position.y = self._noise
        scan = LaserScan(header=Header(stamp=stamp, frame_id=self.scan_frame), range_min=0.1, range_max=10.0)
        scan.angle_min, scan.angle_increment = -1.0, 0.02
        scan.ranges = (self.wall / np.cos(np.linspace(-1, 1, 101)) + self._noise).tolist()
        messages = {"camera_info": camera_info(Camera(width=320, height=240)), "odom": odometry, "scan": scan}
        for topic, message in {**messages, **({topics.HEARTBEAT: Empty()} if self.beating else {})}.items():
            self._publishers[topic].publish(message)

    def until(self, condition):
        stream_until(self.driver, LIVE, lambda _: condition())

    def until_driving(self):
        self.commands.clear()
        self.until(lambda: self.commands and self.commands[-1].twist.linear.x > 0.2)

    def until_it_says(self, words):
        self.until(lambda: words in self.statuses[-1].reason and not self.statuses[-1].moving)
        return self.statuses[-1]

    def send(self, **goal):
        sent = self.action.send_goal_async(FollowTarget.Goal(**goal), lambda m: self.feedback.append(m.feedback.status))
        self.until(sent.done)
        return sent.result()

    def end_of(self, handle):
        result = handle.get_result_async()
        self.until(result.done)
        assert result.result().result.message
        return result.result().status, result.result().result.outcome


@pytest.fixture(scope="module")
def cart(module_nodes):
    # On a busy machine, a gap in the images must not count as a loss.
    patient = "loop.longest_gap:=10", "camera_timeout:=60"
    return Cart(module_nodes("follow:=true", "localizer.range:=height", f"box:={SHOT.box}", *patient))


def test_the_messages_name_what_the_core_does():
    assert all(getattr(Result, outcome.name) == outcome for outcome in Outcome)
    assert all(getattr(FollowStatus, activity.name) == activity for activity in Activity)


def test_a_goal_gives_feedback_and_ends_by_cancelling_replacing_disabling_or_itself(cart):
    assert not cart.send(distance=-1.0).accepted
    assert not cart.send(duration=math.nan).accepted
    first = cart.send(distance=2.0)
    cart.until_driving()
    cart.until(lambda: cart.feedback and cart.feedback[-1].distance)
    assert (cart.feedback[-1].distance, cart.feedback[-1].set_distance) == pytest.approx((5.1, 2), abs=0.2)
    second = cart.send()
    assert cart.end_of(first) == (GoalStatus.STATUS_ABORTED, Result.REPLACED)
    cart.until_driving()
    second.cancel_goal_async()
    assert cart.end_of(second) == (GoalStatus.STATUS_CANCELED, Result.CANCELED)
    assert cart.until_it_says("disabled").set_distance == 3
    assert cart.commands[-1].twist == Twist()

    assert cart.end_of(cart.send(distance=5.2, arrive_after=0.3)) == (GoalStatus.STATUS_SUCCEEDED, Result.ARRIVED)
    goal = cart.send()
    cart.driver.call(SetBool, topics.ENABLE, data=False)
    assert cart.end_of(goal) == (GoalStatus.STATUS_ABORTED, Result.DISABLED)
    goal = cart.send()
    assert transition(cart.driver, "follower", "deactivate")
    assert cart.end_of(goal) == (GoalStatus.STATUS_ABORTED, Result.DISABLED)
    assert not cart.send().accepted
    assert transition(cart.driver, "follower", "cleanup", "configure", "activate")


def test_it_stops_for_a_wall_and_for_a_scan_that_it_cannot_place_and_draws_what_it_knows(cart):
    markers = collect(cart.driver, MarkerArray, topics.MARKERS)
    estimates = collect(cart.driver, Odometry, topics.TARGET_ESTIMATE)
    cart.driver.call(SetBool, topics.ENABLE, data=True)
    cart.until_driving()
    cart.scan_frame = "laser"
    assert cart.until_it_says("no transform from 'laser'").activity == FollowStatus.NO_INPUT
    cart.scan_frame = "base_link"
    cart.wall = 0.6
    cart.until(lambda: cart.statuses[-1].activity == FollowStatus.BLOCKED and not cart.commands[-1].twist.linear.x)
    cart.until(lambda: estimates and markers and {"target", "path", "obstacles"} <= {m.ns for m in markers[-1].markers})
    assert "odometry" not in cart.statuses[-1].lacks
    target = next(marker for marker in markers[-1].markers if marker.ns == "target")
    assert (target.header.frame_id, target.pose.position.x) == ("base_link", pytest.approx(5, abs=0.3))
    place = estimates[-1].pose.pose.position
    assert (estimates[-1].header.frame_id, place.x, place.y) == (
        "odom",
        pytest.approx(9, abs=0.3),
        pytest.approx(5, 0.1),
    )
    cart.wall = math.inf
    cart.until_driving()

    view = yaml.safe_load((Path(__file__).parents[1] / "config/following.rviz").read_text())["Visualization Manager"]
    shown = [display["Topic"]["Value"] for display in view["Displays"] if "Topic" in display]
    assert all(cart.driver.node.count_publishers(cart.driver.node.resolve_topic_name(topic)) for topic in shown)


def test_leased_following_ends_with_its_heartbeat(cart):
    def leased():
        if not cart.statuses[-1].leased:  # again, in case that a busy machine let it lapse
            cart.driver.call(Trigger, topics.ENABLE_WHILE_HEARD)
        return cart.statuses[-1].leased and cart.statuses[-1].moving

    cart.beating = True
    cart.until(leased)
    cart.beating = False
    assert not cart.until_it_says("no longer heard").enabled


def test_tf_gives_the_odometry_and_the_sensors_places_and_depth_gives_obstacles(nodes):
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros is not among the ROS wheels: source a full ROS 2")
    pytest.importorskip("message_filters", reason="message_filters is not among the ROS wheels: source a full ROS 2")
    settings = "localizer.range:=depth", "localizer.fixed_frame:=odom", "follower.odometry_topic:=none"
    driver = nodes("follow:=true", f"box:={SHOT.box}", *settings)

    def transform(parent, child, place, turn):
        made = TransformStamped(header=Header(stamp=driver.node.get_clock().now().to_msg(), frame_id=parent))
        made.child_frame_id = child
        shift, rotation = made.transform.translation, made.transform.rotation
        (shift.x, shift.y, shift.z), (rotation.x, rotation.y, rotation.z, rotation.w) = place, turn
        return made

    camera = transform("base_link", FRAME_ID, (0.2, 0.0, 1.2), (-0.5, 0.5, -0.5, 0.5))
    backwards = transform("base_link", "laser", (0.0, 0.0, 0.2), (0.0, 0.0, 1.0, 0.0))
    tf2_ros.StaticTransformBroadcaster(driver.node).sendTransform([camera, backwards])
    moving = tf2_ros.TransformBroadcaster(driver.node)
    upright = (0.0, 0.0, 0.0, 1.0)
    driver.node.create_timer(
        0.03, lambda: moving.sendTransform(transform("odom", "base_link", (3.0, 0.0, 0.0), upright))
    )
    depth, depths = SHOT.depth.copy(), publisher(driver, Image, "depth")
    rng = np.random.default_rng(0)

    def send_depth(image):  # Depth that never changed would stop a cart that drives.
        depths.publish(image_message(depth + np.float32(rng.uniform(0, 0.001)), image.header, "32FC1"))

    driver.node.create_subscription(Image, "image_raw", send_depth, 2)
    cart = Cart(driver)
    cart.scan_frame, cart.wall = "laser", 0.6  # which is behind it
    driver.call(SetBool, topics.ENABLE, data=True)
    cart.until_driving()
    cart.until(lambda: not cart.statuses[-1].lacks)
    depth[100:, 140:220] = 0.45
    cart.until(lambda: "0.7 m ahead" in cart.statuses[-1].reason or "0.6 m ahead" in cart.statuses[-1].reason)
    assert cart.statuses[-1].distance == pytest.approx(5.1, abs=0.1)
