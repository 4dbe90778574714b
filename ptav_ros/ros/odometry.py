"""The robot's pose in a fixed frame, from `nav_msgs/Odometry` or else from TF."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.following.geometry import Pose
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.transforms import Transforms, pose_of

POLLING = 0.05  # seconds between looks at TF
SILENCE = 1.0  # seconds without a message, after which TF is used


class BodyPose(NamedTuple):
    header: Header  # its frame is the fixed one
    pose: Pose
    twist: Twist  # in the robot's frame; zero from TF


def steady_time(node: BaseNode, header: Header) -> float | None:
    """A stamp's time on the steady clock, by its age on the node's clock. None for no stamp."""
    stamp = nanoseconds(header.stamp)
    return time.monotonic() - (node.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else None


class OdometryInput:
    """With `transforms` and `localizer.fixed_frame`, TF stands in while the topic is silent."""

    def __init__(
        self, node: BaseNode, on_pose: Callable[[BodyPose], None], transforms: Transforms | None = None
    ) -> None:
        self._node = node
        self._on_pose = on_pose
        self._heard = -math.inf
        self._polled = 0  # the last transform's stamp
        node.create_subscription(
            Odometry, node.config.follower.odometry_topic, self._on_odometry, qos_profile_sensor_data
        )
        if transforms and node.config.localizer.fixed_frame:
            node.every(POLLING, lambda: self._poll(transforms))

    def _on_odometry(self, message: Odometry) -> None:
        try:
            pose = pose_of(message.pose.pose.position, message.pose.pose.orientation)
        except InputError as error:
            self._node.warn("odometry", f"Dropped an odometry message: {error}")
            return
        self._heard = time.monotonic()
        self._on_pose(BodyPose(message.header, pose, message.twist.twist))

    def _poll(self, transforms: Transforms) -> None:
        if time.monotonic() - self._heard < SILENCE:
            return
        config = self._node.config
        with contextlib.suppress(InputError):  # The follower's status says that it has no odometry.
            header, pose = transforms.newest(config.localizer.fixed_frame, config.follower.frame)
            if nanoseconds(header.stamp) != self._polled:
                self._polled = nanoseconds(header.stamp)
                self._on_pose(BodyPose(header, pose, Twist()))
