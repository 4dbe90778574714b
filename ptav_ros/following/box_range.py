"""One target's range from its boxes: the configured source, checked against the other cues."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from ptav_ros.following.cues import (
    AGREE,
    DISAGREE,
    STEADY_HORIZON,
    FootLine,
    KnownSize,
    Look,
    RecentMedian,
    Swell,
    nearest,
)
from ptav_ros.following.messages import Sighting
from ptav_ros.following.ranging import EDGE_ERROR, Extent, Reading

SMOOTHING = 1.0  # seconds over which a box's jitter is evened out
USUAL_POSTURE = 5.0  # seconds
LONGEST_BREAK = 0.5  # seconds without TRACKING after which the tracker's scale no longer continues the old one
# The verifier moves a box only part of the way to its own outline with each reply.
SETTLING_REPLIES = 6
SETTLING_TIME = 2.0  # seconds
# Widths over heights.
SLENDER = 1 / 3  # assumed of a target whose first box was cut off: about a walker's
NARROWEST = 0.3  # the least that is learned of an upright target, which may have been picked side on
UPRIGHT = 0.5  # the most that an upright target has

LEAST_SHOWN = 0.5  # the share of the target's height that a first box which was cut off is assumed to have held

WIDTH = "its width"
NO_SIZE = "nothing measures the target's size: use a tracker that measures scale, a verifier that outlines, or depth"
NEVER_WHOLE = "the target has not been in view from head to foot yet, so it may be much nearer than it looks"
NO_FOOT = "the box's foot is out of view, or not on the ground in front of the camera"
PICKED_CUT = "the first box was cut off, so the range is from a walker's width: pick the target again while it is whole"
OVERRULED = "the target may be crouching or partly hidden, so the range is from {}, the nearest cue"
TOO_NEAR = "the range is nearer than the target's size says, so the box may have slipped"
CARRIED = "the target is not all in view, and no two other cues agree, so the range is the nearest of them"


class Depth(NamedTuple):
    """Along the optical axis."""

    metres: float | None
    doubt: str = ""
    age: float = 0.0  # seconds by which it is older than the image
    borrowed: bool = False  # from an earlier frame, until this one has its own


class BoxRange:
    """`outlined` says that the verifier measures the box's edges, and does not just pass it."""

    def __init__(self, target_height: float, on_ground: bool, outlined: bool) -> None:
        #: The depth when the target was set.
        self.first_depth: float | None = None
        self._target_height = target_height
        self._on_ground = on_ground
        self._outlined = outlined
        self._width = KnownSize()
        self._height = KnownSize()  # a second opinion only on the ground; otherwise the height is the source itself
        self._swell = Swell()
        self._feet = FootLine()  # only where no outline gives a true width, and the feet are not the source
        self._smoothed = RecentMedian(SMOOTHING)
        self._horizons = RecentMedian(USUAL_POSTURE)
        self._reshaping = False  # the target is crouching, rising, or going behind something
        self._time = -math.inf
        self._first_scale: float | None = None
        self._first_aspect: float | None = None
        self._first_widths = RecentMedian(SMOOTHING)
        self._first_heights = RecentMedian(SMOOTHING)
        self._whole_heights = RecentMedian(SMOOTHING)
        self._height_learned = math.inf  # the time by which it is
        self._picked_cut: bool | None = None
        self._picked_aside = False
        self._guessed = False  # the width is an assumed walker's, and not the one that was seen
        self._verified: deque[float] = deque(maxlen=2)
        self._whole_since = math.inf
        self._replies = 0  # since the target was first whole
        self._settled = False

    @property
    def rough(self) -> bool:
        """Whether the range still rests on the operator's box."""
        return not self._settled

    def measure(self, sighting: Sighting, extent: Extent, reading: Reading) -> Depth:
        """Call this for each frame that is TRACKING."""
        if self._picked_cut is None:
            self._picked_cut = not reading.exact
            self._picked_aside = extent.cut_side
            self._first_scale = sighting.scale
        seconds = self._keep_time(sighting, reading)
        self._see(sighting, extent)
        age = self._age_of_size(sighting)
        if reading.exact:
            smoothed = self._without_jitter(sighting, reading.depth)
            self._learn(sighting, extent, smoothed, seconds)
            depth = min(smoothed, (1 + reading.error) * reading.depth)
            found = self._checked(reading._replace(depth=depth), sighting.scale)
        else:
            found = self._carried(reading, sighting.scale)
        return Depth(None, NO_SIZE) if age is None else found._replace(age=age)

    def _see(self, sighting: Sighting, extent: Extent) -> None:
        self._width.see(sighting.time, extent.width, sighting.scale)
        self._height.see(sighting.time, extent.height, sighting.scale)
        self._feet.see(float(extent.foot[1]))
        self._reshaping = abs(extent.horizon - self._horizons.add(sighting.time, extent.horizon)) > STEADY_HORIZON
        if self._reshaping:
            self._width.hurry(extent.width)

    def _keep_time(self, sighting: Sighting, reading: Reading) -> float:
        """Count the time and the verifier's replies, and return the seconds since the last frame."""
        seconds = sighting.time - self._time
        self._time = sighting.time
        if not 0 <= seconds <= LONGEST_BREAK:
            self._restart()
            seconds = 0.0
        if reading.exact:
            self._whole_since = min(self._whole_since, sighting.time)
        if sighting.verified is not None and sighting.verified not in self._verified:
            self._verified.append(sighting.verified)
            self._replies += sighting.verified >= self._whole_since
        if self._outlined and self._replies >= SETTLING_REPLIES:
            self._settled |= sighting.time - self._whole_since >= SETTLING_TIME
        return seconds

    def _restart(self) -> None:
        self._width.restart()
        self._height.restart()
        self._swell.forget()
        self._smoothed.clear()

    def _age_of_size(self, sighting: Sighting) -> float | None:
        """Where only the verifier resizes the box, and by halves, the size is as old as its last reply but one.

        So it is while the target changes shape, which can blind a fast tracker's scale.
        """
        if sighting.scale and not (self._reshaping and self._outlined and self._verified):
            return 0.0
        return max(sighting.time - self._verified[0], 0.0) if self._outlined and self._verified else None

    def _without_jitter(self, sighting: Sighting, depth: float) -> float:
        if not sighting.scale:
            return depth
        return self._smoothed.add(sighting.time, depth * sighting.scale) / sighting.scale

    def _learn(self, sighting: Sighting, extent: Extent, depth: float, seconds: float) -> None:
        aspect = extent.width / extent.height
        if self._first_aspect is None and not extent.cut_side:
            # A box that began at the image's side gains width as it comes into view, which is no crouch.
            self._first_aspect = max(aspect, UPRIGHT) if self._picked_aside else aspect
        # At first the verifier is correcting the operator's box. But a box that turns squat is a crouch even then.
        being_corrected = self._outlined and not self._settled and aspect <= AGREE * (self._first_aspect or aspect)
        if being_corrected or self._width.metres is None:
            self._start_from(sighting, extent, depth)
        look = Look(depth, sighting.scale, extent.horizon)
        if not extent.cut_side:
            self._width.adapt(look, seconds)
        if self._on_ground and not extent.cut_short:
            self._learn_height(sighting.time, extent, look, seconds)
        if not (self._on_ground or self._outlined):
            self._feet.learn(min(depth, self._width.depth() or depth), extent.height)
        self._swell.learn(sighting.time, depth, sighting.scale)

    def _learn_height(self, time: float, extent: Extent, look: Look, seconds: float) -> None:
        """The head may come into view long after the feet, and the feet of one frame give too noisy a depth."""
        self._height_learned = min(self._height_learned, time + SMOOTHING)
        if time < self._height_learned:
            height = self._whole_heights.add(time, look.depth * extent.height)
            self._height.assume(height, may_grow=extent.width > UPRIGHT * extent.height)
        else:
            self._height.adapt(look, seconds)

    def _start_from(self, sighting: Sighting, extent: Extent, depth: float) -> None:
        """Take the last few boxes as the truth about the target's size."""
        self._swell.forget()
        height = self._first_heights.add(sighting.time, depth * extent.height)
        width = self._first_widths.add(sighting.time, depth * extent.width)
        upright = width < UPRIGHT * height
        shown = 1.0
        if self._picked_cut:
            # The box may hold only the part that was in view, and then the source overstates the depth.
            shown = min(max(SLENDER * self._target_height / width, LEAST_SHOWN), 1.0)
        self._guessed = AGREE * shown < 1
        if not extent.cut_side:
            # A walker's width is known well enough not to be learned upwards, which could mistake a crouch for a turn.
            least = shown * NARROWEST * height if upright else 0.0
            self._width.assume(shown * width, least, may_grow=not (upright or self._guessed))
        self._height.metres = None
        self._height_learned = math.inf
        growth = sighting.scale / self._first_scale if sighting.scale and self._first_scale else 1.0
        # With no scale, a target that walks off looks like a box that is being tightened, which takes few replies.
        if sighting.scale or self._replies <= SETTLING_REPLIES / 2:
            self.first_depth = nearest(depth, shown * depth) * growth

    def _others(self, source: float, scale: float | None) -> dict[str, float]:
        cues = {
            WIDTH: self._width.depth(),
            "its height": self._height.depth(),
            "its feet": self._feet.depth(source),
            "its swell": self._swell.depth(scale),
        }
        return {name: depth for name, depth in cues.items() if depth}

    def _checked(self, reading: Reading, scale: float | None) -> Depth:
        depth = reading.depth
        others = self._others(depth, scale)
        result = _nearest_of(depth, others, reading.error)
        if depth <= AGREE * result:
            return Depth(result, TOO_NEAR if sum(other > DISAGREE * depth for other in others.values()) >= 2 else "")
        name = min(others, key=others.__getitem__)
        return Depth(result, PICKED_CUT if self._guessed and name == WIDTH else OVERRULED.format(name))

    def _carried(self, limit: Reading, scale: float | None) -> Depth:
        """With the box cut off, the source gives only a limit, and what was learned before must do."""
        others = self._others(self._swell.depth(scale) or 0.0, scale)
        if not others:
            return Depth(None, NO_FOOT if self._on_ground else NEVER_WHOLE)
        depth = _nearest_of(min(limit.depth, self._swell.depth(scale) or min(others.values())), others, EDGE_ERROR)
        agreeing = sum(other <= DISAGREE * depth for other in others.values())
        return Depth(depth, "" if agreeing >= 2 else CARRIED)


def _nearest_of(depth: float, others: dict[str, float], error: float) -> float:
    """A walker's width changes with every step and turn, so it gets more leeway than the other cues."""
    for name, other in others.items():
        depth = nearest(depth, other) if name == WIDTH else min(depth, (1 + min(error, AGREE - 1)) * other)
    return depth
