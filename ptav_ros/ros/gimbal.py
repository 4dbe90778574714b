"""The gimbal's angles, from a `JointState` or from TF."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.following.geometry import Pose, camera_mount
from ptav_ros.following.gimbal_angles import ANGLES_LAST, AngleHistory, Angles, StallWatch
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.odometry import BodyPose, OdometryInput
from ptav_ros.ros.optional import require
from ptav_ros.ros.transforms import Transforms

POLLING = 0.025  # seconds between looks at TF


def _optical(frame: Pose) -> Pose:
    """Many drivers name the camera's own link in place of its optical frame. In a link it is y that stays level."""
    x_up, y_up, z_up = frame.rotation[2]
    return frame @ camera_mount() if abs(y_up) < 0.3 and max(abs(x_up), z_up) > 0.7 else frame


class GimbalInput:
    """Gives `on_angles` each reading that has a stamp, both levelled and as it came.

    Give it each odometry message, which says how the vehicle leans. For TF, set `image_frame` as soon as it is known.
    """

    def __init__(
        self, node: BaseNode, transforms: Transforms, on_angles: Callable[[Header, Angles, Angles], None]
    ) -> None:
        self.image_frame = ""
        #: Of the camera on the vehicle. Only TF gives it.
        self.position = np.zeros(3)
        self._config = node.config
        self._on_angles = on_angles
        self._body: BodyPose | None = None
        self._polled = 0  # the last transform's stamp
        settings = node.config.pan_tilt
        self._is_level = settings.angles == "joints" and (settings.stabilized or node.config.mav.gimbal)
        if settings.angles == "tf":
            require("tf2_ros", "pan_tilt.angles:=tf")
            node.every(POLLING, lambda: self._poll(transforms))
        else:
            node.create_subscription(JointState, settings.joints_topic, self._on_joints, qos_profile_sensor_data)

    def see_body(self, body: BodyPose) -> None:
        self._body = body

    def _on_joints(self, message: JointState) -> None:
        settings = self._config.pan_tilt
        positions = dict(zip(message.name, message.position, strict=False))
        if settings.pan_joint in positions and settings.tilt_joint in positions:
            self._read(message.header, Angles(positions[settings.pan_joint], positions[settings.tilt_joint]))

    def _poll(self, transforms: Transforms) -> None:
        with contextlib.suppress(InputError):  # The status says that there are no angles.
            header, frame = transforms.newest(self._config.follower.frame, self.image_frame.lstrip("/"))
            if nanoseconds(header.stamp) != self._polled:
                self._polled = nanoseconds(header.stamp)
                self.position = frame.position
                self._read(header, Angles.towards(_optical(frame).rotation[:, 2]))

    def _read(self, header: Header, reading: Angles) -> None:
        stamp = nanoseconds(header.stamp)
        if not (stamp and np.isfinite(reading).all()):
            return
        angles = reading
        body = self._body
        if body and not self._is_level and abs(stamp - nanoseconds(body.header.stamp)) <= ANGLES_LAST * 1e9:
            angles = reading.levelled(body.pose)
        self._on_angles(header, angles, reading)


class GimbalMounts:
    """Call it with an image's header, for where the camera was on the vehicle then. None means unknown."""

    def __init__(self, node: BaseNode, transforms: Transforms) -> None:
        self._history = AngleHistory()
        self._stall = StallWatch()
        self._input = GimbalInput(node, transforms, self._on_angles)
        OdometryInput(node, self._input.see_body, transforms)
        node.create_subscription(TwistStamped, node.config.pan_tilt.topic, self._on_rates, qos_profile_sensor_data)

    def _on_rates(self, message: TwistStamped) -> None:
        self._stall.rates = Angles(message.twist.angular.z, message.twist.angular.y)

    def _on_angles(self, header: Header, angles: Angles, reading: Angles) -> None:
        time = nanoseconds(header.stamp) / 1e9
        self._stall.see(time, reading)
        self._history.add(time, angles)

    def __call__(self, header: Header) -> Pose | None:
        self._input.image_frame = header.frame_id
        angles = self._history.at(nanoseconds(header.stamp) / 1e9)
        return Pose(angles.mount().rotation, self._input.position) if angles and not self._stall.stalled else None
