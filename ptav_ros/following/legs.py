"""The target's range by a laser scan. A range from the box is off by a tenth or more, which puts a path in a wall."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.following import ways
from ptav_ros.following.obstacles import Surroundings

BESIDE = 0.3  # metres from the camera's ray within which the target's legs are
THICKNESS = 0.1  # metres from what a scan sees to the target's middle
FIRST_FIND = 1.35  # the most by which the box's range may be off
CONTINUES = 0.4  # metres from the expected range
LASTS = 1.0  # seconds for which the last find says where to look
LEARNING = 0.1  # the share of its error by which the box's correction moves with each find


class Legs:
    def __init__(self) -> None:
        self._found = -math.inf
        self._correction = 1.0

    def range(
        self, time: float, line: np.ndarray, by_box: float, expected: float | None, around: Surroundings
    ) -> tuple[float, bool]:
        """And whether the scan gave it. `line` is the camera, and one metre of range further along its ray."""
        camera, step = line[0], line[1] - line[0]
        level = max(float(np.linalg.norm(step)), 1e-6)
        guess = by_box * self._correction
        low, high = guess / FIRST_FIND, guess * FIRST_FIND
        if expected and time - self._found <= LASTS:
            guess = expected
            low, high = expected - CONTINUES, expected + CONTINUES
        points = ways.people_near(np.array([camera + low * step, camera + high * step]), around, BESIDE)
        if not len(points):
            return by_box * self._correction, False
        ranges = ((points - camera) @ step / level + THICKNESS) / level
        nearest = ranges[np.abs(ranges - guess).argmin()]
        found = float(ranges[np.abs(ranges - nearest) < 2 * BESIDE].mean())
        self._found = time
        self._correction += LEARNING * (min(max(found / by_box, 1 / FIRST_FIND), FIRST_FIND) - self._correction)
        return found, True
