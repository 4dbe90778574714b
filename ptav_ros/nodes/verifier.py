"""The verifier node. It sees only the windows that it is sent, so it can run on another machine, for many trackers."""

from __future__ import annotations

import itertools
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from ptav_ros.errors import InputError
from ptav_ros.msg import VerifyFeedback, VerifyRequest
from ptav_ros.ros import stopping, topics
from ptav_ros.ros.conversions import feedback_message, request_of, window_of
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.ros.subscriptions import subscribe_to_large
from ptav_ros.ros.turns import REPLACED, Click
from ptav_ros.ros.worker_link import Checked, Loaded, Picked, WorkerLink
from ptav_ros.srv import Pick


class VerifierNode(ManagedNode):
    essential = False

    def __init__(self) -> None:
        super().__init__("verifier", ("verifier", "device", "fusion.", "siamese."))
        self._worker: WorkerLink | None = None
        self._loaded = Loaded()
        self._replies: Any = None
        self._click_numbers = itertools.count()
        self._clicks: dict[str, tuple[int, Future]] = {}  # each tracker's newest, with its number
        self._checks: list[Checked] = []  # since the last report

    def configure(self) -> None:
        if self.config.verifier == "none":
            raise InputError("verifier is none, so this node has nothing to load")
        worker = WorkerLink(self.create_guard_condition(self._on_results).trigger)
        with stopping.at_once(worker.close, self.destroy_node):
            try:
                self._loaded = worker.load(self.config, self.get_logger().warning)
            except InputError as error:
                raise InputError(f"The verifier cannot load, so no target will be verified: {error}") from None
        self._worker = worker
        self.every(0.2, worker.check)

    def activate(self) -> None:
        self._replies = self.create_publisher(VerifyFeedback, topics.FEEDBACK, topics.FEEDBACK_DEPTH)
        subscribe_to_large(self, VerifyRequest, topics.REQUEST, self._on_request, topics.FROM_ALL_TRACKERS)
        if self._loaded.can_pick:
            # A group of its own, so that other callbacks run while a click waits for its answer.
            self.create_service(Pick, topics.PICK, self._on_pick, callback_group=ReentrantCallbackGroup())
        self.get_logger().info(f"The {self.config.verifier} verifier is ready on {self._loaded.device}")

    def deactivate(self) -> None:
        self._replies = None
        self._clicks.clear()

    def cleanup(self) -> None:
        assert self._worker
        self._worker.close()
        self._worker = None

    def _on_request(self, message: VerifyRequest, _: int | None) -> None:
        assert self._worker
        self._worker.send(request_of(message))

    async def _on_pick(self, request: Pick.Request, response: Pick.Response) -> Pick.Response:
        assert self._worker
        if earlier := self._clicks.get(request.tracker):
            self._answer_click(Picked(earlier[0], refusal=REPLACED))
        click = Click(request.tracker, next(self._click_numbers), window_of(request.window), request.x, request.y)
        answer = Future(executor=self.executor)
        self._clicks[click.tracker] = click.number, answer
        self._worker.send(click)
        picked = await answer
        response.message = picked.refusal
        if picked.box:
            response.success = True
            response.box = [float(value) for value in picked.box]
        return response

    def _answer_click(self, picked: Picked) -> None:
        for tracker, (number, answer) in list(self._clicks.items()):
            if number == picked.number:
                del self._clicks[tracker]
                answer.set_result(picked)

    def _on_results(self) -> None:
        for result in self._worker.results() if self._worker else ():
            if isinstance(result, Picked):
                self._answer_click(result)
            elif self._replies:
                self._replies.publish(feedback_message(result.feedback, self._loaded.device))
                self._checks.append(result)

    def report(self) -> None:
        values = {
            "device": self._loaded.device,
            "targets": len({check.feedback.target_id for check in self._checks}),
            "requests a second": len(self._checks),
            "time a request (ms)": 1000 * sum(check.seconds for check in self._checks) / max(1, len(self._checks)),
        }
        self.diagnose("ready", [], values)
        self._checks.clear()
