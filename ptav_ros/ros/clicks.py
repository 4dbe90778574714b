"""The tracker node's handling of a click: the verifier outlines what is under it, and that becomes the target."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import Point, PointStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.loop.history import Entry
from ptav_ros.loop.messages import View
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds, window_message
from ptav_ros.ros.stamps import Stamps
from ptav_ros.srv import Pick, PickTarget
from ptav_ros.verifiers.picking import PIXELS

PATIENCE = 5.0  # seconds for which a click waits for a verifier that is starting, or has yet to be discovered
TIMEOUT = 30.0  # seconds after which the verifier must have died with the click


@dataclass
class _Click:
    request: Pick.Request
    entry: Entry
    made: float
    answer: Callable[[str], None]  # takes the reason why no target was set, or "" if one was
    reply: Any = None  # the verifier's, as a future, once it has been asked


class Clicks:
    def __init__(
        self, node: BaseNode, side: TrackingSide, stamps: Stamps, choose: Callable[[Box, Entry], None]
    ) -> None:
        """`choose` gets the object's box, and the frame that was clicked, which may have left the history by then."""
        self._node = node
        self._side = side
        self._stamps = stamps
        self._choose = choose
        self._verifier = node.create_client(Pick, topics.at_verifier(node.config, topics.PICK))
        self._click: _Click | None = None
        node.every(0.1, self._advance)
        # A group of its own, so that frames are tracked while the caller waits.
        node.create_service(PickTarget, "pick_target", self._on_call, callback_group=ReentrantCallbackGroup())
        node.create_subscription(
            PointStamped, topics.CLICK, lambda click: self._on_point(click.point, nanoseconds(click.header.stamp)), 1
        )
        # rqt_image_view's clicks have no stamp.
        node.create_subscription(
            Point, f"{node.config.image_topic}_mouse_left", lambda point: self._on_point(point, 0), 1
        )

    def cancel(self) -> None:
        """A later choice of target outranks a click that has not been answered yet."""
        self._give_up("a later choice took its place")

    def close(self) -> None:
        """The service is about to go, so its caller cannot be answered."""
        self._forget()

    async def _on_call(self, request: PickTarget.Request, response: PickTarget.Response) -> PickTarget.Response:
        refusal = Future(executor=self._node.executor)
        try:
            self._start(request.x, request.y, self._stamps.frame_at(nanoseconds(request.stamp)), refusal.set_result)
        except InputError as error:
            refusal.set_result(str(error))
        response.message = await refusal
        if not response.message:
            response.success = True
            response.target_id = self._side.target_id
        return response

    def _on_point(self, point: Point, stamp: int) -> None:
        frame = None
        with contextlib.suppress(InputError):  # Some viewers stamp a click with their own clock.
            frame = self._stamps.frame_at(stamp)
        try:
            self._start(point.x, point.y, frame, self._log)
        except InputError as error:
            self._log(str(error))

    def _log(self, refusal: str) -> None:
        if refusal:
            self._node.get_logger().warning(f"The click set no target: {refusal}")

    def _start(self, x: float, y: float, frame: int | None, answer: Callable[[str], None]) -> None:
        history = self._side.history
        entry = history.newest if frame is None else history.get(frame)
        if not (entry and 0 <= x < entry.frame.width and 0 <= y < entry.frame.height):
            raise InputError(f"({x:g}, {y:g}) is not in an image")
        if self._node.config.verifier == "none":
            raise InputError("picking by a point takes the fusion or sam2 verifier: draw a box instead")
        bounds = entry.frame.bounds
        window = window_message(entry.frame.window(bounds, View.of(bounds, PIXELS).size), jpeg=True)
        request = Pick.Request(window=window, x=x, y=y, tracker=self._node.get_fully_qualified_name())
        self.cancel()
        self._click = _Click(request, entry, time.monotonic(), answer)
        self._advance()

    def _advance(self) -> None:
        """Send the click once the verifier is there, and give it up once it has waited too long."""
        click = self._click
        if click is None:
            return
        waited = time.monotonic() - click.made
        if click.reply:
            if waited > TIMEOUT:
                self._give_up(f"the verifier did not answer within {TIMEOUT:g} s")
        elif waited > PATIENCE:
            self._give_up(f"no fusion or sam2 verifier was ready within {PATIENCE:g} s: try again, or draw a box")
        elif self._verifier.service_is_ready():
            click.reply = self._verifier.call_async(click.request)
            click.reply.add_done_callback(lambda _: self._on_reply(click))

    def _on_reply(self, click: _Click) -> None:
        if click is not self._click:
            return
        self._click = None
        response = click.reply.result()
        if not response.success:
            return click.answer(response.message)
        try:
            self._choose(Box(*response.box.tolist()), click.entry)
        except InputError as error:
            return click.answer(str(error))
        click.answer("")

    def _give_up(self, reason: str) -> None:
        if click := self._forget():
            click.answer(reason)

    def _forget(self) -> _Click | None:
        click = self._click
        self._click = None
        if click and click.reply and not click.reply.done():
            self._verifier.remove_pending_request(click.reply)
        return click
