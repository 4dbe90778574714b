"""The source node: plays a video, an image folder, a bag, a stream or a camera as if it were a camera driver."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import CameraInfo, Image, RegionOfInterest
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.media.sources import open_source
from ptav_ros.msg import TargetBox
from ptav_ros.ros import stopping, topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import image_message, stamp_at

FRAME_ID = "camera_optical_frame"
RESEND = 0.25  # seconds between offers of the first frame
LINGER = 0.3  # seconds for the last frame to be answered


class _Closed(Exception):
    """The node is closing, so the player must stop."""


class SourceNode(BaseNode):
    """A thread plays, since reading a stream that has dropped blocks until it returns."""

    def __init__(self) -> None:
        super().__init__("source", ("image_topic", "source", "fps"))
        config = self.config
        if not config.source:
            raise InputError("set the parameter `source` to what should be played")
        with stopping.at_once(self.destroy_node):
            self._source = open_source(config.source, config.fps, config.image_topic, patience=math.inf)
        calibration = self._source.calibration
        self._frame_id = calibration.frame_id if calibration and calibration.frame_id else FRAME_ID
        self._images = self.create_publisher(Image, config.image_topic, 2)
        info_topic = config.localizer.camera_info_topic or topics.info_topic_beside(self._images.topic_name)
        self._infos = self.create_publisher(CameraInfo, info_topic, 2) if calibration else None
        self._verifier = self.resolve_topic_name(topics.verifier_name(config))
        self._verifier_started = threading.Event()
        self._answered = threading.Event()
        self._closing = threading.Event()
        self._publishing = threading.Lock()
        self._failure: Exception | None = None
        self._player = threading.Thread(target=self._run, daemon=True)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.create_subscription(TargetBox, topics.TARGET_BOX, self._on_box, 1)

    def start(self) -> None:
        self._player.start()
        self.every(0.1, self._watch_player)

    def close(self) -> None:
        with self._publishing:
            self._closing.set()
        if self._player.is_alive():
            self._player.join(1.0)

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        """A verifier that has said why it cannot load is waited for no longer."""
        for status in array.status:
            if status.name == self._verifier and (status.message == "ready" or status.level != DiagnosticStatus.OK):
                self._verifier_started.set()

    def _on_box(self, _: TargetBox) -> None:
        self._answered.set()

    def _watch_player(self) -> None:
        if self._failure:
            raise self._failure
        if not self._player.is_alive():
            self.finish()

    def _run(self) -> None:
        try:
            self._play()
        except _Closed:
            return
        except Exception as error:
            self._failure = error

    def _play(self) -> None:
        if self.config.verifier != "none" and not self._source.live:
            self.get_logger().info(f"Waiting for {self._verifier} before playing {self.config.source}")
            self._wait_until(self._verifier_started.is_set)
        self._wait_until(self._images.get_subscription_count)  # before reading, so that a live frame is not old
        frames = self._source.timed()
        first = next(frames)
        first_stamp = self._offer(image_message(first.frame.bgr(), Header()))
        began = time.monotonic()
        for frame, seconds in frames:
            image = image_message(frame.bgr(), Header())
            if self._source.live:
                self._publish(image, self._now())
            else:
                self._closing.wait(began + seconds - first.time - time.monotonic())
                self._publish(image, first_stamp + round(1e9 * (seconds - first.time)))
        self.get_logger().info(f"{self.config.source} has ended")
        self._closing.wait(LINGER)

    def _offer(self, image: Image) -> int:
        """`box` is about the first frame, so nothing else is played until the tracker has answered it."""
        self._answered.clear()
        while True:
            stamp = self._now()
            self._publish(image, stamp)
            if self._answered.wait(RESEND):
                return stamp

    def _wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            if self._closing.wait(0.05):
                raise _Closed

    def _now(self) -> int:
        """A simulated clock that nothing drives stays at zero, which would read as no stamp."""
        return self.get_clock().now().nanoseconds or time.time_ns()

    def _publish(self, image: Image, stamp: int) -> None:
        image.header = Header(stamp=stamp_at(stamp), frame_id=self._frame_id)
        with self._publishing:
            if self._closing.is_set():
                raise _Closed
            if self._infos and (calibration := self._source.calibration):
                roi = RegionOfInterest(**calibration.roi)
                self._infos.publish(CameraInfo(header=image.header, roi=roi, **calibration.fields))
            self._images.publish(image)
