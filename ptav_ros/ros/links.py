"""The tracker node's end of its conversation with the verifier."""

from __future__ import annotations

import math
import time

from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.msg import VerifyFeedback, VerifyRequest
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import feedback_of, request_message
from ptav_ros.ros.dds import DEAF_CURE

LONG_SILENCE = 10.0  # seconds, which no check takes


class VerifierLink:
    def __init__(self, node: BaseNode, side: TrackingSide) -> None:
        config = node.config
        self._side = side
        self._jpeg = config.compress or config.side == "robot"
        self._name = node.resolve_topic_name(topics.verifier_name(config))
        self._requests = node.create_publisher(VerifyRequest, topics.at_verifier(config, topics.REQUEST), topics.LATEST)
        node.create_subscription(
            VerifyFeedback, topics.at_verifier(config, topics.FEEDBACK), self._on_feedback, topics.FEEDBACK_DEPTH
        )
        self._asked_frame = -1
        self._asked_at = 0.0
        self._waiting_since = math.inf  # when the first request since the last reply was sent
        self._device = "unknown"
        self._round_trip = 0.0

    def ask(self) -> None:
        if request := self._side.request():
            self._asked_frame = request.frame
            self._asked_at = time.monotonic()
            self._waiting_since = min(self._waiting_since, self._asked_at)
            self._requests.publish(request_message(request, self._jpeg))

    def _on_feedback(self, message: VerifyFeedback) -> None:
        if message.target_id != self._side.target_id:  # A shared verifier's replies go to all its trackers.
            return
        self._device = message.device
        self._waiting_since = math.inf
        if message.frame == self._asked_frame:
            self._round_trip = time.monotonic() - self._asked_at
        self._side.receive(feedback_of(message))
        self.ask()

    def why_silent(self) -> str:
        if not self._requests.get_subscription_count():
            return f"the verifier is not answering: {self._name} is loading, inactive or not running"
        if time.monotonic() - self._waiting_since > LONG_SILENCE:
            return f"the verifier is not answering. If it runs, Fast DDS has left it or this node deaf: {DEAF_CURE}"
        return "the verifier is not answering"

    def report(self) -> dict[str, object]:
        return {"verifier device": self._device, "verifier round trip (ms)": 1000 * self._round_trip}
