"""The follower node: velocity commands, only while it is enabled and its inputs are fresh."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Empty, Header
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import MarkerArray

from ptav_ros.errors import InputError
from ptav_ros.following.air import pilot_for
from ptav_ros.following.errand import Ending, Outcome
from ptav_ros.following.follower import PERIOD, Follower
from ptav_ros.following.obstacles import of_scan
from ptav_ros.msg import FollowStatus, Location, Obstacles
from ptav_ros.ros import topics
from ptav_ros.ros.commands import CommandPublisher
from ptav_ros.ros.errands import Errands
from ptav_ros.ros.following import location_of, obstacles_of, status_message, twist_of
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.ros.markers import markers_of
from ptav_ros.ros.odometry import BodyPose, OdometryInput, steady_time
from ptav_ros.ros.services import offer
from ptav_ros.ros.transforms import Transforms

STATUS_PERIOD = 0.2  # seconds


class FollowerNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("follower", ("follower.",))
        self._follower = Follower(self.config.follower, self.config.verifier == "none", pilot_for(self.config))
        self._commands: CommandPublisher | None = None
        self._errands: Errands | None = None
        self._transforms: Transforms | None = None
        self._statuses: Any = None
        self._markers: Any = None

    def configure(self) -> None:
        settings = self.config.follower
        self._commands = CommandPublisher(self, settings.topic, settings.stamped, settings.frame)
        self._statuses = self.create_publisher(FollowStatus, topics.FOLLOW_STATUS, topics.LATEST)
        self._markers = self.create_publisher(MarkerArray, topics.MARKERS, 1)
        self._errands = Errands(self, self._switch)
        self._transforms = Transforms(self)
        self.every(PERIOD, self._step)
        self.every(STATUS_PERIOD, self._tell)

    def activate(self) -> None:
        self.create_subscription(Location, topics.LOCATION, self._on_location, 10)
        self.create_subscription(Obstacles, topics.OBSTACLES, self._on_obstacles, 2)
        self.create_subscription(Empty, topics.HEARTBEAT, lambda _: self._follower.permit.renew(time.monotonic()), 1)
        self.create_subscription(LaserScan, self.config.follower.scan_topic, self._on_scan, qos_profile_sensor_data)
        OdometryInput(self, self._on_body, self._transforms)
        offer(self, SetBool, topics.ENABLE, lambda request, _: self._switch(request.data))
        offer(self, Trigger, topics.ENABLE_WHILE_HEARD, lambda *_: self._switch(True, leased=True))

    def deactivate(self) -> None:
        assert self._commands
        if self._follower.enabled:
            self._switch(False)
            self._commands.flush()

    def cleanup(self) -> None:
        assert self._errands
        self._errands.close()
        self._errands = None
        self._commands = None
        self._transforms = None

    def parameters_changed(self) -> None:
        settings = self.config.follower
        asked = self._errands and self._errands.distance
        self._follower.config = replace(settings, distance=asked or settings.distance)

    def _on_location(self, message: Location) -> None:
        self._follower.see(time.monotonic(), steady_time(self, message.header), location_of(message))

    def _on_body(self, body: BodyPose) -> None:
        now = time.monotonic()
        self._follower.see_odometry(now, steady_time(self, body.header) or now, body.pose)

    def _on_obstacles(self, message: Obstacles) -> None:
        if taken := steady_time(self, message.header):
            self._follower.see_obstacles(time.monotonic(), taken, obstacles_of(message))

    def _on_scan(self, scan: LaserScan) -> None:
        assert self._transforms
        try:
            taken = steady_time(self, scan.header)
            if taken is None:
                raise InputError("it has no stamp")
            obstacles = of_scan(scan, self._transforms.at(self.config.follower.frame, scan.header))
        except InputError as error:
            remedy = "Put that right, or go without it by follower.scan_topic:=none"
            self._follower.sensor_fault = f"the laser scan cannot be used: {error}. {remedy}"
        else:
            self._follower.sensor_fault = ""
            self._follower.see_obstacles(time.monotonic(), taken, obstacles)

    def _switch(self, enabled: bool, leased: bool = False) -> None:
        assert self._commands and self._errands
        if enabled and not self._follower.enabled and self._follower.lacks:
            self.warn("lacks", f"Following with {self._follower.lacks}")
        self._follower.enable(time.monotonic(), enabled, leased)
        if not enabled:
            self._commands.send(None)
            self._errands.end(Ending(Outcome.DISABLED, "the follower was disabled"))
        self.parameters_changed()

    def _step(self) -> None:
        assert self._commands and self._errands
        follower = self._follower
        now = time.monotonic()
        activity = follower.activity
        command = follower.step(now)
        self._errands.step(now, follower)
        self._commands.send(twist_of(command) if follower.enabled else None)
        if follower.activity != activity:
            self._tell()

    def _tell(self) -> None:
        assert self._errands
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self.config.follower.frame)
        status = status_message(self._follower, header)
        self._statuses.publish(status)
        self._errands.give_feedback(status)
        if self._markers.get_subscription_count():
            self._markers.publish(markers_of(self._follower, time.monotonic(), header))

    def report(self) -> None:
        assert self._commands
        follower = self._follower
        summary, warning = follower.status
        if mismatch := self._commands.type_mismatch("follower.stamped"):
            self.warn("type", mismatch)
        if warning:
            self.warn("status", f"{summary.capitalize()}: {warning}")
        problems = [text for text in (mismatch, warning) if text]
        self.diagnose(summary, problems, {"enabled": follower.enabled, "lacks": follower.lacks or "nothing"})
