"""The localizer node: the target's bearing, position and velocity, and the obstacles in the depth image."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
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
from ptav_ros.msg import Location, Obstacles
from ptav_ros.ros import topics
from ptav_ros.ros.depth import DepthPairs
from ptav_ros.ros.following import Sightings, location_message, obstacles_message
from ptav_ros.ros.gimbal import GimbalMounts
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.ros.placement import Placement
from ptav_ros.ros.poses import PosePublisher
from ptav_ros.ros.subscriptions import MatchedSubscription

RECENTLY = 1.0  # seconds
OBSTACLE_PERIOD = 0.06  # the fewest seconds between depth images that are searched for obstacles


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
        self._obstacles: Any = None
        self._placement: Placement | None = None
        self._depths: DepthPairs | None = None
        self._current: Header | None = None  # of the last frame at which the picture was known to be true
        self._is_current = True
        self._tracked = -math.inf
        self._located = -math.inf
        self._searched = -math.inf  # when a depth image last was, for obstacles
        self._image_frame = ""
        self._doubt = ""

    def configure(self) -> None:
        """What has been learned of a target lasts until the node is cleaned up."""
        self._localizer = Localizer(self.config)
        self._locations = self.create_publisher(Location, topics.LOCATION, 10)
        self._poses = PosePublisher(self)
        self._obstacles = self.create_publisher(Obstacles, topics.OBSTACLES, 2)
        self._placement = Placement(self)
        if self.config.gimbal:
            self._placement.gimbal = GimbalMounts(self, self._placement.transforms)

    def activate(self) -> None:
        if self.config.localizer.range == "depth":
            self._depths = DepthPairs(self, self._info_topic, self._on_depth, self._find_obstacles)
        MatchedSubscription(self, self._info_topic, self._on_info, {CameraInfo})
        Sightings(self, self._on_sighting)

    def deactivate(self) -> None:
        self._depths = None

    def cleanup(self) -> None:
        self._poses = None
        self._placement = None

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _on_sighting(self, header: Header, sighting: Sighting, image: Box) -> None:
        assert self._placement and self._poses
        tracking = sighting.state == State.TRACKING
        mount = self._placement.mount(header)
        camera = self._placement.camera(header, mount) if tracking else None
        self._is_current = self._picture_age.is_current(sighting.repeated, self._in_named_frame(camera))
        if self._is_current or self._current is None:
            self._current = header
        self._image_frame = header.frame_id
        if tracking and self.config.localizer.range == "height":
            self._localizer.camera_height = self._placement.camera_height(header)
        self._localizer.calibrate(self._info, image)
        self._publish(header, self._localizer.locate(sighting, camera, mount), camera, with_bearing=True)
        if tracking:
            self._tracked = time.monotonic()
        if self._depths and tracking:
            self._depths.add(header, sighting)
        if self._is_current and (belief := self._localizer.belief(sighting.time)):
            self._poses.publish_estimate(Header(stamp=header.stamp, frame_id=self._placement.fixed_frame), belief)

    def _on_depth(self, header: Header, sighting: Sighting, depth: DepthImage) -> None:
        assert self._placement
        if fix := self._localizer.add_depth(sighting, header.frame_id, depth):
            camera = self._placement.camera(header, fix.location.mount)
            self._publish(header, fix, camera, with_bearing=False)

    def _find_obstacles(self, header: Header, decode: Callable[[], DepthImage | None]) -> None:
        assert self._placement
        now = time.monotonic()
        if now - self._searched < OBSTACLE_PERIOD or not self._obstacles.get_subscription_count():
            return
        self._searched = now
        depth = decode()
        as_image = Header(stamp=header.stamp, frame_id=self._image_frame)
        mount = self._placement.mount(as_image)
        if found := depth and self._localizer.obstacles(self._image_frame, depth, mount):
            self._obstacles.publish(obstacles_message(found, header))

    def _in_named_frame(self, camera: Pose | None) -> Pose | None:
        """The pose and the velocity go by the camera's pose only where the user has named a frame for that."""
        return camera if self.config.localizer.fixed_frame else None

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
            self._poses.publish_position(stamped, fix.location, fix.position, self._in_named_frame(camera))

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
