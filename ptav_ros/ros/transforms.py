"""The camera's pose in a fixed frame, from TF."""

from __future__ import annotations

import numpy as np
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from ptav_ros.following.geometry import Pose
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.optional import require

OLDEST_TRANSFORM = 0.1e9  # nanoseconds


class CameraPoses:
    def __init__(self, node: BaseNode, fixed_frame: str) -> None:
        self._tf = require("tf2_ros", "localizer.fixed_frame")
        self._node = node
        self._fixed_frame = fixed_frame
        self._transforms = self._tf.Buffer(node=node)
        self._listener = self._tf.TransformListener(self._transforms, node)

    def at(self, header: Header) -> Pose | None:
        """At the image's stamp, or just before it where TF has not got that far."""
        frames = self._fixed_frame, header.frame_id
        stamp = Time.from_msg(header.stamp)
        which = f"from {header.frame_id!r} to {self._fixed_frame!r}"
        try:
            at = stamp if self._transforms.can_transform(*frames, stamp) else Time()
            found = self._transforms.lookup_transform(*frames, at)
        except self._tf.TransformException as error:
            self._node.warn("tf", f"No transform {which}: {error}")
            return None
        found_at = nanoseconds(found.header.stamp)  # 0 for a static transform
        if found_at and abs(stamp.nanoseconds - found_at) > OLDEST_TRANSFORM:
            self._node.warn("tf", f"The transform {which} is over 0.1 s from the image's stamp")
            return None
        turn = found.transform.rotation
        shift = found.transform.translation
        rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        return Pose(rotation, np.array([shift.x, shift.y, shift.z]))
