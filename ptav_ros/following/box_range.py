"""One target's range from its boxes: the configured source, checked against the other cues."""

from __future__ import annotations

import math

from ptav_ros.following.bulk import STRIDING, Bulk
from ptav_ros.following.cues import (
    AGREE,
    DISAGREE,
    SMOOTHING,
    SWELL_MEMORY,
    FootLine,
    Look,
    Posture,
    RecentMedian,
    Steadiness,
    Swell,
    nearest,
)
from ptav_ros.following.messages import Sighting
from ptav_ros.following.ranging import EDGE_ERROR, Depth, Extent, Reading
from ptav_ros.following.shape import Outlines, Shape

LONGEST_BREAK = 0.5  # seconds without TRACKING after which the tracker's scale no longer continues the old one

WIDTH = "its width"
NO_SIZE = "nothing measures the target's size: use a tracker that measures scale, a verifier that outlines, or depth"
NEVER_WHOLE = "the target has not been in view from head to foot yet, so it may be much nearer than it looks"
CUT_TWICE = "the image cuts off both its height and its width, so it may be much nearer than it looks"
NO_FOOT = "the box's foot is out of view, or not on the ground in front of the camera"
PICKED_CUT = "the first box was cut off, so the range is from a walker's width: pick the target again while it is whole"
OVERRULED = "the target may be crouching or partly hidden, so the range is from {}, the nearest cue"
TOO_NEAR = "the range is nearer than the target's size says, so the box may have slipped"
CARRIED = "the target is not all in view, and no two other cues agree, so the range is the nearest of them"


