"""Axis-aligned boxes. Pixel i covers [i, i + 1), so a whole image is (0, 0, width, height)."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from ptav_ros.errors import InputError

MIN_SIDE = 4.0
# Overlaps with the target's true box.
MISSED_BELOW = 0.1
GOOD_ABOVE = 0.3


class Box(NamedTuple):
    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, cx: float, cy: float, w: float, h: float) -> Box:
        return cls(cx - w / 2, cy - h / 2, w, h)

    @classmethod
    def between(cls, left: float, top: float, right: float, bottom: float) -> Box:
        return cls(left, top, right - left, bottom - top)

    @property
    def cx(self) -> float:
        return self.x + self.w / 2

    @property
    def cy(self) -> float:
        return self.y + self.h / 2

    @property
    def right(self) -> float:
        return self.x + self.w

    @property
    def bottom(self) -> float:
        return self.y + self.h

    @property
    def area(self) -> float:
        return self.w * self.h

    @property
    def size(self) -> float:
        """The side of the square with the same area."""
        return math.sqrt(self.area)

    def shifted(self, dx: float, dy: float) -> Box:
        return Box(self.x + dx, self.y + dy, self.w, self.h)

    def resized(self, w: float, h: float) -> Box:
        return Box.around(self.cx, self.cy, w, h)

    def scaled(self, factor: float) -> Box:
        return self.resized(self.w * factor, self.h * factor)

    def clipped(self, other: Box) -> Box:
        """The intersection; its width or height is 0 where there is none."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        return Box(x, y, max(0.0, min(self.right, other.right) - x), max(0.0, min(self.bottom, other.bottom) - y))

    def share_in(self, other: Box) -> float:
        return self.clipped(other).area / self.area

    def iou(self, other: Box) -> float:
        shared = self.clipped(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def distance(self, other: Box) -> float:
        return math.hypot(self.cx - other.cx, self.cy - other.cy)

    def mapped(self, source: Box, target: Box) -> Box:
        """This box under the shift and stretch that takes `source` onto `target`."""
        sx, sy = target.w / source.w, target.h / source.h
        return Box(target.x + (self.x - source.x) * sx, target.y + (self.y - source.y) * sy, self.w * sx, self.h * sy)

    def confined(self, bounds: Box) -> Box:
        """The nearest box of a workable size whose centre lies in `bounds`."""
        return Box.around(
            min(max(self.cx, bounds.x), bounds.right),
            min(max(self.cy, bounds.y), bounds.bottom),
            min(max(self.w, MIN_SIDE), 2 * bounds.w),
            min(max(self.h, MIN_SIDE), 2 * bounds.h),
        )

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)


def parse_box(text: str) -> Box:
    """Read `x,y,w,h` as people type it: with commas, semicolons or spaces, in brackets or not."""
    try:
        return Box(*map(float, re.split(r"\s*[,;]\s*|\s+", text.strip("[](){}'\" \t\r\n"))))
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers, x,y,w,h, not {text!r}") from None


def check_target(box: Box, image: Box | None = None) -> None:
    """Refuse a box that cannot be a target, or cannot be one in an image with these bounds."""
    if not all(map(math.isfinite, box)):
        raise InputError(f"the box {box} has a value that is not a finite number")
    if min(box.w, box.h) < MIN_SIDE:
        raise InputError(f"the box {box} is too small: its width and height must be at least {MIN_SIDE:g} pixels")
    if image is not None and min(box.clipped(image)[2:]) < MIN_SIDE:
        raise InputError(
            f"the box {box} is outside the {image.w:g}x{image.h:g} image: "
            f"at least {MIN_SIDE:g}x{MIN_SIDE:g} pixels of it must be in view"
        )
