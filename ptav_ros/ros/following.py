"""Between what the localizer and the follower work with, and its messages."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import Twist
from std_msgs.msg import Header

from ptav_ros import msg
from ptav_ros.box import Box
from ptav_ros.following.follower import Follower
from ptav_ros.following.geometry import Pose
from ptav_ros.following.messages import Command, Location, Sighting
from ptav_ros.following.obstacles import DEPTH, Obstacles, View
from ptav_ros.loop.messages import State
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import estimate_of, nanoseconds

QUEUE = 10
STILL = 0.05  # m/s or rad/s, under which the robot does not count as moving


class Sightings:
    """Joins each box to its frame's facts, whichever of the two comes first."""

    def __init__(self, node: BaseNode, on_sighting: Callable[[Header, Sighting, Box], None]) -> None:
        """`on_sighting` also gets the image's header and bounds."""
        self._on_sighting = on_sighting
        self._facts: deque[msg.FrameFacts] = deque(maxlen=3 * QUEUE)
        self._waiting: deque[msg.TargetBox] = deque(maxlen=QUEUE)
        node.create_subscription(msg.FrameFacts, topics.FRAME_FACTS, self._on_facts, QUEUE)
        node.create_subscription(msg.TargetBox, topics.TARGET_BOX, self._on_box, QUEUE)

    def _on_facts(self, facts: msg.FrameFacts) -> None:
        self._facts.append(facts)
        if box := next((box for box in self._waiting if box.header.stamp == facts.header.stamp), None):
            while self._waiting.popleft() is not box:
                pass
            self._join(box, facts)

    def _on_box(self, box: msg.TargetBox) -> None:
        facts = next((facts for facts in reversed(self._facts) if facts.header.stamp == box.header.stamp), None)
        if facts is None and box.state != msg.TargetBox.TRACKING and self._facts:
            facts = self._facts[-1]  # A silent camera's LOST has no frame, and bad news must not wait.
        if facts is None:
            self._waiting.append(box)
        else:
            self._waiting.clear()
            self._join(box, facts)

    def _join(self, box: msg.TargetBox, facts: msg.FrameFacts) -> None:
        estimate = estimate_of(box)
        sighting = Sighting(
            time=nanoseconds(box.header.stamp) / 1e9 or time.monotonic(),
            target_id=box.target_id,
            state=estimate.state,
            box=estimate.box,
            repeated=facts.repeated,
            scale=facts.scale or None,
            verified=nanoseconds(box.verified_stamp) / 1e9 or None,
            confidence=box.confidence,
        )
        self._on_sighting(box.header, sighting, Box(0, 0, facts.width, facts.height))


def location_message(location: Location, header: Header) -> msg.Location:
    return msg.Location(
        header=header,
        target_id=location.target_id,
        state=int(location.state),
        repeated=location.repeated,
        azimuth=location.azimuth,
        elevation=location.elevation,
        range=float(location.range or 0.0),
        range_age=float(location.range_age),
        first_range=float(location.first_range or 0.0),
        rough=location.rough,
        doubt=location.doubt,
        hidden=location.hidden,
        range_error=float(location.range_error),
        verified_age=float(location.verified_age),
        least=float(location.least),
        unverified=location.unverified,
        half_view=location.half_view,
        mount=np.append(*location.mount).tolist() if location.mount else [],
    )


def location_of(message: msg.Location) -> Location:
    return Location(
        target_id=message.target_id,
        state=State(message.state),
        repeated=message.repeated,
        azimuth=message.azimuth,
        elevation=message.elevation,
        range=message.range or None,
        range_age=message.range_age,
        first_range=message.first_range or None,
        rough=message.rough,
        doubt=message.doubt,
        hidden=message.hidden,
        range_error=message.range_error,
        verified_age=message.verified_age,
        least=message.least,
        unverified=message.unverified,
        half_view=message.half_view,
        mount=Pose(np.reshape(message.mount[:9], (3, 3)), np.array(message.mount[9:])) if message.mount else None,
    )


def obstacles_message(obstacles: Obstacles, header: Header) -> msg.Obstacles:
    view = obstacles.view
    return msg.Obstacles(
        header=header,
        points=obstacles.points.ravel().tolist(),
        origin=view.origin.astype(np.float32),
        heading=float(view.heading),
        half_view=float(view.half_view),
        lowest=float(view.lowest),
        highest=float(view.highest),
        floor=float(obstacles.floor),
        checksum=obstacles.checksum,
    )


def obstacles_of(message: msg.Obstacles) -> Obstacles:
    view = View(np.array(message.origin, float), message.heading, message.half_view, message.lowest, message.highest)
    return Obstacles(DEPTH, np.array(message.points, float).reshape(-1, 3), view, message.floor, message.checksum)


def twist_of(command: Command) -> Twist:
    twist = Twist()
    twist.linear.x = float(command.forward)
    twist.linear.y = float(command.left)
    twist.linear.z = float(command.climb)
    twist.angular.z = float(command.yaw)
    return twist


def status_message(follower: Follower, header: Header) -> msg.FollowStatus:
    command = follower.command
    moving = max(abs(speed) for speed in command) > STILL
    waiting = follower.status.summary == "following" and not moving
    return msg.FollowStatus(
        header=header,
        enabled=follower.enabled,
        leased=follower.permit.leased,
        moving=bool(moving),
        activity=int(follower.activity),
        reason="following: the target is near enough" if waiting else follower.status.words,
        warning=follower.status.warning,
        lacks=follower.lacks,
        distance=0.0 if follower.guesses_distance else float(follower.distance or 0.0),
        set_distance=float(follower.config.distance),
    )
