"""Depth images, paired with the boxes of the same moment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from ptav_ros.errors import InputError
from ptav_ros.media.samples import read_samples
from ptav_ros.msg import TargetBox
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.optional import require
from ptav_ros.ros.subscriptions import MatchedSubscription

ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
QUEUE = 15
SLOP = 0.03


def depth_of(message: Image) -> np.ndarray:
    if message.encoding not in ENCODINGS:
        raise InputError(f"its encoding is {message.encoding!r}, not 16UC1 (millimetres) or 32FC1 (metres)")
    return read_samples(message, 1, ENCODINGS[message.encoding])


class DepthPairs:
    def __init__(self, node: BaseNode, topic: str, on_pair: Callable[[TargetBox, np.ndarray], None]) -> None:
        self._filters = require("message_filters", "localizer.range:=depth")
        self._node, self._on_pair = node, on_pair
        self._stamps = [0, 0]
        self._restart()
        self.subscription = MatchedSubscription(node, topic, lambda image: self._add(1, image), {Image}, depth=5)

    def _restart(self) -> None:
        self._inputs = [self._filters.SimpleFilter(), self._filters.SimpleFilter()]
        pairs = self._filters.ApproximateTimeSynchronizer(self._inputs, queue_size=QUEUE, slop=SLOP)
        pairs.registerCallback(self._paired)

    def add_target(self, target: TargetBox) -> None:
        self._add(0, target)

    def _add(self, index: int, message: Any) -> None:
        stamp = nanoseconds(message.header.stamp)
        if (
            stamp < self._stamps[index] - 0.5e9
        ):  # A synchroniser keeps its latest stamps, so it would never match again.
            self._stamps = [0, 0]
            self._restart()
        self._stamps[index] = stamp
        self._inputs[index].signalMessage(message)

    def _paired(self, target: TargetBox, image: Image) -> None:
        try:
            depth = depth_of(image)
        except InputError as error:
            self._node.warn("depth", f"Dropped a depth image: {error}")
        else:
            self._on_pair(target, depth)
