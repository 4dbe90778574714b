"""The tracker node's handling of a click: the verifier outlines what is under it, and that becomes the target."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from geometry_msgs.msg import Point, PointStamped

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.loop.history import Entry, History
from ptav_ros.loop.messages import View
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds, window_message
from ptav_ros.ros.stamps import Stamps
from ptav_ros.srv import Pick
from ptav_ros.verifiers.picking import PIXELS

PATIENCE = 5.0  # seconds for which a click waits for a verifier that is starting, or has yet to be discovered


class Unsent(NamedTuple):
    request: Pick.Request
    entry: Entry
    deadline: float


class Clicks:
    def __init__(self, node: BaseNode, history: History, stamps: Stamps, choose: Callable[[Box, Entry], None]) -> None:
        """`choose` gets the object's box, and the frame that was clicked, which may have left the history by then."""
        self._node = node
        self._history = history
        self._stamps = stamps
        self._choose = choose
        self._verifier = node.create_client(Pick, topics.at_verifier(node.config, topics.PICK))
        self._unsent: Unsent | None = None
        self._pending: Any = None
        node.every(0.1, self._send)
        node.create_subscription(
            PointStamped, topics.CLICK, lambda click: self._pick(click.point, nanoseconds(click.header.stamp)), 1
        )
        # rqt_image_view's clicks have no stamp.
        node.create_subscription(Point, f"{node.config.image_topic}_mouse_left", lambda point: self._pick(point, 0), 1)

    def cancel(self) -> None:
        """A later choice of target outranks a click that has not been answered yet."""
        if self._pending and not self._pending.done():
            self._verifier.remove_pending_request(self._pending)
        self._pending = None
        self._unsent = None

    def _refuse(self, reason: object) -> None:
        self._node.get_logger().warning(f"The click set no target: {reason}")

    def _pick(self, point: Point, stamp: int) -> None:
        entry = self._history.newest
        with contextlib.suppress(InputError):  # Some viewers stamp a click with their own clock.
            if (number := self._stamps.frame_at(stamp)) is not None:
                entry = self._history.get(number)
        if not (entry and 0 <= point.x < entry.frame.width and 0 <= point.y < entry.frame.height):
            return self._refuse(f"({point.x:g}, {point.y:g}) is not in an image")
        if self._node.config.verifier == "none":
            return self._refuse("that takes the fusion or sam2 verifier")
        bounds = entry.frame.bounds
        window = window_message(entry.frame.window(bounds, View.of(bounds, PIXELS).size), jpeg=True)
        request = Pick.Request(window=window, x=point.x, y=point.y, tracker=self._node.get_fully_qualified_name())
        self.cancel()
        self._unsent = Unsent(request, entry, time.monotonic() + PATIENCE)
        self._send()

    def _send(self) -> None:
        if self._unsent is None:
            return
        request, entry, deadline = self._unsent
        if time.monotonic() > deadline:
            self._unsent = None
            self._refuse(f"no fusion or sam2 verifier was ready within {PATIENCE:g} s")
        elif self._verifier.service_is_ready():
            self._unsent = None
            self._pending = self._verifier.call_async(request)
            self._pending.add_done_callback(lambda future: self._picked(future, entry))

    def _picked(self, future: Any, entry: Entry) -> None:
        if future is not self._pending:
            return
        self._pending = None
        response = future.result()
        if not response.success:
            return self._refuse(response.message)
        try:
            self._choose(Box(*response.box.tolist()), entry)
        except InputError as error:
            self._refuse(error)
