"""The localizer node: the target's bearing, position and velocity, while it is TRACKING."""

from __future__ import annotations

import math
import time
from typing import Any

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from ptav_ros.box import Box
from ptav_ros.following.depth_range import DepthImage
from ptav_ros.following.geometry import Pose
from ptav_ros.following.localizer import Fix, Localizer
from ptav_ros.following.messages import Sighting
from ptav_ros.following.picture_age import PictureAge
from ptav_ros.loop.messages import State
from ptav_ros.msg import Location
from ptav_ros.ros import topics
from ptav_ros.ros.depth import DepthPairs
from ptav_ros.ros.following import Sightings, location_message
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.ros.poses import PosePublisher
from ptav_ros.ros.subscriptions import MatchedSubscription
from ptav_ros.ros.transforms import CameraPoses

RECENTLY = 1.0  # seconds


class LocalizerNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("localizer", ("image_topic", "localizer."))
        settings = self.config.localizer
        beside = topics.info_topic_beside(self.resolve_topic_name(self.config.image_topic))
        self._info_topic = self.resolve_topic_name(settings.camera_info_topic or beside)
        self._localizer = Localizer(self.config)
        self._picture_age = PictureAge(self.config.use_sim_time)
        self._info: CameraInfo | None = None
        self._locations: Any = None
        self._poses: PosePublisher | None = None
        self._cameras: CameraPoses | None = None
        self._depths: DepthPairs | None = None
        self._current: Header | None = None  # of the last frame at which the picture was known to be true
        self._is_current = True
        self._tracked = -math.inf
        self._located = -math.inf
        self._doubt = ""

    def configure(self) -> None:
        """What has been learned of a target lasts until the node is cleaned up."""
        self._localizer = Localizer(self.config)
        self._locations = self.create_publisher(Location, topics.LOCATION, 10)
        self._poses = PosePublisher(self)
        if fixed_frame := self.config.localizer.fixed_frame:
            self._cameras = CameraPoses(self, fixed_frame)

    def activate(self) -> None:
        if self.config.localizer.range == "depth":
            self._depths = DepthPairs(self, self._info_topic, self._on_depth)
        MatchedSubscription(self, self._info_topic, self._on_info, {CameraInfo})
        Sightings(self, self._on_sighting)

    def deactivate(self) -> None:
        self._depths = None

    def cleanup(self) -> None:
        self._poses = None
        self._cameras = None

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _on_sighting(self, header: Header, sighting: Sighting, image: Box) -> None:
        tracking = sighting.state == State.TRACKING
        camera = self._cameras.at(header) if self._cameras and tracking else None
        self._is_current = self._picture_age.is_current(sighting.repeated, camera)
        if self._is_current or self._current is None:
            self._current = header
        self._localizer.calibrate(self._info, image)
        self._publish(header, self._localizer.locate(sighting, camera), camera, with_bearing=True)
        if tracking:
            self._tracked = time.monotonic()
        if self._depths and tracking:
            self._depths.add(header, sighting)

    def _on_depth(self, header: Header, sighting: Sighting, depth: DepthImage) -> None:
        if fix := self._localizer.add_depth(sighting, header.frame_id, depth):
            self._publish(header, fix, self._cameras.at(header) if self._cameras else None, with_bearing=False)

    def _publish(self, header: Header, fix: Fix, camera: Pose | None, with_bearing: bool) -> None:
        assert self._poses and self._current
        if not fix.superseded:
            self._locations.publish(location_message(fix.location, header))
        self._doubt = fix.location.doubt or self._doubt
        if fix.bearing is not None and with_bearing:
            self._poses.publish_bearing(header, fix.bearing)
        if fix.position is not None:
            self._located = time.monotonic()
            # Whoever drives on the pose judges it by its stamp, so a frozen picture keeps the stamp that it first had.
            stamped = header if self._is_current else self._current
            self._poses.publish_position(stamped, fix.location.target_id, fix.position, camera)

    def report(self) -> None:
        now = time.monotonic()
        source = self.config.localizer.range
        problems = {}
        if fault := self._localizer.calibration_fault:
            problems["calibration"] = f"Ignoring the calibration on {self._info_topic}: {fault}"
        if source != "none" and now - self._tracked < RECENTLY < now - self._located:
            cause = self._doubt if self._localizer.calibrated else f"no calibration on {self._info_topic}"
            problems["range"] = f"There is a bearing but no pose: {cause}"
        for kind, text in problems.items():
            self.warn(kind, text)
        self.diagnose("ready", list(problems.values()), {"range": source, "calibrated": self._localizer.calibrated})
