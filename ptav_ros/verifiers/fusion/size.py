"""The size that the target is expected to have, which an occlusion must not shrink."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ptav_ros.box import Box

REMEMBERED = 2.5  # seconds


def towards(old: Box, new: Box, rate: float) -> Box:
    """`new`, with a size that is only `rate` of the way there from `old`'s."""
    return new.resized(old.w * (new.w / old.w) ** rate, old.h * (new.h / old.h) ** rate)


class ExpectedSize:
    def __init__(self, box: Box, area: float) -> None:
        self.box, self.area = box, area
        self._recent = deque([(0.0, box.w, box.h)], maxlen=300)

    def change(self, area: float) -> float:
        """The log ratio of a mask's area to the expected one."""
        return math.log(area / self.area)

    def follow(self, box: Box, area: float, rate: float, time: float, trusted: bool) -> None:
        self.box, self.area = towards(self.box, box, rate), self.area * math.exp(rate * self.change(area))
        if trusted:
            self._recent.append((time, self.box.w, self.box.h))

    def restore(self) -> None:
        """On a loss, undo the shrinking of the last moments in which the target was going out of sight."""
        sizes = np.array(self._recent)
        usual = self.box.resized(*np.median(sizes[sizes[:, 0] > sizes[-1, 0] - REMEMBERED, 1:], axis=0).tolist())
        if usual.area > self.box.area:
            self.box, self.area = usual, self.area * usual.area / self.box.area
