"""Where the target is expected next, and how far off that guess has lately been."""

from __future__ import annotations

import math
from typing import NamedTuple

from ptav_ros.box import Box

Shift = tuple[float, float]  # in pixels

VELOCITY_RATE = 0.4
VELOCITY_KEPT = 0.9  # from one step to the next, so that a hidden target's box comes to rest
GROWTH_RATE = 0.5
ERROR_RATE = 0.15
# Distances, in the target's sizes.
FIRST_ERROR = 0.3  # A new target may be moving fast.
LARGEST_ERROR = 1.5
JUMP = 2.0  # A box this far from its prediction has been found elsewhere, and has not moved there.


class Motion(NamedTuple):
    """Constant velocity against the scene. A step is one `locate`, however many frames it skips."""

    velocity: Shift = (0.0, 0.0)  # a step, without the camera's share
    error: float = FIRST_ERROR  # the predictions' running mean error, in the target's sizes
    growth: float = 1.0  # the running mean of the size's factor in a step
    steps: int = 0

    def predict(self, box: Box, camera: Shift) -> Box:
        return box.shifted(*camera).shifted(*self.velocity)

    def observed(self, before: Box, camera: Shift, after: Box) -> Motion:
        """After a step in which the target was seen to go from `before` to `after`."""
        predicted = self.predict(before, camera)
        dx, dy = after.cx - predicted.cx, after.cy - predicted.cy
        miss = math.hypot(dx, dy) / after.size
        error = self.error + ERROR_RATE * (min(miss, LARGEST_ERROR) - self.error)
        if miss > JUMP:
            return Motion(error=error, steps=self.steps + 1)
        rate = max(VELOCITY_RATE, 1 / (self.steps + 1))  # The first steps are averaged evenly.
        vx, vy = self.velocity
        velocity = VELOCITY_KEPT * (vx + rate * dx), VELOCITY_KEPT * (vy + rate * dy)
        return Motion(velocity, error, self.growth, self.steps + 1)

    def grown(self, growth: float) -> Motion:
        return self._replace(growth=self.growth + GROWTH_RATE * (growth - self.growth))

    def coasted(self) -> Motion:
        """After a step in which the target was not seen."""
        vx, vy = self.velocity
        return self._replace(velocity=(VELOCITY_KEPT * vx, VELOCITY_KEPT * vy), steps=self.steps + 1)