class BoxRange:
    """`shape` is of the operator's box. `outlined` says that the verifier measures a box's edges."""

    def __init__(self, shape: Shape, on_ground: bool, outlined: bool) -> None:
        self.shape = shape
        self.outlines = Outlines(outlined)
        self._on_ground = on_ground
        self._swell = Swell()
        self._feet = FootLine()
        self._posture = Posture()
        self._steadiness = Steadiness()
        self._bulk = Bulk()
        self._smoothed = RecentMedian(SMOOTHING)
        self._time: float | None = None
        self._whole = -math.inf  # when the source last gave an exact depth

    def measure(self, sighting: Sighting, extent: Extent, reading: Reading) -> Depth:
        """Call this for each frame that is TRACKING."""
        seconds = self._keep_time(sighting.time)
        self._see(sighting, extent, reading)
        if reading.exact:
            self._whole = sighting.time
            smoothed = self._without_jitter(sighting, reading.depth)
            self._learn(sighting, extent, smoothed, seconds)
            depth = min(smoothed, (1 + reading.error) * reading.depth)
            found = self._checked(sighting, reading._replace(depth=depth))
        else:
            self._bulk.fade(seconds)
            found = self._carried(sighting, extent, reading.depth)
        age = self._age_of_size(sighting)
        return Depth(None, NO_SIZE) if age is None else found._replace(age=age)

    def _keep_time(self, time: float) -> float:
        """The seconds since the last frame, or 0 after a break."""
        seconds = 0.0 if self._time is None else time - self._time
        self._time = time
        if 0 <= seconds <= LONGEST_BREAK:
            return seconds
        self.shape.width.restart()
        self.shape.height.restart()
        self._swell.forget()
        self._posture.restart()
        self._bulk.restart()
        self._smoothed.clear()
        return 0.0

    def _see(self, sighting: Sighting, extent: Extent, reading: Reading) -> None:
        self.outlines.see(sighting, reading.exact)
        self.shape.width.see(sighting.time, extent.width, sighting.scale)
        self.shape.height.see(sighting.time, extent.height, sighting.scale)
        self._feet.see(float(extent.foot[1]))
        if extent.cut_top:  # which a crouching target is not, and the horizon of such a box means nothing
            self._posture.changing = False
        else:
            self._posture.see(sighting.time, extent.horizon)
        if not extent.cut_short:
            self._steadiness.see(sighting.time, extent)
        if self._posture.changing:
            self.shape.width.hurry(extent.width)

    def _age_of_size(self, sighting: Sighting) -> float | None:
        """A target that changes shape can blind a fast tracker's scale, and then only the verifier's size counts."""
        outline_age = self.outlines.age(sighting.time)
        if sighting.scale and not (self._posture.changing and outline_age):
            return 0.0
        return outline_age

    def _without_jitter(self, sighting: Sighting, depth: float) -> float:
        if not sighting.scale:
            return depth
        return self._smoothed.add(sighting.time, depth * sighting.scale) / sighting.scale

    def _learn(self, sighting: Sighting, extent: Extent, depth: float, seconds: float) -> None:
        shape = self.shape
        if shape.is_forming(extent, self.outlines):
            shape.form(sighting, extent, depth, self.outlines)
            self._swell.forget()
            self._posture.restart()
        look = Look(depth, sighting.scale, extent.horizon)
        if not extent.cut_side:
            shape.width.adapt(look, seconds)
        by_width = shape.width.depth()
        if by_width and shape.upright and not (extent.cut_side or shape.guessed):
            self._bulk.see(sighting.time, depth / by_width, look, self._steadiness.steady)
        if self._on_ground and not extent.cut_short:  # Otherwise the height is the source itself.
            shape.learn_height(sighting.time, extent, look, seconds)
        if not (self._on_ground or self.outlines.expected):  # Otherwise there are better cues.
            self._feet.learn(min(depth, shape.width.depth() or depth), extent.height)
        self._swell.learn(sighting.time, depth, sighting.scale)

    def _others(self, source: float, scale: float | None) -> dict[str, float]:
        by_width = self.shape.width.depth()
        cues = {
            WIDTH: by_width and by_width * self._bulk.allowance,
            "its height": self.shape.height.depth(),
            "its feet": self._feet.depth(source),
            "its swell": self._swell.depth(scale),
        }
        return {name: depth for name, depth in cues.items() if depth}

    def _checked(self, sighting: Sighting, reading: Reading) -> Depth:
        depth = reading.depth
        others = self._others(depth, sighting.scale)
        result = _nearest_of(depth, others, reading.error)
        name = min(others, key=others.__getitem__, default="")
        if self.shape.guessed and name == WIDTH and depth > AGREE * result:
            return Depth(result, PICKED_CUT)
        if not self._steadiness.steady:
            self._posture.restart()
        held = self._posture.hold(sighting.time, depth, result, sighting.scale)
        if depth > AGREE * held:
            return Depth(held, OVERRULED.format(name if result < AGREE * held else "its swell"))
        return Depth(held, TOO_NEAR if sum(other > DISAGREE * depth for other in others.values()) >= 2 else "")

    def _may_be_striding(self, time: float, extent: Extent) -> bool:
        """A target whose head has just left the top of the image is not crouching, and its swell is fresh."""
        return self.shape.upright and not extent.cut_bottom and 0 <= time - self._whole < SWELL_MEMORY

    def _carried(self, sighting: Sighting, extent: Extent, limit: float) -> Depth:
        """With the box cut off, the source gives only a limit, and what was learned before must do."""
        scale = sighting.scale
        by_swell = self._swell.depth(scale)
        others = self._others(by_swell or 0.0, scale)
        if extent.cut_side and others.keys() == {WIDTH}:
            return Depth(None, CUT_TWICE)
        if by_swell and WIDTH in others and self._may_be_striding(sighting.time, extent):
            others[WIDTH] = max(others[WIDTH], min(STRIDING * others[WIDTH], by_swell))
        if not others:
            return Depth(None, NO_FOOT if self._on_ground else NEVER_WHOLE)
        depth = min(limit, by_swell or min(others.values()), self._posture.limit(scale))
        depth = _nearest_of(depth, others, EDGE_ERROR)
        agreeing = sum(other <= DISAGREE * depth for other in others.values())
        return Depth(depth, "" if agreeing >= 2 else CARRIED)


def _nearest_of(depth: float, others: dict[str, float], error: float) -> float:
    """A walker's width changes with every step and turn, so it gets more leeway than the other cues."""
    for name, other in others.items():
        depth = nearest(depth, other) if name == WIDTH else min(depth, (1 + min(error, AGREE - 1)) * other)
    return depth
