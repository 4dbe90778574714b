"""The tracker's present target, for the recorder, which may start at any time."""

from __future__ import annotations

from ptav_ros.loop.messages import Request
from ptav_ros.msg import VerifyRequest
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import request_message


class Announcer:
    def __init__(self, node: BaseNode) -> None:
        self._publisher = node.create_publisher(VerifyRequest, topics.TARGET, topics.LATEST)
        self._last: object = None

    def announce(self, introduction: Request | None) -> None:
        """It is sent only if it is another target, or more has been learned of it."""
        if introduction and (known := (introduction.target_id, introduction.lessons)) != self._last:
            self._last = known
            self._publisher.publish(request_message(introduction, jpeg=False))
