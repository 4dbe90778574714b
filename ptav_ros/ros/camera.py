"""The camera's frames, and the reason when they do not come."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media.encodings import Decoder
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.dds import DEAF_CURE, DEFAULT_SEGMENT, profile_variable, shipped_profile
from ptav_ros.ros.drops import Drops
from ptav_ros.ros.subscriptions import MatchedSubscription

SILENCE = 3.0  # seconds
STEADY = 30  # large frames that show that the transport can carry them: a few get through by luck


def transport_cure() -> str:
    return (
        "Fast DDS's default shared memory holds only 512 kB, too little for large images: start the camera driver "
        f"with {profile_variable()}={shipped_profile()}, or use its compressed topic"
    )


@dataclass
class _Period:
    """Sums since the last report."""

    start: float
    drops_before: int
    frames: int = 0
    busy: float = 0.0  # seconds spent on the frames
    ages: float = 0.0


class Camera:
    def __init__(self, node: BaseNode, topic: str, on_frame: Callable[[Frame, Header], None]) -> None:
        # An image that overflows a reliable camera's shared memory is often completed only as the next one comes.
        # At 720p and 30 Hz, a queue of one lost half of them, and this one 5%. Under overload it costs a frame of lag.
        self._link = MatchedSubscription(node, topic, self._receive, {Image, CompressedImage}, depth=2)
        self.topic = self._link.topic
        self.unreadable = 0
        self._node = node
        self._on_frame = on_frame
        self._decoder = Decoder()
        self._drops = Drops()
        self._received = 0
        self._bytes = 0  # of the last message
        self._period = _Period(time.monotonic(), drops_before=0)

    def close(self) -> None:
        self._link.close()

    def _receive(self, message: Any) -> None:
        self._received += 1
        self._bytes = len(message.data)
        stamp = nanoseconds(message.header.stamp)
        self._drops.note(stamp, self._link.number)
        try:
            frame = self._decoder.decode(message)
        except InputError as error:
            self.unreadable += 1
            self._node.warn("unreadable", f"Dropped a frame on {self.topic} ({self.unreadable} so far): {error}")
            return
        self._on_frame(frame, message.header)
        self._period.frames += 1
        self._period.ages += (self._node.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else 0.0
        self._period.busy += time.monotonic() - self._link.last_arrival

    def report(self) -> tuple[list[str], dict[str, object]]:
        """Problems and figures since the last report. The problems are also logged."""
        now = time.monotonic()
        period = self._period
        span = now - period.start
        problem = self._problem(
            now - self._link.last_arrival, self._drops.count - period.drops_before, period.busy / span
        )
        if problem:
            self._node.warn("camera", problem)
        values = {
            "image topic": self.topic,
            "input rate (Hz)": period.frames / span,
            "frame age (ms)": 1000 * period.ages / max(1, period.frames),
            "dropped frames": self._drops.count,
            "unreadable frames": self.unreadable,
        }
        self._period = _Period(now, self._drops.count)
        return [problem] if problem else [], values

    def _problem(self, silence: float, missing: int, load: float) -> str:
        if silence > SILENCE:
            if self._node.config.source:
                return f"No images on {self.topic}: the source is waiting, for the verifier or for its next frame"
            if not self._node.count_publishers(self.topic):
                return f"No images on {self.topic}: nothing publishes it. Start the camera, or set image_topic"
            if not self._link.form:
                return f"No images on {self.topic}: its type is neither Image nor CompressedImage"
            worked = self._received >= STEADY or 0 < self._bytes <= DEFAULT_SEGMENT
            cure = f"Fast DDS has left this node deaf: {DEAF_CURE}" if worked else transport_cure()
            return f"No images on {self.topic}, though it has a publisher. If that is sending: {cure}"
        if missing <= 0.1 * self._period.frames:
            return ""
        lost = f"{missing} of {missing + self._period.frames} frames on {self.topic} were dropped"
        if load > 0.4:
            return f"{lost}: they come faster than they can be tracked, and the newest wins. Lower the camera's rate"
        if self._bytes > DEFAULT_SEGMENT and not self._node.config.source:  # Our source has the cure already.
            return f"{lost} on the way. {transport_cure()}"
        return f"{lost} before they reached the tracker. Check the camera's rate, the network and the CPU's load"
