"""The follower node: velocity commands, only while it is enabled and its inputs are fresh."""

from __future__ import annotations

import math
import os
import time
from pathlib import Path
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from ptav_ros.following.follower import PERIOD, Follower
from ptav_ros.following.messages import Command
from ptav_ros.msg import Location
from ptav_ros.ros import topics
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.following import location_of
from ptav_ros.ros.graph import RUN_FOLDER
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.ros.services import offer

ZEROS_FOR = 0.5  # seconds. After that, a disabled follower is silent and leaves `cmd_vel` to others.
DISCOVERY = 5.0  # seconds after a restart in which the base may still be finding the new publisher


def _is_first_start() -> bool:
    """Whether this is known to be the first follower of its launch. On a full disk, it is not."""
    try:
        Path(os.environ[RUN_FOLDER], "follower.started").touch(exist_ok=False)
    except (KeyError, OSError):
        return False
    return True


class FollowerNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("follower", ("follower.",))
        self._follower = Follower(self.config.follower, unverified=self.config.verifier == "none")
        self._kind = TwistStamped if self.config.follower.stamped else Twist
        self._commands: Any = None
        self._silent_from = -math.inf
        # A follower that died may have left the base driving on its last command.
        self._owes_a_stop = not _is_first_start()
        self._configured_at = -math.inf
        self._listeners = 0

    def configure(self) -> None:
        self._commands = self.create_publisher(self._kind, self.config.follower.topic, 10)
        self._configured_at = time.monotonic()
        self.every(PERIOD, self._step)

    def activate(self) -> None:
        self.create_subscription(Location, topics.LOCATION, self._on_location, 10)
        offer(self, SetBool, "follower/enable", lambda request, _: self._enable(request.data))

    def deactivate(self) -> None:
        if self._follower.enabled:
            self._enable(False)
            self._commands.wait_for_all_acked(Duration(seconds=0.3))

    def parameters_changed(self) -> None:
        self._follower.config = self.config.follower

    def _on_location(self, message: Location) -> None:
        now = time.monotonic()
        stamp = nanoseconds(message.header.stamp)
        taken = now - (self.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else None
        self._follower.see(now, taken, location_of(message))

    def _enable(self, enabled: bool) -> None:
        now = time.monotonic()
        if self._follower.enabled and not enabled:
            self._silent_from = now + ZEROS_FOR
            self._send(Command())
        self._follower.enable(now, enabled)

    def _step(self) -> None:
        now = time.monotonic()
        if self._owes_a_stop:
            self._stop_each_new_listener(now)
        command = self._follower.step(now)
        if self._follower.enabled or now < self._silent_from:
            self._send(command)

    def _stop_each_new_listener(self, now: float) -> None:
        listeners = self._commands.get_subscription_count()
        if listeners > self._listeners:
            self._silent_from = now + 2 * ZEROS_FOR
        self._listeners = listeners
        self._owes_a_stop = not listeners or now - self._configured_at < DISCOVERY

    def _send(self, command: Command) -> None:
        twist = Twist()
        twist.linear.x = float(command.forward)
        twist.angular.z = float(command.yaw)
        twist.linear.z = float(command.climb)
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self.config.follower.frame)
        self._commands.publish(TwistStamped(header=header, twist=twist) if self._kind is TwistStamped else twist)

    def report(self) -> None:
        summary, warning = self._follower.status
        problems = {kind: text for kind, text in (("type", self._type_mismatch()), ("status", warning)) if text}
        for kind, text in problems.items():
            self.warn(kind, text if kind == "type" else f"{summary.capitalize()}: {text}")
        self.diagnose(summary, list(problems.values()), {"enabled": self._follower.enabled})

    def _type_mismatch(self) -> str:
        topic = self._commands.topic_name
        ours = f"geometry_msgs/msg/{self._kind.__name__}"
        others = {info.topic_type for info in self.get_subscriptions_info_by_topic(topic)} - {ours}
        if not others:
            return ""
        return (
            f"A subscriber of {topic} takes {', '.join(sorted(others))}, but the follower sends {ours}, "
            f"so it hears nothing: set follower.stamped:={str(not self.config.follower.stamped).lower()}"
        )
