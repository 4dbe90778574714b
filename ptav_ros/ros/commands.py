"""Velocity commands that end in a stop, and then leave their topic to others."""

from __future__ import annotations

import math
import os
import time
from pathlib import Path

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from std_msgs.msg import Header

from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.graph import RUN_FOLDER

ZEROS_FOR = 0.5  # seconds after the last command
DISCOVERY = 5.0  # seconds after a restart in which the base may still be finding the new publisher


def _is_first_start(name: str) -> bool:
    """Whether this is known to be the first node of its name in its launch. On a full disk, it is not."""
    try:
        Path(os.environ[RUN_FOLDER], f"{name}.started").touch(exist_ok=False)
    except (KeyError, OSError):
        return False
    return True


class CommandPublisher:
    """Make it in `configure`, and call `send` at every step."""

    def __init__(self, node: BaseNode, topic: str, stamped: bool, frame: str) -> None:
        self._node = node
        self._kind = TwistStamped if stamped else Twist
        self._frame = frame
        self._publisher = node.create_publisher(self._kind, topic, 10)
        self._made = time.monotonic()
        self._silent_from = -math.inf
        # A node that died may have left the base driving on its last command.
        self._owes_a_stop = not _is_first_start(node.get_name())
        self._listeners = 0

    def send(self, twist: Twist | None) -> None:
        """With no command it sends zero for a while, and is then silent."""
        now = time.monotonic()
        if self._owes_a_stop:
            self._stop_each_new_listener(now)
        if twist is not None:
            self._silent_from = max(self._silent_from, now + ZEROS_FOR)
            self._publish(twist)
        elif now < self._silent_from:
            self._publish(Twist())

    def flush(self) -> None:
        """Wait briefly for the base to have what was sent, before the process ends."""
        self._publisher.wait_for_all_acked(Duration(seconds=0.3))

    def type_mismatch(self, parameter: str) -> str:
        """A warning if a subscriber takes another type. `parameter` is the one that chooses it."""
        topic = self._publisher.topic_name
        ours = f"geometry_msgs/msg/{self._kind.__name__}"
        others = {info.topic_type for info in self._node.get_subscriptions_info_by_topic(topic)} - {ours}
        if not others:
            return ""
        return (
            f"A subscriber of {topic} takes {', '.join(sorted(others))}, but the {self._node.get_name()} sends {ours}, "
            f"so it hears nothing: set {parameter}:={str(self._kind is Twist).lower()}"
        )

    def _stop_each_new_listener(self, now: float) -> None:
        listeners = self._publisher.get_subscription_count()
        if listeners > self._listeners:
            self._silent_from = now + 2 * ZEROS_FOR
        self._listeners = listeners
        self._owes_a_stop = not listeners or now - self._made < DISCOVERY

    def _publish(self, twist: Twist) -> None:
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._frame)
        self._publisher.publish(TwistStamped(header=header, twist=twist) if self._kind is TwistStamped else twist)
