"""Depth images, paired with the sightings of the same moment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.following.depth_range import DepthImage
from ptav_ros.following.messages import Sighting
from ptav_ros.media.depth import read_depth
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.optional import require
from ptav_ros.ros.subscriptions import MatchedSubscription
from ptav_ros.ros.topics import info_topic_beside

QUEUE = 15
SLOP = 0.03  # seconds
JUMP_BACK = 0.5e9  # nanoseconds
_SIGHTINGS, _IMAGES = range(2)


class _Stamped(NamedTuple):
    header: Header
    sighting: Sighting


class DepthPairs:
    """`on_image` gets each depth image's header, and a function that decodes it, whether or not it is paired."""

    def __init__(
        self,
        node: BaseNode,
        image_info_topic: str,
        on_pair: Callable[[Header, Sighting, DepthImage], None],
        on_image: Callable[[Header, Callable[[], DepthImage | None]], None],
    ) -> None:
        self._filters = require("message_filters", "localizer.range:=depth")
        self._node = node
        self._on_pair = on_pair
        self._on_any = on_image
        self._decoded: tuple[Any, DepthImage | None] = None, None  # the last message, and what it holds
        self._info: CameraInfo | None = None
        self._stamps = [0, 0]
        self._inputs = self._synchronise()
        topic = node.config.localizer.depth_topic
        images = MatchedSubscription(node, topic, self._on_image, {Image, CompressedImage}, depth=5)
        info_topic = info_topic_beside(images.topic)
        if info_topic != image_info_topic:
            MatchedSubscription(node, info_topic, self._on_info, {CameraInfo})

    def add(self, header: Header, sighting: Sighting) -> None:
        self._add(_SIGHTINGS, _Stamped(header, sighting))

    def _on_image(self, image: Image | CompressedImage) -> None:
        self._add(_IMAGES, image)
        self._on_any(image.header, lambda: self._decode(image))

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _synchronise(self) -> list[Any]:
        inputs = [self._filters.SimpleFilter(), self._filters.SimpleFilter()]
        pairs = self._filters.ApproximateTimeSynchronizer(inputs, queue_size=QUEUE, slop=SLOP)
        pairs.registerCallback(self._paired)
        return inputs

    def _add(self, index: int, message: Any) -> None:
        stamp = nanoseconds(message.header.stamp)
        # A synchroniser keeps its latest stamps, so after a jump back it would never match again.
        if stamp < self._stamps[index] - JUMP_BACK:
            self._stamps = [0, 0]
            self._inputs = self._synchronise()
        self._stamps[index] = stamp
        self._inputs[index].signalMessage(message)

    def _paired(self, stamped: _Stamped, image: Image | CompressedImage) -> None:
        if depth := self._decode(image):
            self._on_pair(*stamped, depth)

    def _decode(self, image: Image | CompressedImage) -> DepthImage | None:
        if image is not self._decoded[0]:
            try:
                self._decoded = image, DepthImage(read_depth(image), image.header.frame_id, self._info)
            except InputError as error:
                self._node.warn("depth", f"Dropped a depth image: {error}")
                self._decoded = image, None
        return self._decoded[1]
