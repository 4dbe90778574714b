"""Between the tracker's messages and the localizer's sightings, and between locations and their messages."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

from std_msgs.msg import Header

from ptav_ros import msg
from ptav_ros.box import Box
from ptav_ros.following.messages import Location, Sighting
from ptav_ros.loop.messages import State
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import estimate_of, nanoseconds

QUEUE = 10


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
    )
