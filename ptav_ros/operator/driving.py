"""Follow and Stop. Following that a page started lasts only while that page is present."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

from std_msgs.msg import Empty
from std_srvs.srv import SetBool, Trigger

from ptav_ros.errors import InputError
from ptav_ros.msg import FollowStatus
from ptav_ros.operator.calls import Handover, Service
from ptav_ros.operator.viewer import Viewer
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode

HEARTBEAT_PERIOD = 0.1  # seconds
SILENT = 1.0  # seconds without a status after which the follower's last one is not shown
SETTLING = 1.0  # seconds after a call in which a status may still be from before it


class Driving:
    """`follow` and `stop` run on the server's thread, and all else on the node's."""

    def __init__(self, node: BaseNode, handover: Handover) -> None:
        self._node = node
        self._handover = handover
        self._lease = Service(node, handover, Trigger, topics.ENABLE_WHILE_HEARD, "follower")
        self._enable = Service(node, handover, SetBool, topics.ENABLE, "follower")
        self._heartbeats = node.create_publisher(Empty, topics.HEARTBEAT, 1)
        self._timer = node.every(HEARTBEAT_PERIOD, self._beat)
        self._timer.cancel()
        self._status: Any = None
        self._status_time = -math.inf
        self._holder: Viewer | None = None
        self._held_since = 0.0
        self._stops = 0
        self._cut_off = -math.inf  # when we ended the last following, if that was for a lost connection

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        subscription = self._node.create_subscription(
            FollowStatus, topics.FOLLOW_STATUS, self._on_status, topics.LATEST
        )
        yield
        self._node.destroy_subscription(subscription)

    async def follow(self, viewer: Viewer) -> None:
        if not viewer.present:
            raise InputError("the connection is too slow to stop the robot in time")
        stops = self._stops
        self._handover.submit(lambda: self._hold(viewer))
        try:
            await self._lease.call()
        except InputError:  # The call may yet arrive, after the operator has been told that it failed.
            self._handover.submit(self.release)
            raise
        if self._stops != stops:  # They are two services, so that Stop may have overtaken the call.
            await self.stop()

    async def stop(self) -> None:
        self._stops += 1
        self._handover.submit(lambda: self._hold(None))
        await self._enable.call(data=False)

    def _hold(self, viewer: Viewer | None) -> None:
        self._holder = viewer
        self._held_since = time.monotonic()
        self._cut_off = -math.inf
        if viewer:
            self._timer.reset()
        else:
            self._timer.cancel()

    def _beat(self) -> None:
        if self._holder and self._holder.present:
            self._heartbeats.publish(Empty())
        elif self._holder:
            self._node.get_logger().warning("The page that started following has lost its connection: stopping")
            self.release()
            self._cut_off = time.monotonic()

    def release(self) -> None:
        """End following that is ours, sooner than the missing heartbeats would."""
        if self._holder:
            self._hold(None)
            self._enable.client.call_async(SetBool.Request(data=False))

    def _on_status(self, status: FollowStatus) -> None:
        self._status = status
        self._status_time = time.monotonic()
        # Following has ended, or is now someone else's, which our leaving must not end nor our heartbeats prolong.
        if self._holder and not status.leased and self._status_time - self._held_since > SETTLING:
            self._hold(None)
        if status.enabled and self._status_time - self._cut_off > SETTLING:
            self._cut_off = -math.inf

    def describe(self, viewer: Viewer) -> dict[str, Any] | None:
        """None where there is no follower."""
        if not (self._status or self._node.config.follow or self._enable.client.service_is_ready()):
            return None
        is_heard = time.monotonic() - self._status_time < SILENT
        status = self._status if is_heard else FollowStatus(reason="the follower is not answering")
        reason = "not following" if status.reason == "disabled" else status.reason
        if is_heard and not status.enabled and math.isfinite(self._cut_off):
            reason = "stopped: the page that started it was hidden or lost its connection"
        return {
            "reason": reason,
            "distance": status.distance,
            "lacks": status.lacks,
            "can_start": is_heard and (not status.enabled or status.activity == FollowStatus.HALTED),
            "yours": viewer is self._holder,
        }
