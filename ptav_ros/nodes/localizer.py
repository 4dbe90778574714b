"""The localizer node: the target's bearing, position and velocity, while it is TRACKING."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped, TwistStamped, Vector3, Vector3Stamped
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.following import ranging
from ptav_ros.following.projection import Projection
from ptav_ros.following.velocity import VelocityFilter
from ptav_ros.msg import TargetBox
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import box_of, nanoseconds
from ptav_ros.ros.depth import DepthPairs
from ptav_ros.ros.optional import require
from ptav_ros.ros.subscriptions import MatchedSubscription

OLDEST_TRANSFORM = 0.1e9
NO_RANGE = {
    "depth": "no valid depth under the box, or no depth image with the same stamp",
    "height": "the box is cut off by the image's top or bottom",
    "ground": "the target's foot is out of view, or not on the ground in front of the camera",
}


def _vector(values: np.ndarray) -> Vector3:
    return Vector3(x=float(values[0]), y=float(values[1]), z=float(values[2]))


class LocalizerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("localizer", ("image_topic", "localizer."))
        self._settings = settings = self.config.localizer
        self._image: Box | None = None
        self._info: CameraInfo | None = None
        self._filter, self._target_id = VelocityFilter(), 0
        self._held = self._located = 0.0
        self._bearings = self.create_publisher(Vector3Stamped, topics.TARGET_BEARING, 10)
        self._poses = self.create_publisher(PoseStamped, topics.TARGET_POSE, 10)
        self._velocities = self.create_publisher(TwistStamped, "target_velocity", 10)
        self._depth = DepthPairs(self, settings.depth_topic, self._on_depth) if settings.range == "depth" else None
        self._open_tf()
        folder = self.resolve_topic_name(self.config.image_topic).removesuffix("/compressed").rpartition("/")[0]
        info_topic = settings.camera_info_topic or f"{folder}/camera_info"
        self._calibration = MatchedSubscription(
            self, info_topic, lambda info: setattr(self, "_info", info), {CameraInfo}
        )
        self.create_subscription(CameraInfo, topics.IMAGE_SIZE, self._on_size, topics.LATEST)
        self.create_subscription(TargetBox, topics.TARGET_BOX, self._on_target, 10)
        self.every(1.0, self._report)

    def _open_tf(self) -> None:
        self._broadcaster: Any = None
        if self._settings.fixed_frame:
            self._tf = require("tf2_ros", "localizer.fixed_frame")
            self._transforms = self._tf.Buffer(node=self)
            self._listener = self._tf.TransformListener(self._transforms, self)
        if self._settings.target_frame and self._settings.range != "none":
            try:
                self._broadcaster = require("tf2_ros", "The target's TF frame").TransformBroadcaster(self)
            except InputError as error:
                self.get_logger().error(f"{error}. The pose is published without it")

    def _on_size(self, size: CameraInfo) -> None:
        self._image = Box(0, 0, size.width, size.height)

    def _projection(self, image: Box) -> Projection:
        setting = self._settings.rectified
        rectified = "rect" in self.config.image_topic if setting == "auto" else setting == "true"
        try:
            return Projection.of(self._info, image, rectified) if self._info else Projection.assumed(image)
        except InputError as error:
            self.warn("calibration", f"Ignoring {self._calibration.topic}: {error}")
            return Projection.assumed(image)

    def _on_target(self, target: TargetBox) -> None:
        if target.state != TargetBox.TRACKING or not self._image:
            return
        self._held = time.monotonic()
        box, projection = box_of(target), self._projection(self._image)
        ray = projection.ray(box.cx, box.cy)
        self._bearings.publish(Vector3Stamped(header=target.header, vector=_vector(ray / np.linalg.norm(ray))))
        if self._depth:
            self._depth.add_target(target)
        elif self._settings.range == "height":
            self._locate(target, ranging.from_height(projection, box, self._settings.target_height))
        elif self._settings.range == "ground" and (pose := self._camera_pose(target.header)):
            self._locate(target, ranging.from_ground(projection, box, *pose))

    def _on_depth(self, target: TargetBox, depth: np.ndarray) -> None:
        assert self._image
        self._locate(target, ranging.from_depth(depth, box_of(target), self._image))

    def _camera_pose(self, header: Header) -> tuple[np.ndarray, np.ndarray] | None:
        """In the fixed frame, at the image's stamp, or just before it where TF has not got that far."""
        frames, stamp = (self._settings.fixed_frame, header.frame_id), Time.from_msg(header.stamp)
        try:
            at = stamp if self._transforms.can_transform(*frames, stamp) else Time()
            found = self._transforms.lookup_transform(*frames, at)
        except self._tf.TransformException as error:
            self.warn("tf", f"No transform from {frames[1]!r} to {frames[0]!r}: {error}")
            return None
        if (
            nanoseconds(found.header.stamp)
            and abs(stamp.nanoseconds - nanoseconds(found.header.stamp)) > OLDEST_TRANSFORM
        ):
            self.warn("tf", f"The transform from {frames[1]!r} to {frames[0]!r} is over 0.1 s from the image's stamp")
            return None
        q, t = found.transform.rotation, found.transform.translation
        return Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), np.array([t.x, t.y, t.z])

    def _locate(self, target: TargetBox, depth: float | None) -> None:
        assert self._image
        projection, header = self._projection(self._image), target.header
        if depth is None or not projection.calibrated:
            return
        self._located = time.monotonic()
        position = depth * projection.ray(target.center_x, target.center_y)
        pose = PoseStamped(header=header)
        pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = position.tolist()
        self._poses.publish(pose)
        if self._broadcaster:
            name = f"{self.get_namespace()}/{self._settings.target_frame}".lstrip("/")
            frame = TransformStamped(header=header, child_frame_id=name)
            frame.transform.translation = _vector(position)
            self._broadcaster.sendTransform(frame)
        if self._settings.fixed_frame:
            if not (camera := self._camera_pose(header)):
                return
            position = camera[0] @ position + camera[1]
            header = Header(stamp=header.stamp, frame_id=self._settings.fixed_frame)
        if target.target_id != self._target_id:
            self._filter, self._target_id = VelocityFilter(), target.target_id
        velocity = TwistStamped(header=header)
        velocity.twist.linear = _vector(self._filter.update(nanoseconds(header.stamp) / 1e9, position, depth))
        self._velocities.publish(velocity)

    def _report(self) -> None:
        now, problems = time.monotonic(), []
        calibrated = bool(self._image and self._projection(self._image).calibrated)
        if self._settings.range != "none" and now - self._held < 1.0 < now - self._located:
            cause = NO_RANGE[self._settings.range] if calibrated else f"no calibration on {self._calibration.topic}"
            problems.append(f"There is a bearing but no pose: {cause}")
            self.warn("range", problems[0])
        self.diagnose("ready", problems, {"range": self._settings.range, "calibrated": calibrated})
