"""The verifier node. It sees only the windows that it is sent, so it can run on another machine."""

from __future__ import annotations

import gc
import time
from typing import Any

from ptav_ros.errors import InputError
from ptav_ros.loop.verifying import Verifier, VerifyingSide
from ptav_ros.msg import VerifyFeedback, VerifyRequest
from ptav_ros.ros import stopping, topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import feedback_message, request_of, window_of
from ptav_ros.ros.services import offer
from ptav_ros.ros.subscriptions import subscribe_to_large
from ptav_ros.srv import Pick
from ptav_ros.verifiers import make_verifier


class VerifierNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("verifier", ("verifier", "device", "siamese."))
        self._answered, self._seconds, self._problem = 0, 0.0, ""
        self.every(1.0, self._report)
        with stopping.at_once(self.destroy_node):
            self._verifier = self._load()
        if self._verifier:
            self._side = VerifyingSide(self._verifier)
            self._replies = self.create_publisher(VerifyFeedback, topics.FEEDBACK, 10)
            subscribe_to_large(self, VerifyRequest, topics.REQUEST, self._on_request, topics.LATEST)
            if hasattr(self._verifier, "pick"):
                offer(self, Pick, topics.PICK, self._on_pick)
            self.get_logger().info(f"The {self.config.verifier} verifier is ready on {self._verifier.device}")
            gc.freeze()

    def _load(self) -> Verifier | None:
        try:
            verifier = make_verifier(self.config)
        except InputError as error:
            self._problem = f"The tracker runs unverified: {error}"
            self.get_logger().error(self._problem)
            return None
        if verifier:
            verifier.warm_up()
        return verifier

    def _on_request(self, message: VerifyRequest, _: int | None) -> None:
        started = time.monotonic()
        feedback = self._side.answer(request_of(message))
        self._replies.publish(feedback_message(feedback, self._side.verifier.device))
        self._answered += 1
        self._seconds += time.monotonic() - started

    def _on_pick(self, request: Pick.Request, response: Pick.Response) -> None:
        verifier: Any = self._verifier
        response.box = list(verifier.pick(window_of(request.window), request.x, request.y))

    def _report(self) -> None:
        values = {
            "device": self._verifier.device if self._verifier else "none",
            "requests a second": self._answered,
            "time a request (ms)": 1000 * self._seconds / max(1, self._answered),
        }
        self.diagnose("ready" if self._verifier else "not running", [self._problem] if self._problem else [], values)
        self._answered, self._seconds = 0, 0.0
