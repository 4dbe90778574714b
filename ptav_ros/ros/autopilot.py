"""Between the topics of the follower and the gimbal, and an autopilot on a MAVLink link."""

from __future__ import annotations

import time
from typing import Any

from geometry_msgs.msg import Point, Quaternion, Twist, TwistStamped, Vector3
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from ptav_ros.following.gimbal_angles import Angles
from ptav_ros.following.messages import Command
from ptav_ros.mavlink.gimbal import ManagedGimbal
from ptav_ros.mavlink.link import Link
from ptav_ros.mavlink.vehicle import Motion, Vehicle
from ptav_ros.mavlink.velocity import Setpoints
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import stamp_at
from ptav_ros.ros.odometry import steady_time

ODOMETRY = "odom"


class AutopilotTopics:
    """Give it every message, and call `step` often. Times are on the steady clock."""

    def __init__(self, node: BaseNode, link: Link) -> None:
        config = node.config
        self._node = node
        self._vehicle = Vehicle(link)
        self._setpoints: Setpoints | None = None
        self._gimbal: ManagedGimbal | None = None
        self._joints: Any = None
        self._odometry = node.create_publisher(Odometry, ODOMETRY, 10)
        if config.mav.velocity:
            self._setpoints = Setpoints(link, self._vehicle, time.monotonic())
            kind = TwistStamped if config.follower.stamped else Twist
            node.create_subscription(kind, config.mav.velocity_topic or config.follower.topic, self._on_velocity, 1)
        if config.mav.gimbal:
            self._gimbal = ManagedGimbal(link, self._vehicle)
            self._joints = node.create_publisher(JointState, config.pan_tilt.joints_topic, 10)
            node.create_subscription(TwistStamped, config.pan_tilt.topic, self._on_rates, 1)

    @property
    def _parts(self) -> list[Setpoints | ManagedGimbal]:
        return [part for part in (self._setpoints, self._gimbal) if part]

    def handle(self, now: float, message: Any) -> None:
        if motion := self._vehicle.handle(now, message):
            self._publish_odometry(motion)
        if self._setpoints:
            self._setpoints.handle(message)
        if self._gimbal and (reading := self._gimbal.handle(now, message)):
            self._publish_joints(*reading)

    def step(self, now: float) -> None:
        self._vehicle.step(now)
        for part in self._parts:
            part.step(now)

    def stop(self) -> None:
        for part in self._parts:
            part.stop(time.monotonic())

    def problems(self) -> list[str]:
        now = time.monotonic()
        if absence := self._vehicle.problem(now):
            return [absence]
        return [problem for part in self._parts if (problem := part.problem(now))]

    def _made_at(self, message: Twist | TwistStamped) -> float:
        stamped = isinstance(message, TwistStamped) and steady_time(self._node, message.header)
        return stamped or time.monotonic()

    def _on_velocity(self, message: Twist | TwistStamped) -> None:
        assert self._setpoints
        twist = message.twist if isinstance(message, TwistStamped) else message
        command = Command(forward=twist.linear.x, left=twist.linear.y, climb=twist.linear.z, yaw=twist.angular.z)
        self._setpoints.put(self._made_at(message), command)

    def _on_rates(self, message: TwistStamped) -> None:
        assert self._gimbal
        self._gimbal.put(self._made_at(message), Angles(pan=message.twist.angular.z, tilt=message.twist.angular.y))

    def _header(self, taken: float, frame: str = "") -> Header:
        stamp = self._node.get_clock().now().nanoseconds - round((time.monotonic() - taken) * 1e9)
        return Header(stamp=stamp_at(max(stamp, 0)), frame_id=frame)

    def _publish_odometry(self, motion: Motion) -> None:
        config = self._node.config
        header = self._header(motion.time, config.localizer.fixed_frame or ODOMETRY)
        message = Odometry(header=header, child_frame_id=config.follower.frame)
        message.pose.pose.position = _filled(Point, motion.pose.position)
        message.pose.pose.orientation = _filled(Quaternion, Rotation.from_matrix(motion.pose.rotation).as_quat())
        message.twist.twist = Twist(linear=_filled(Vector3, motion.velocity), angular=_filled(Vector3, motion.spin))
        self._odometry.publish(message)

    def _publish_joints(self, taken: float, angles: Angles) -> None:
        settings = self._node.config.pan_tilt
        names = [settings.pan_joint, settings.tilt_joint]
        self._joints.publish(JointState(header=self._header(taken), name=names, position=list(angles)))


def _filled(kind: Any, values: Any) -> Any:
    return kind(**dict(zip("xyzw", values.tolist(), strict=False)))
