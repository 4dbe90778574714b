"""The target's bearing, pose, velocity and TF frame, for other programs."""

from __future__ import annotations

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped, TwistStamped, Vector3, Vector3Stamped
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.following.geometry import Pose
from ptav_ros.following.velocity import VelocityFilter
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.optional import require


def _vector(values: np.ndarray) -> Vector3:
    return Vector3(x=float(values[0]), y=float(values[1]), z=float(values[2]))


class PosePublisher:
    def __init__(self, node: BaseNode) -> None:
        settings = node.config.localizer
        self._fixed_frame = settings.fixed_frame
        self._target_frame = f"{node.get_namespace()}/{settings.target_frame}".lstrip("/")
        self._bearings = node.create_publisher(Vector3Stamped, topics.TARGET_BEARING, 10)
        self._poses = node.create_publisher(PoseStamped, topics.TARGET_POSE, 10)
        self._velocities = node.create_publisher(TwistStamped, "target_velocity", 10)
        self._filter = VelocityFilter()
        self._target_id = 0
        self._stamp = -1
        self._broadcaster: Any = None
        if settings.target_frame and settings.range != "none":
            try:
                self._broadcaster = require("tf2_ros", "The target's TF frame").TransformBroadcaster(node)
            except InputError as error:
                node.get_logger().error(f"{error}. The pose is published without it")

    def publish_bearing(self, header: Header, ray: np.ndarray) -> None:
        self._bearings.publish(Vector3Stamped(header=header, vector=_vector(ray)))

    def publish_position(self, header: Header, target_id: int, position: np.ndarray, camera: Pose | None) -> None:
        pose = PoseStamped(header=header)
        pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = position.tolist()
        self._poses.publish(pose)
        stamp = nanoseconds(header.stamp)
        if stamp and stamp == self._stamp:  # TF complains of a stamp that repeats, and it says nothing of velocity.
            return
        self._stamp = stamp
        if self._broadcaster:
            frame = TransformStamped(header=header, child_frame_id=self._target_frame)
            frame.transform.translation = _vector(position)
            self._broadcaster.sendTransform(frame)
        if camera or not self._fixed_frame:
            self._publish_velocity(header, target_id, position, camera)

    def _publish_velocity(self, header: Header, target_id: int, position: np.ndarray, camera: Pose | None) -> None:
        if target_id != self._target_id:
            self._target_id = target_id
            self._filter = VelocityFilter()
        place = camera.rotation @ position + camera.position if camera else position
        velocity = TwistStamped(header=Header(stamp=header.stamp, frame_id=self._fixed_frame or header.frame_id))
        velocity.twist.linear = _vector(self._filter.update(nanoseconds(header.stamp) / 1e9, place, position[2]))
        self._velocities.publish(velocity)
