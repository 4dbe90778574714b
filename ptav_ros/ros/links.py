"""The tracker node's end of its conversation with the verifier."""

from __future__ import annotations

import time

from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.msg import VerifyFeedback, VerifyRequest
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import feedback_of, request_message


class VerifierLink:
    def __init__(self, node: BaseNode, side: TrackingSide) -> None:
        self._side, self._jpeg = side, node.config.compress or node.config.side == "robot"
        self._requests = node.create_publisher(VerifyRequest, topics.REQUEST, topics.LATEST)
        node.create_subscription(VerifyFeedback, topics.FEEDBACK, self._on_feedback, 10)
        self._asked = -1, 0.0
        self._device, self._round_trip = "unknown", 0.0

    def ask(self) -> None:
        if request := self._side.request():
            self._asked = request.frame, time.monotonic()
            self._requests.publish(request_message(request, self._jpeg))

    def _on_feedback(self, message: VerifyFeedback) -> None:
        self._device = message.device
        if message.frame == self._asked[0]:
            self._round_trip = time.monotonic() - self._asked[1]
        self._side.receive(feedback_of(message))
        self.ask()

    def report(self) -> dict[str, object]:
        return {"verifier device": self._device, "verifier round trip (ms)": 1000 * self._round_trip}
