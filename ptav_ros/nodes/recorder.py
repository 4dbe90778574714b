"""The recorder node: keeps the last seconds of images, boxes and verdicts, and writes them when there is a reason."""

from __future__ import annotations

import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CompressedImage, Image
from std_srvs.srv import Trigger

from ptav_ros.errors import InputError
from ptav_ros.loop.messages import State
from ptav_ros.loop.saved import target_bytes
from ptav_ros.media.encodings import Decoder, is_plain_jpeg
from ptav_ros.msg import TargetBox, VerifyFeedback, VerifyRequest
from ptav_ros.recording.folder import MEGABYTE, RecordFolder
from ptav_ros.recording.format import FRAMING, message_types, most_bytes, write_record
from ptav_ros.recording.losses import LONG_DOUBT, Losses
from ptav_ros.recording.reel import Item, Kind, Reel
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import as_bytes, request_of
from ptav_ros.ros.priority import give_way
from ptav_ros.ros.services import offer
from ptav_ros.ros.stored import home_folder
from ptav_ros.ros.subscriptions import MatchedSubscription, subscribe_to_large

JPEG_QUALITY = 90
IMAGE_QUEUE = 4


class Order(NamedTuple):
    """A record that is being gathered."""

    path: Path
    reason: str
    moment: float


class RecorderNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("recorder", ("image_topic", "shared_verifier", "recorder."))
        config = self.config.recorder
        folder = Path(config.folder).expanduser().absolute() if config.folder else home_folder() / "records"
        self._folder = RecordFolder(folder, config.disk_mb * MEGABYTE)
        # Half of the memory is for a record that is being written, while the reel goes on.
        capacity = min(config.memory_mb * MEGABYTE // 2, config.disk_mb * MEGABYTE - FRAMING)
        self._reel = Reel(config.before + LONG_DOUBT, capacity)
        self._losses = Losses()
        self._decoder = Decoder()
        self._epoch = time.time() - time.monotonic()
        self._target_id = 0
        self._order: Order | None = None
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[Path] | None = None
        self._last_record = ""
        self._failure = ""
        self._images = MatchedSubscription(
            self, self.config.image_topic, self._on_image, {Image, CompressedImage}, IMAGE_QUEUE
        )

    def start(self) -> None:
        message_types()  # now, so that a record at shutdown is quick
        give_way()  # A busy computer leaves images out of the record before it delays a box.
        self.create_subscription(TargetBox, topics.TARGET_BOX, self._on_box, 100)
        subscribe_to_large(self, VerifyRequest, topics.TARGET, self._on_target, topics.LATEST)
        feedback = topics.at_verifier(self.config, topics.FEEDBACK)
        self.create_subscription(VerifyFeedback, feedback, self._on_verdict, topics.FEEDBACK_DEPTH)
        offer(self, Trigger, topics.SAVE_RECORD, self._on_request)
        self.every(0.1, self._write_if_due)
        self.every(1.0, self._report)
        try:
            self._folder.check(0)
        except InputError as error:
            self._fail(error)

    def close(self) -> None:
        """A record that is being gathered is written with what it has."""
        self._finish_writing()
        self._start_writing()
        self._finish_writing()

    def _now(self) -> float:
        """Seconds since 1970, which go on steadily whatever the system's clock or a simulator's does."""
        return self._epoch + time.monotonic()

    def _keep(self, kind: Kind, data: bytes, target_id: int = 0) -> None:
        self._reel.add(Item(kind, self._now(), data, target_id))
        self._write_if_due()

    def _on_image(self, message: Any) -> None:
        if not is_plain_jpeg(message):
            try:
                pixels = self._decoder.decode(message).pixels
            except InputError:  # The tracker reports it.
                return
            data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
            message = CompressedImage(header=message.header, data=as_bytes(data))
        message.format = "jpeg"
        self._keep(Kind.IMAGE, serialize_message(message))

    def _on_box(self, message: TargetBox) -> None:
        self._target_id = message.target_id
        self._keep(Kind.BOX, serialize_message(message), message.target_id)
        moment = self._losses.see(message.target_id, State(message.state), self._now())
        if moment is not None and self.config.recorder.on_loss:
            self._gather("loss", moment)

    def _on_target(self, message: VerifyRequest, _: int | None) -> None:
        self._keep(Kind.TARGET, target_bytes(request_of(message)), message.target_id)

    def _on_verdict(self, message: VerifyFeedback) -> None:
        if message.target_id == self._target_id:  # A shared verifier's replies go to all its trackers.
            message.lessons = []
            self._keep(Kind.VERDICT, serialize_message(message), message.target_id)

    def _on_request(self, _: Trigger.Request, response: Trigger.Response) -> None:
        if not self._reel.has_images_since(self._now() - self.config.recorder.before - LONG_DOUBT):
            raise InputError(f"there is nothing to record: no image has lately come on {self._images.topic}")
        self._folder.check(self._reel.size)
        response.message = str(self._gather("request", self._now()))

    def _gather(self, reason: str, moment: float) -> Path:
        config = self.config.recorder
        self._reel.gather(moment - config.before, moment + config.after)
        self._order = self._order or Order(self._folder.new_path(reason), reason, moment)
        return self._order.path

    def _write_if_due(self) -> None:
        if self._writing and self._writing.done():
            self._finish_writing()
        if not self._writing and self._reel.is_due(self._now()):
            self._start_writing()

    def _start_writing(self) -> None:
        if self._order:
            self._writing = self._writer.submit(self._write, self._order, self._reel.take())
            self._order = None

    def _write(self, order: Order, items: list[Item]) -> Path:
        with self._folder.writing(order.path, most_bytes(items)) as file:
            write_record(file, items, order.reason, order.moment)
        return order.path

    def _finish_writing(self) -> None:
        writing, self._writing = self._writing, None
        if not writing:
            return
        try:
            self._last_record = str(writing.result())
        except InputError as error:
            self._fail(error)
        else:
            self._failure = ""
            self.get_logger().info(f"Wrote {self._last_record}")

    def _fail(self, error: InputError) -> None:
        self._failure = str(error)
        self.get_logger().error(self._failure)

    def _report(self) -> None:
        values = {
            "seconds held": self._reel.seconds,
            "megabytes held": self._reel.size / MEGABYTE,
            "last record": self._last_record,
        }
        summary = "recording" if self._order or self._writing else "ready"
        self.diagnose(summary, [self._failure] if self._failure else [], values)
