"""What the tracking and verifying sides say to each other, and what the tracking side reports."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.frame import Frame, Window

LIKELY = 0.5


class State(IntEnum):
    IDLE = 0  # no target has been set
    TRACKING = 1  # the box is the target
    UNCERTAIN = 2  # the box is a best guess
    LOST = 3  # there is no box


class Estimate(NamedTuple):
    """The answer for one frame."""

    state: State
    box: Box | None = None
    confidence: float = 0.0


class Row(NamedTuple):
    """One frame of an offline run."""

    frame: Frame
    estimate: Estimate
    ms: float  # the tracking side's time, replay and request included


class View(NamedTuple):
    """A window that the verifier wants in its next request."""

    region: Box
    size: tuple[int, int]
    follows: bool = False  # the region is measured from the centre of the tracker's box, wherever that is by then

    @classmethod
    def following(cls, side: float, pixels: int, dx: float = 0.0, dy: float = 0.0) -> View:
        """A square around the tracker's box, off centre by the shares `dx` and `dy` of its side."""
        return cls(Box.around(dx * side, dy * side, side, side), (pixels, pixels), follows=True)

    @classmethod
    def of(cls, region: Box, pixels: float) -> View:
        """`region` at its own resolution, or lower so as to hold no more than `pixels`."""
        shrink = min(1.0, math.sqrt(pixels / region.area))
        return cls(region, (max(1, round(region.w * shrink)), max(1, round(region.h * shrink))))


class Request(NamedTuple):
    target_id: int
    frame: int
    box: Box
    bounds: Box  # the whole image's
    windows: tuple[Window, ...]
    introduces: bool = False  # this is the frame on which the target was set
    lost: bool = False  # the box does not continue a held track
    time: float = 0.0  # the frame's, in seconds from any origin


class Verdict(IntEnum):
    HELD = 0  # the target is at the feedback's box or, with none, at the tracker's
    UNSURE = 1  # it was not recognised; a box, if there is one, is where to look next
    UNKNOWN_TARGET = 2  # the verifier has not been introduced to this target


class Finding(NamedTuple):
    """What a verifier makes of one request."""

    verdict: Verdict
    box: Box | None = None
    confidence: float = 0.0
    views: tuple[View, ...] = ()
    interval: int = 1  # N_int: frames from this request to the next


class Feedback(NamedTuple):
    target_id: int
    frame: int
    finding: Finding
