"""The camera's frames, each joined to what the tracker made of it."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from std_msgs.msg import Header

from ptav_ros.frame import Frame
from ptav_ros.msg import Overlay
from ptav_ros.operator.picture import Picture
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.camera import Camera
from ptav_ros.ros.conversions import estimate_of, nanoseconds

WAITING = 8  # frames that wait for their overlays, and overlays for their frames
UNANSWERED = 0.5  # seconds after which frames are shown bare, since the tracker is not answering them
LONGEST_LAG = 30.0  # seconds. A stamp that is older is from another clock, such as a bag's.


class _Arrival(NamedTuple):
    frame: Frame
    stamp: int
    time: float
    lag: float  # seconds from the stamp to the arrival


class Feed:
    def __init__(self, node: BaseNode, show: Callable[[Picture], None]) -> None:
        self._node = node
        self._show = show
        self._frames: deque[_Arrival] = deque(maxlen=WAITING)
        self._overlays: deque[Overlay] = deque(maxlen=WAITING)
        self._unanswered_since = math.inf
        self._camera = Camera(node, node.config.image_topic, self._on_frame)
        self._subscription = node.create_subscription(Overlay, topics.OVERLAY, self._on_overlay, 2)

    def close(self) -> None:
        self._camera.close()
        self._node.destroy_subscription(self._subscription)

    def _on_frame(self, frame: Frame, header: Header) -> None:
        now = time.monotonic()
        stamp = nanoseconds(header.stamp)
        lag = (self._node.get_clock().now().nanoseconds - stamp) / 1e9
        arrival = _Arrival(frame, stamp, now, lag if stamp and 0 < lag < LONGEST_LAG else 0.0)
        self._frames.append(arrival)
        self._unanswered_since = min(self._unanswered_since, now)
        self._join()
        if now - self._unanswered_since > UNANSWERED:
            self._show(_picture(arrival, None))

    def _on_overlay(self, overlay: Overlay) -> None:
        self._overlays.append(overlay)
        self._join()

    def _join(self) -> None:
        """Show the newest frame that has its overlay, and drop all that came before them."""
        overlays = {nanoseconds(overlay.target.header.stamp): overlay for overlay in self._overlays}
        arrival = next((arrival for arrival in reversed(self._frames) if arrival.stamp in overlays), None)
        if arrival is None:
            return
        overlay = overlays[arrival.stamp]
        _drop_through(self._frames, arrival)
        _drop_through(self._overlays, overlay)
        self._unanswered_since = math.inf
        self._show(_picture(arrival, overlay))


def _drop_through(queue: deque[Any], last: object) -> None:
    while queue.popleft() is not last:
        pass


def _rounded(values: Any) -> list[float]:
    return [round(float(value), 1) for value in values]


def _picture(arrival: _Arrival, overlay: Overlay | None) -> Picture:
    facts: dict[str, Any] = {"stamp": str(arrival.stamp), "arrived": arrival.time, "lag": arrival.lag, "target": None}
    if overlay:
        state, box, confidence = estimate_of(overlay.target)
        facts["target"] = {
            "id": overlay.target.target_id,
            "state": state.name,
            "confidence": round(confidence, 3),
            "box": _rounded(box) if box else None,
            "outline": [_rounded(contour.points) for contour in overlay.outline],
            "neighbours": [_rounded(neighbour.box) for neighbour in overlay.neighbours],
        }
    return Picture(arrival.frame, facts)
