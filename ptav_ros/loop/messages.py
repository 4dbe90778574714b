"""What the tracking and verifying sides say to each other, and what the tracking side reports."""

from __future__ import annotations

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.frame import Frame, Window

LIKELY = 0.5

Polygon = tuple[tuple[float, float], ...]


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


class FrameFacts(NamedTuple):
    """What a follower needs to know of a frame besides the box."""

    repeated: bool = False  # the picture is the same as the one before it
    scale: float = 1.0  # the target's growth since it was set, as the fast tracker alone measured it


class Row(NamedTuple):
    """One frame of an offline run."""

    frame: Frame
    estimate: Estimate
    ms: float  # the tracking side's CPU time, replay and request included
    verifier_ms: float = 0.0  # the verifier's CPU time since the frame before


class Role(IntEnum):
    """What a window is for. A request has at most one of each."""

    CLOSE_UP = 0  # the tracker's box with a margin, to be checked
    SURROUNDINGS = 1  # a wide view around the target, to learn who else is there
    SEARCH = 2  # a part of the image in which to look for a lost target


class View(NamedTuple):
    """A window that the verifier wants in its next request."""

    region: Box
    size: tuple[int, int]
    follows: bool = False  # the region is measured from the centre of the tracker's box, wherever that is by then
    role: Role = Role.CLOSE_UP

    @classmethod
    def following(cls, side: float, pixels: int, role: Role = Role.CLOSE_UP, dx: float = 0.0, dy: float = 0.0) -> View:
        """A square around the tracker's box, off centre by the shares `dx` and `dy` of its side."""
        return cls(Box.around(dx * side, dy * side, side, side), (pixels, pixels), follows=True, role=role)

    @classmethod
    def of(cls, region: Box, pixels: float) -> View:
        """`region` at its own resolution, or lower so as to hold no more than `pixels`."""
        shrink = min(1.0, math.sqrt(pixels / region.area))
        return cls(region, (max(1, round(region.w * shrink)), max(1, round(region.h * shrink))))


class Neighbour(NamedTuple):
    """Where a distractor is on one frame: something like the target that was seen at the same time as it."""

    id: int
    frame: int
    box: Box


class Lesson(NamedTuple):
    """One thing that the verifier has learned of a target. The tracking side keeps it, and need not understand it."""

    slot: int  # a later lesson replaces an earlier one in the same slot
    data: bytes  # empty to clear the slot


class Request(NamedTuple):
    target_id: int
    frame: int
    box: Box
    bounds: Box  # the whole image's
    windows: Mapping[Role, Window]
    introduces: bool = False  # this is the frame on which the target was set
    lost: bool = False  # the box does not continue a held track
    time: float = 0.0  # the frame's, in seconds from any origin
    unverified_for: float = 0.0  # seconds since the last frame that was held; infinite across a gap in the images
    weakest_match: float = 1.0  # the fast tracker's lowest confidence since the last frame that was judged
    scale: float = 1.0  # as in FrameFacts
    camera: tuple[float, float] = (0.0, 0.0)  # how far the background has moved in the image, in pixels from any origin
    confirmed: bool = False  # the operator says that the box is the target
    refused: bool = False  # or that it is not
    neighbours: tuple[Neighbour, ...] = ()  # those whose tracks still hold
    lessons: tuple[Lesson, ...] = ()  # with an introduction: all that a verifier had learned of this target before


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
    interval: int = 1  # N_int: the fewest frames from this request to the next
    rest: float = 0.0  # the fewest seconds from this request to the next
    neighbours: tuple[Neighbour, ...] = ()  # new sightings, which start or correct their tracks
    lessons: tuple[Lesson, ...] = ()  # learned since the last finding
    partly_hidden: bool = False  # the box also shows what hides the target, so the tracker must not learn from it
    outline: tuple[Polygon, ...] = ()  # the mask's edges, in shares of the box's width and height from its corner


class Feedback(NamedTuple):
    target_id: int
    frame: int
    finding: Finding
