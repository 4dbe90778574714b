"""A range on the ground, from a camera that is far above the target.

From there a crouch or hidden legs hardly move the box's foot, so the checks that a low camera needs would only raise
false alarms. What can mislead is ground that has risen: the target is then nearer than it seems, and looks larger.
"""

from __future__ import annotations

import math
import statistics

from ptav_ros.following.cues import AGREE, nearest
from ptav_ros.following.geometry import Pose
from ptav_ros.following.ranging import Depth, Extent, Reading

FAR_ABOVE = 5.0  # times the target's height
LEARNING = 3.0  # seconds, in which the verifier also corrects the operator's box
# A car's box grows by up to half across its corners as the view of it changes. `nearest` allows the rest of that.
TURNING = 1.3

OUT_OF_VIEW = "the box's foot is out of view, or near the horizon"
RISEN = "the target looks too large for its place on the ground, so the ground may have risen"


def is_far_above(camera: Pose, target_height: float) -> bool:
    return bool(camera.position[2] >= FAR_ABOVE * target_height)


class RangeFromAbove:
    """Of one target. Call `measure` for each frame that is TRACKING."""

    def __init__(self) -> None:
        self._first: float | None = None  # the time of the first size
        self._sizes: list[float] = []  # across the box's corners, in metres
        self._size = math.inf

    def measure(self, time: float, extent: Extent, reading: Reading) -> Depth:
        if not reading.exact:
            return Depth(None, OUT_OF_VIEW)
        span = math.hypot(extent.width, extent.height)
        if not (extent.cut_side or extent.cut_top):
            self._learn(time, reading.depth * span)
        depth = nearest(reading.depth, min(TURNING * self._size / span, reading.depth))
        return Depth(depth, RISEN if reading.depth > AGREE * depth else "", error=reading.error)

    def _learn(self, time: float, size: float) -> None:
        self._first = time if self._first is None else self._first
        if 0 <= time - self._first <= LEARNING:
            self._sizes.append(size)
            self._size = statistics.median(self._sizes)
