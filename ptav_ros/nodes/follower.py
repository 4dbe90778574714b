"""The follower node: velocity commands, only while it is enabled and its inputs are fresh."""

from __future__ import annotations

import time

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped, Vector3Stamped
from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from ptav_ros.box import Box
from ptav_ros.following.controller import Command, Controller
from ptav_ros.following.senses import Senses
from ptav_ros.msg import TargetBox
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import estimate_of, nanoseconds
from ptav_ros.ros.services import offer

PERIOD = 0.05
ZEROS_FOR = 0.5  # After that, a disabled follower is silent and leaves `cmd_vel` to others.


class FollowerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("follower", ("follower.", "localizer.range"))
        self._settings = self.config.follower
        self._senses = Senses(self._settings, ranged=self.config.localizer.range != "none")
        self._controller = Controller(self._settings)
        self._enabled, self._silent_from, self._stepped = False, 0.0, time.monotonic()
        self._kind = TwistStamped if self._settings.stamped else Twist
        self._commands = self.create_publisher(self._kind, self._settings.topic, 10)
        self.create_subscription(TargetBox, topics.TARGET_BOX, self._on_target, 10)
        self.create_subscription(Vector3Stamped, topics.TARGET_BEARING, self._on_bearing, 1)
        self.create_subscription(PoseStamped, topics.TARGET_POSE, self._on_pose, 1)
        self.create_subscription(CameraInfo, topics.IMAGE_SIZE, self._on_size, topics.LATEST)
        offer(self, SetBool, "follower/enable", lambda request, _: self._enable(request.data))
        self.every(PERIOD, self._step)
        self.every(1.0, self._report)

    def _taken(self, header: Header) -> float:
        """When an image was taken, on the steady clock. With no stamp, or a slightly early one, that is now."""
        stamp = nanoseconds(header.stamp)
        age = (self.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else 0.0
        return time.monotonic() - (abs(age) if abs(age) > 0.05 else max(age, 0.0))

    def _on_target(self, target: TargetBox) -> None:
        if target.target_id != self._senses.target_id:
            self._controller.reset()
        self._senses.see_box(self._taken(target.header), target.target_id, estimate_of(target))

    def _on_bearing(self, bearing: Vector3Stamped) -> None:
        self._senses.see_bearing(self._taken(bearing.header), (bearing.vector.x, bearing.vector.y, bearing.vector.z))

    def _on_pose(self, pose: PoseStamped) -> None:
        point = pose.pose.position
        self._senses.see_position(self._taken(pose.header), (point.x, point.y, point.z))

    def _on_size(self, size: CameraInfo) -> None:
        self._senses.image = Box(0, 0, size.width, size.height)

    def _enable(self, enabled: bool) -> None:
        if enabled != self._enabled:
            self._enabled, self._silent_from = enabled, time.monotonic() + ZEROS_FOR
            self._controller.reset()
            self._send(Command())

    def _step(self) -> None:
        now = time.monotonic()
        seconds, self._stepped = now - self._stepped, now
        if self._enabled:
            self._send(self._controller.step(self._senses.sighting(now), seconds))
        elif now < self._silent_from:
            self._send(Command())

    def _send(self, command: Command) -> None:
        twist = Twist()
        twist.linear.x, twist.angular.z, twist.linear.z = map(float, command)
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings.frame)
        self._commands.publish(TwistStamped(header=header, twist=twist) if self._settings.stamped else twist)

    def _report(self) -> None:
        topic, ours, problems = self._commands.topic_name, f"geometry_msgs/msg/{self._kind.__name__}", []
        if others := {info.topic_type for info in self.get_subscriptions_info_by_topic(topic)} - {ours}:
            problems.append(
                f"A subscriber of {topic} takes {', '.join(sorted(others))}, but the follower sends {ours}, "
                f"so it hears nothing: set follower.stamped:={str(not self._settings.stamped).lower()}"
            )
            self.warn("type", problems[0])
        hindrance = self._senses.hindrance(time.monotonic())
        summary = "disabled" if not self._enabled else f"stopped: {hindrance}" if hindrance else "following"
        self.diagnose(summary, problems, {"enabled": self._enabled})

    def close(self) -> None:
        if self._enabled:
            self._enable(False)
            self._commands.wait_for_all_acked(Duration(seconds=0.3))
