"""Poses from TF."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import numpy as np
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.following.geometry import Pose
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.optional import require

OLDEST_TRANSFORM = 0.1e9  # nanoseconds


def pose_of(position: Any, turn: Any) -> Pose:
    """From a message's point or vector, and its quaternion."""
    place = np.array([position.x, position.y, position.z])
    quaternion = np.array([turn.x, turn.y, turn.z, turn.w])
    if not (np.isfinite(place).all() and np.isfinite(quaternion).all() and np.linalg.norm(quaternion) > 0.5):
        raise InputError("its position or orientation is not valid")
    return Pose(Rotation.from_quat(quaternion).as_matrix(), place)


class Transforms:
    """Where tf2_ros is not installed, each frame is known only in itself."""

    def __init__(self, node: BaseNode) -> None:
        self._tf: Any = require("tf2_ros", "TF") if find_spec("tf2_ros") else None
        self._buffer: Any = self._tf and self._tf.Buffer(node=node)
        self._listener = self._tf and self._tf.TransformListener(self._buffer, node)

    def at(self, parent: str, header: Header) -> Pose:
        """Of the header's frame at its stamp, or just before it where TF has not got that far. Raises InputError."""
        child = header.frame_id.lstrip("/")
        if child == parent:
            return Pose.planar()
        stamp = Time.from_msg(header.stamp)
        exact = self._tf and child and self._buffer.can_transform(parent, child, stamp)
        found = self._look_up(parent, child, stamp if exact else Time())
        found_at = nanoseconds(found.header.stamp)  # 0 for a static transform
        if found_at and abs(stamp.nanoseconds - found_at) > OLDEST_TRANSFORM:
            raise InputError(f"the transform from {child!r} to {parent!r} is over 0.1 s from the stamp")
        return pose_of(found.transform.translation, found.transform.rotation)

    def newest(self, parent: str, child: str) -> tuple[Header, Pose]:
        """Raises InputError."""
        found = self._look_up(parent, child, Time())
        return found.header, pose_of(found.transform.translation, found.transform.rotation)

    def _look_up(self, parent: str, child: str, stamp: Time) -> Any:
        missing = f"there is no transform from {child!r} to {parent!r}"
        if not self._tf:
            raise InputError(f"{missing}, since the ROS package tf2_ros is not installed")
        try:
            return self._buffer.lookup_transform(parent, child, stamp)
        except self._tf.TransformException as error:
            raise InputError(f"{missing}: {error}") from None
