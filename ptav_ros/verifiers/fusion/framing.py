"""From a mask's box to the box that is reported. `ptav calibrate` fits the numbers to how the labels are drawn."""

from __future__ import annotations

import math
from typing import NamedTuple

from ptav_ros.box import Box

MOST_PADDING = 8


class Framing(NamedTuple):
    """Each but the margin and the padding is a share, from 0 to 1."""

    margin: float  # the log factor by which a box is larger than its mask
    drawn_size: float  # how far it is resized as the operator's first box was, against the first mask
    drawn_place: float  # and how far it is moved in the same way
    centre_gain: float  # how far the tracker's box is moved to it
    growth_gain: float  # how far a side of the tracker's box grows to match it
    shrink_gain: float  # and shrinks, which is more often an occlusion than a real change
    padding: float = 0.0  # pixels that are added to its width and height, which matter for a small target

    def around(self, tight: Box, drawn: Box) -> Box:
        """`tight` is the mask's box, and `drawn` is to that as the operator's box was to the first mask's."""
        grow = math.exp(self.margin)
        return Box.around(
            _between(tight.cx, drawn.cx, self.drawn_place),
            _between(tight.cy, drawn.cy, self.drawn_place),
            _between(tight.w, drawn.w, self.drawn_size) * grow + self.padding,
            _between(tight.h, drawn.h, self.drawn_size) * grow + self.padding,
        )

    def blend(self, tracked: Box, seen: Box) -> Box:
        """The tracker's box is steadier than a mask's, but only as far as the two show the same thing."""

        def side(old: float, new: float) -> float:
            return old * (new / old) ** (self.growth_gain if new > old else self.shrink_gain)

        gain = _between(1.0, self.centre_gain, tracked.iou(seen) ** 2)
        return Box.around(
            _between(tracked.cx, seen.cx, gain),
            _between(tracked.cy, seen.cy, gain),
            side(tracked.w, seen.w),
            side(tracked.h, seen.h),
        )


def _between(start: float, end: float, share: float) -> float:
    return start + share * (end - start)
