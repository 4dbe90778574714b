"""Learning one target's width and height, from an operator's box that may be loose or cut off."""

from __future__ import annotations

import math
from collections import deque

from ptav_ros.following.cues import AGREE, SMOOTHING, KnownSize, Look, RecentMedian, nearest
from ptav_ros.following.messages import Sighting
from ptav_ros.following.ranging import Extent

# The verifier moves a box only part of the way to its own outline with each reply.
SETTLING_REPLIES = 6
SETTLING_TIME = 2.0  # seconds
# Widths over heights.
SLENDER = 1 / 3  # assumed of a target whose first box was cut off: about a walker's
NARROWEST = 0.3  # the least that is learned of an upright target, which may have been picked side on
UPRIGHT = 0.5  # the most that an upright target has

LEAST_SHOWN = 0.5  # the share of the target's height that a first box which was cut off is assumed to have held


class Outlines:
    """The replies of a verifier that measures the box's edges. With no such verifier, `expected` is false."""

    def __init__(self, expected: bool) -> None:
        self.expected = expected
        self.count = 0  # since the target was first whole
        self.settled = False  # they have replaced the operator's box
        self._times: deque[float] = deque(maxlen=2)
        self._whole_since = math.inf

    def see(self, sighting: Sighting, whole: bool) -> None:
        if whole:
            self._whole_since = min(self._whole_since, sighting.time)
        if self.expected and sighting.verified is not None and sighting.verified not in self._times:
            self._times.append(sighting.verified)
            self.count += sighting.verified >= self._whole_since
        self.settled |= self.count >= SETTLING_REPLIES and sighting.time - self._whole_since >= SETTLING_TIME

    def age(self, time: float) -> float | None:
        """Of the size that they have given the box. Each corrects it by halves, so that is the last but one's."""
        return max(time - self._times[0], 0.0) if self._times else None


class Shape:
    """`first` and `extent` are the operator's box, and `cut` says that the source had no exact depth for it."""

    def __init__(self, first: Sighting, extent: Extent, cut: bool, target_height: float) -> None:
        self.width = KnownSize()
        self.height = KnownSize()
        self.upright = False  # it has a walker's proportions
        self.guessed = False  # the width is an assumed walker's, and not the one that was seen
        self.first_depth: float | None = None  # when the target was set
        self._picked_cut = cut
        self._first_scale = first.scale
        self._target_height = target_height
        # A box that begins at the image's side gains width as it comes into view, which is no crouch.
        self._first_aspect: float | None = UPRIGHT if extent.cut_side else None
        self._widths = RecentMedian(SMOOTHING)
        self._heights = RecentMedian(SMOOTHING)
        self._whole_heights = RecentMedian(SMOOTHING)
        self._height_known = math.inf  # the time by which it is

    def is_forming(self, extent: Extent, outlines: Outlines) -> bool:
        """At first the verifier is correcting the operator's box. But a box that turns squat is a crouch even then."""
        if self.width.metres is None:
            return True
        squat = extent.aspect > AGREE * (self._first_aspect or math.inf)
        return outlines.expected and not outlines.settled and not squat

    def form(self, sighting: Sighting, extent: Extent, depth: float, outlines: Outlines) -> None:
        """Take the last few boxes as the truth about the target's size."""
        width = self._widths.add(sighting.time, depth * extent.width)
        height = self._heights.add(sighting.time, depth * extent.height)
        shown = 1.0
        if self._picked_cut:
            # The box may hold only the part that was in view, and then the source overstates the depth.
            shown = min(max(SLENDER * self._target_height / width, LEAST_SHOWN), 1.0)
        self.guessed = AGREE * shown < 1
        if not extent.cut_side:
            aspect = extent.aspect
            self._first_aspect = self._first_aspect if self.width.metres else max(self._first_aspect or 0.0, aspect)
            self.upright = width < UPRIGHT * (max(height, self._target_height) if extent.cut_top else height)
            # A walker's width is not learned upwards: `Bulk` allows for a stride or a load only while it lasts.
            least = shown * NARROWEST * height if self.upright else 0.0
            self.width.assume(shown * width, least, may_grow=not (self.upright or self.guessed))
        self.height.metres = None
        self._height_known = math.inf
        # With no scale, a target that walks off looks like a box that is being tightened, which takes few replies.
        if sighting.scale or self.first_depth is None or outlines.count <= SETTLING_REPLIES / 2:
            growth = sighting.scale / self._first_scale if sighting.scale and self._first_scale else 1.0
            self.first_depth = nearest(depth, shown * depth) * growth

    def learn_height(self, time: float, extent: Extent, look: Look, seconds: float) -> None:
        """The head may come into view long after the feet, and the feet of one frame give too noisy a depth."""
        self._height_known = min(self._height_known, time + SMOOTHING)
        if time < self._height_known:
            height = self._whole_heights.add(time, look.depth * extent.height)
            self.height.assume(height, may_grow=extent.width > UPRIGHT * extent.height)
        else:
            self.height.adapt(look, seconds)
