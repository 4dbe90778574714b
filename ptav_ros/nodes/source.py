"""The source node: plays a video, an image folder, a bag or a camera as if it were a camera driver."""

from __future__ import annotations

import time

from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media.sources import open_source
from ptav_ros.msg import TargetBox
from ptav_ros.ros import stopping, topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import image_message

FRAME_ID = "camera_optical_frame"
RESEND = 0.25
LINGER = 0.3


class SourceNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("source", ("image_topic", "source", "fps"))
        if not self.config.source:
            raise InputError("set the parameter `source` to what should be played")
        with stopping.at_once(self.destroy_node):
            self._source = open_source(self.config.source, self.config.fps, self.config.image_topic)
            self._frames = self._source.frames()
            self._next = self._message(next(self._frames))
        self._images = self.create_publisher(Image, self.config.image_topic, 2)
        self._sent = 0.0
        self._answers = self.create_subscription(TargetBox, topics.TARGET_BOX, self._play, 1)
        self._timer = self.every(0.02, self._offer_first_frame)

    @staticmethod
    def _message(frame: Frame) -> Image:
        return image_message(frame.bgr(), Header(frame_id=FRAME_ID))

    def _publish(self) -> None:
        self._next.header.stamp = self.get_clock().now().to_msg()
        self._images.publish(self._next)
        self._sent = time.monotonic()

    def _offer_first_frame(self) -> None:
        """`box` is about the first frame, so nothing else is played until the tracker has answered it."""
        if self._images.get_subscription_count() and time.monotonic() - self._sent > RESEND:
            self._publish()

    def _play(self, _: TargetBox) -> None:
        if self._sent:
            self.destroy_subscription(self._answers)
            self._timer.cancel()
            self._timer = self.every(1e-3 if self._source.live else 1 / self._source.fps, self._play_frame)
            self._read()

    def _play_frame(self) -> None:
        self._publish()
        self._read()

    def _read(self) -> None:
        if frame := next(self._frames, None):
            self._next = self._message(frame)
            return
        self.get_logger().info(f"{self.config.source} has ended")
        self._timer.cancel()
        self.every(LINGER, self.finish)
