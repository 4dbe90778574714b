"""The tracker's services, for a ground station whose commands do not say which frame they were chosen on."""

from __future__ import annotations

from typing import Any

from builtin_interfaces.msg import Time
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.mavlink.camera import Done
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import box_fields, nanoseconds, stamp_at
from ptav_ros.srv import PickTarget, SetTarget


class RemoteTargets:
    """A choice is made on the frame that is `delay` seconds older than the newest."""

    def __init__(self, node: BaseNode, delay: float) -> None:
        self._pick = node.create_client(PickTarget, "pick_target")
        self._set = node.create_client(SetTarget, "set_target")
        self._clear = node.create_client(Trigger, "clear_target")
        self._delay = round(delay * 1e9)
        self._stamp = Time()

    def see(self, header: Header) -> None:
        if self._delay:
            self._stamp = stamp_at(max(nanoseconds(header.stamp) - self._delay, 0))

    def pick(self, x: float, y: float, done: Done) -> None:
        _call(self._pick, PickTarget.Request(x=x, y=y, stamp=self._stamp), done)

    def set(self, box: Box, done: Done) -> None:
        _call(self._set, SetTarget.Request(stamp=self._stamp, **box_fields(box)), done)

    def clear(self, done: Done) -> None:
        _call(self._clear, Trigger.Request(), done)


def _call(client: Any, request: Any, done: Done) -> None:
    def answered(future: Any) -> None:
        response = future.result()
        done("" if response.success else response.message)

    if not client.service_is_ready():
        raise InputError("the tracker is not running")
    client.call_async(request).add_done_callback(answered)
