"""The target's bearing, pose, velocity, estimate and TF frame, for other programs."""

from __future__ import annotations

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped, TwistStamped, Vector3, Vector3Stamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.following.estimator import Belief, Measurement, TargetFilter
from ptav_ros.following.geometry import Pose
from ptav_ros.following.messages import Location
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.optional import require

UNKNOWN = 1e6  # a variance


def _vector(values: np.ndarray) -> Vector3:
    return Vector3(x=float(values[0]), y=float(values[1]), z=float(values[2]))


def _with_unknown_turn(covariance: np.ndarray) -> np.ndarray:
    whole = UNKNOWN * np.eye(6)
    whole[:3, :3] = covariance
    return whole.ravel()


class PosePublisher:
    def __init__(self, node: BaseNode) -> None:
        settings = node.config.localizer
        self._fixed_frame = settings.fixed_frame
        self._target_frame = f"{node.get_namespace()}/{settings.target_frame}".lstrip("/")
        self._bearings = node.create_publisher(Vector3Stamped, topics.TARGET_BEARING, 10)
        self._poses = node.create_publisher(PoseStamped, topics.TARGET_POSE, 10)
        self._velocities = node.create_publisher(TwistStamped, "target_velocity", 10)
        self._estimates = node.create_publisher(Odometry, topics.TARGET_ESTIMATE, 10)
        self._filter = TargetFilter(node.config.follower.max_acceleration, node.config.follower.max_speed)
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

    def publish_position(self, header: Header, location: Location, position: np.ndarray, camera: Pose | None) -> None:
        """`camera` is in `localizer.fixed_frame`."""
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
            self._publish_velocity(header, location, position, camera or Pose.planar())

    def publish_estimate(self, header: Header, belief: Belief) -> None:
        """`header` names the fixed frame, which the velocity is in too."""
        estimate = Odometry(header=header, child_frame_id=header.frame_id)
        place = estimate.pose.pose.position
        place.x, place.y, place.z = belief.position.tolist()
        estimate.pose.covariance = _with_unknown_turn(belief.covariance[:3, :3])
        estimate.twist.twist.linear = _vector(belief.velocity)
        estimate.twist.covariance = _with_unknown_turn(belief.covariance[3:, 3:])
        self._estimates.publish(estimate)

    def _publish_velocity(self, header: Header, location: Location, position: np.ndarray, camera: Pose) -> None:
        if location.target_id != self._target_id:
            self._target_id = location.target_id
            self._filter.forget()
        time = nanoseconds(header.stamp) / 1e9
        belief = self._filter.update(Measurement(time, camera.apply(position), camera.position, location.range_error))
        velocity = TwistStamped(header=Header(stamp=header.stamp, frame_id=self._fixed_frame or header.frame_id))
        velocity.twist.linear = _vector(belief.velocity)
        self._velocities.publish(velocity)
