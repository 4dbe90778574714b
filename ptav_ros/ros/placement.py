"""Where the camera is at an image's stamp: on the robot, and in the fixed frame."""

from __future__ import annotations

from collections.abc import Callable

from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.following.geometry import Pose, camera_mount
from ptav_ros.following.motion import PoseHistory
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.odometry import BodyPose, OdometryInput
from ptav_ros.ros.optional import require
from ptav_ros.ros.transforms import Transforms

CARRIED_ON = 0.3  # seconds for which the robot is taken to keep the velocity in its newest odometry
FOOTPRINT = "base_footprint"  # the frame on the floor under a robot, by REP 120
LOOKING_UP = 0.7  # the upward part of a z axis that cannot be a camera's optical axis


class Placement:
    """The fixed frame is `localizer.fixed_frame` if that is set, and otherwise the odometry's."""

    def __init__(self, node: BaseNode) -> None:
        self.fixed_frame = node.config.localizer.fixed_frame
        if self.fixed_frame and not node.config.gimbal:
            require("tf2_ros", "localizer.fixed_frame")
        self.transforms = Transforms(node)
        #: Gives the mount of a camera that turns on the robot.
        self.gimbal: Callable[[Header], Pose | None] | None = None
        self._node = node
        self._bodies = PoseHistory()
        OdometryInput(node, self._on_body)

    def mount(self, header: Header) -> Pose | None:
        """The optical frame on the robot."""
        if self.gimbal:
            return self.gimbal(header)
        try:
            mount = self.transforms.at(self._node.config.follower.frame, header)
        except InputError:
            height = self._node.config.localizer.camera_height
            return camera_mount(z=height) if height else None
        # Many drivers name the camera's own link, with x forward and z up, in place of its optical frame.
        return mount @ camera_mount() if mount.rotation[2, 2] > LOOKING_UP else mount

    def camera_height(self, header: Header) -> float:
        """Metres above the floor, or 0 if that is not known."""
        try:
            return self._node.config.localizer.camera_height or float(self.transforms.at(FOOTPRINT, header).position[2])
        except InputError:
            return 0.0

    def camera(self, header: Header, mount: Pose | None) -> Pose | None:
        """The optical frame in the fixed frame."""
        settings = self._node.config.localizer
        if not settings.fixed_frame:
            # The ground's range needs the camera's true height and tilt. Elsewhere they matter little.
            exact = settings.range == "ground" or self.gimbal
            return None if exact and not mount else self._by_odometry(header, mount or camera_mount())
        try:
            return self.transforms.at(self.fixed_frame, header)
        except InputError as error:
            camera = mount and self._by_odometry(header, mount)
            if not camera:
                self._node.warn("tf", f"The camera's pose is unknown: {error}")
            return camera

    def _on_body(self, body: BodyPose) -> None:
        if self._node.config.localizer.fixed_frame not in ("", body.header.frame_id):
            return
        self.fixed_frame = body.header.frame_id
        time = nanoseconds(body.header.stamp) / 1e9
        speed = body.twist.linear
        ahead = Pose.planar(*(CARRIED_ON * part for part in (speed.x, speed.y, body.twist.angular.z, speed.z)))
        self._bodies.add(time, body.pose)
        self._bodies.add(time + CARRIED_ON, body.pose @ ahead)

    def _by_odometry(self, header: Header, mount: Pose) -> Pose | None:
        time = nanoseconds(header.stamp) / 1e9
        return self._bodies.at(time) @ mount if time and self._bodies.spans(time) else None
