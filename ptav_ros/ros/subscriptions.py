"""Subscriptions to messages that travel in fragments, such as images."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription

from ptav_ros.ros.base import BaseNode


def subscribe_to_large(
    node: BaseNode, kind: type, topic: str, callback: Callable[[Any, int | None], None], qos: QoSProfile
) -> Any:
    """`callback` gets each message and, where ROS gives it, the publisher's count of it.

    A message that its publisher withdraws half way stays in Fast DDS's queue with no content, and Fast DDS would try to
    deserialize it for ever, without returning. Taken as bytes, it is merely empty.
    """

    def receive(data: bytes, number: int | None) -> None:
        if not data:
            return
        try:
            message = deserialize_message(data, kind)
        except RuntimeError:
            node.warn(topic, f"Dropped a message on {topic}: it is not a whole {kind.__name__}")
        else:
            callback(message, number)

    if not hasattr(Subscription, "CallbackType"):  # Humble's callbacks get only the message.
        return node.create_subscription(kind, topic, lambda data: receive(data, None), qos, raw=True)
    return node.create_subscription(
        kind, topic, lambda data, info: receive(data, info["publication_sequence_number"]), qos, raw=True
    )


class Form(NamedTuple):
    kind: type
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy


class MatchedSubscription:
    """Takes the publishers' type and quality of service.

    Best effort would lose large frames that a reliable publisher sends, and a volatile subscription would miss a
    calibration that was latched before it began.
    """

    def __init__(
        self, node: BaseNode, topic: str, callback: Callable[[Any], None], kinds: set[type], depth: int = 1
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self.last_arrival = time.monotonic()
        self.form: Form | None = None
        self.number: int | None = None  # the publisher's count of the last message
        self._node = node
        self._callback = callback
        self._depth = depth
        self._kinds = {f"sensor_msgs/msg/{kind.__name__}": kind for kind in kinds}
        self._subscription: Any = None
        self._timer = node.every(0.1, self._connect)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        if self._subscription:
            self._node.destroy_subscription(self._subscription)

    def _connect(self) -> None:
        if self.form and time.monotonic() - self.last_arrival < 0.2:
            return
        publishers = [p for p in self._node.get_publishers_info_by_topic(self.topic) if p.topic_type in self._kinds]
        if not publishers:
            return
        reliable = all(p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in publishers)
        latched = all(p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in publishers)
        form = Form(
            self._kinds[publishers[-1].topic_type],
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        exists = self._subscription in self._node.subscriptions  # A lifecycle transition may have destroyed it.
        if form == self.form and exists:
            return
        if exists:
            self._node.destroy_subscription(self._subscription)
        self.form = form
        qos = QoSProfile(depth=self._depth, reliability=form.reliability, durability=form.durability)
        self._subscription = subscribe_to_large(self._node, form.kind, self.topic, self._receive, qos)

    def _receive(self, message: Any, number: int | None) -> None:
        self.last_arrival = time.monotonic()
        self.number = number
        self._callback(message)
