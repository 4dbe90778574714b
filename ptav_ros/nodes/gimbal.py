"""The gimbal node: pan and tilt rates that keep the target in the middle of the image."""

from __future__ import annotations

import time

from geometry_msgs.msg import Twist, Vector3
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from ptav_ros.following.follower import PERIOD
from ptav_ros.following.gimbal import Gimbal
from ptav_ros.following.gimbal_angles import Angles
from ptav_ros.msg import Location
from ptav_ros.ros import topics
from ptav_ros.ros.commands import CommandPublisher
from ptav_ros.ros.following import location_of
from ptav_ros.ros.gimbal import GimbalInput
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.ros.odometry import BodyPose, OdometryInput, steady_time
from ptav_ros.ros.services import offer
from ptav_ros.ros.transforms import Transforms


class GimbalNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("gimbal", ("pan_tilt.",))
        self._gimbal = Gimbal(self.config.pan_tilt)
        self._commands: CommandPublisher | None = None
        self._input: GimbalInput | None = None

    def configure(self) -> None:
        self._commands = CommandPublisher(self, self.config.pan_tilt.topic, True, self.config.follower.frame)
        transforms = Transforms(self)
        self._input = GimbalInput(self, transforms, self._on_angles)
        OdometryInput(self, self._on_body, transforms)
        self.every(PERIOD, self._step)

    def activate(self) -> None:
        self.create_subscription(Location, topics.LOCATION, self._on_location, 10)
        offer(self, SetBool, "gimbal/enable", lambda request, _: setattr(self._gimbal, "enabled", request.data))

    def deactivate(self) -> None:
        assert self._commands
        self._commands.send(None)
        self._commands.flush()

    def cleanup(self) -> None:
        self._commands = None
        self._input = None

    def parameters_changed(self) -> None:
        self._gimbal.config = self.config.pan_tilt

    def _on_angles(self, header: Header, angles: Angles, reading: Angles) -> None:
        if taken := steady_time(self, header):
            self._gimbal.see_angles(taken, angles, reading)

    def _on_body(self, body: BodyPose) -> None:
        assert self._input
        self._input.see_body(body)
        if taken := steady_time(self, body.header):
            self._gimbal.see_odometry(taken, body.pose)

    def _on_location(self, message: Location) -> None:
        assert self._input
        self._input.image_frame = message.header.frame_id
        self._gimbal.see(steady_time(self, message.header), location_of(message))

    def _step(self) -> None:
        assert self._commands
        rates = self._gimbal.step(time.monotonic()) if self.active else None
        self._commands.send(Twist(angular=Vector3(y=rates.tilt, z=rates.pan)) if rates else None)

    def report(self) -> None:
        status = self._gimbal.status
        if status.warning:
            self.warn("status", f"The gimbal is {status.words}")
        self.diagnose(status.summary, [status.warning] if status.warning else [], {"enabled": self._gimbal.enabled})
