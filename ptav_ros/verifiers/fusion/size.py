"""The size that the target is expected to have, which an occlusion must not shrink, nor the background swell."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ptav_ros.box import Box

REMEMBERED = 2.5  # seconds of trusted sizes whose median is the usual size
SETTLING = 2.0  # seconds in which a change that the fast tracker did not measure comes to be accepted


def towards(old: Box, new: Box, rate: float) -> Box:
    """`new`, with a size that is only `rate` of the way there from `old`'s."""
    return new.resized(old.w * (new.w / old.w) ** rate, old.h * (new.h / old.h) ** rate)


class ExpectedSize:
    def __init__(self, box: Box, area: float) -> None:
        """`area` is the mask's."""
        self.box = box
        self._area = area
        self._settled_area = area
        self._settled_shape = box.h / box.w
        self._recent = deque([(0.0, box.w, box.h)], maxlen=300)

    def change(self, area: float) -> float:
        """The log ratio of a mask's area to the expected one."""
        return math.log(area / self._area)

    def swelling(self, area: float) -> float:
        """The same over the last seconds, which also shows a mask that creeps onto the background a little a time."""
        return math.log(area / self._settled_area)

    def deformation(self, box: Box) -> float:
        """The log change of its height over its width in the last seconds. Going further away changes neither."""
        return abs(math.log(box.h / box.w / self._settled_shape))

    def zoom(self, factor: float) -> None:
        """The target's image has grown by `factor`, by a measure that does not depend on its mask."""
        self.box = self.box.scaled(factor)
        self._area *= factor**2
        self._settled_area *= factor**2

    def follow(self, box: Box, area: float, alike: float, seconds: float) -> None:
        """Towards a mask that came `seconds` after the last, the faster the more `alike` it is, from 0 to 1."""
        rate = 1 - (0.9 - 0.5 * alike) ** (10 * seconds)
        self.box = towards(self.box, box, rate)
        self._area *= math.exp(rate * self.change(area))
        # A mask that has grown and lost its likeness has taken in the background, and that must never become usual.
        trust = alike**2 if self.swelling(area) > 0 else 0.4 + 0.6 * alike
        settling = min(trust * seconds / SETTLING, 1.0)
        self._settled_area *= math.exp(settling * self.swelling(area))
        self._settled_shape *= (box.h / box.w / self._settled_shape) ** settling

    def trust(self, time: float) -> None:
        self._recent.append((time, self.box.w, self.box.h))

    def restore(self) -> None:
        """On a loss, undo the shrinking of the last moments in which the target was going out of sight."""
        sizes = np.array(self._recent)
        usual = self.box.resized(*np.median(sizes[sizes[:, 0] > sizes[-1, 0] - REMEMBERED, 1:], axis=0).tolist())
        if usual.area > self.box.area:
            self.box = usual
        self._area = max(self._area, self._settled_area)
