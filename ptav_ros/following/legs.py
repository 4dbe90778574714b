"""The target's range by a laser scan. A range from the box is off by a tenth or more, which puts a path in a wall."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ptav_ros.following import ways
from ptav_ros.following.controller import clamp
from ptav_ros.following.obstacles import Surroundings

BESIDE = 0.3  # metres from the camera's ray within which the target's legs are
THICKNESS = 0.1  # metres from what a scan sees to the target's middle
FIRST_FIND = 1.35  # the most by which the box's range may be off
LONGEST = 1.8  # the most by which legs that have been followed may be further than the box says
CONTINUES = 0.6  # metres from the expected range
LASTS = 1.0  # seconds for which the last find says where to look
LEARNING = 0.1  # the share of its error by which the box's correction moves with each find


class Find(NamedTuple):
    range: float
    in_front: bool  # of everything else on the ray, so that the target cannot be nearer


class Legs:
    def __init__(self) -> None:
        #: What a range from the box has lately been multiplied by, to give the scan's.
        self.correction = 1.0
        self._found = -math.inf

    def find(
        self, time: float, ray: np.ndarray, by_box: float, expected: float | None, around: Surroundings
    ) -> Find | None:
        """`ray` is the camera's place, and the place one metre of range further towards the target."""
        camera = ray[0]
        step = ray[1] - camera
        level = max(float(np.linalg.norm(step)), 1e-6)
        guess = by_box * self.correction
        limits = guess / FIRST_FIND, guess * FIRST_FIND
        if expected and time - self._found <= LASTS:
            guess = expected
            limits = expected - CONTINUES, expected + CONTINUES
        points = ways.people_near(camera + np.outer(limits, step), around, BESIDE)
        ranges = ((points - camera) @ step / level + THICKNESS) / level
        # The box's range errs to the near side, so legs that are much nearer still are a passer-by's.
        ranges = ranges[(ranges > max(limits[0], by_box / FIRST_FIND)) & (ranges < min(limits[1], by_box * LONGEST))]
        if not len(ranges):
            return None
        likeliest = ranges[np.abs(ranges - guess).argmin()]
        found = float(ranges[np.abs(ranges - likeliest) < 2 * BESIDE].mean())
        self._found = time
        self.correction += LEARNING * (clamp(found / by_box, 1 / FIRST_FIND, FIRST_FIND) - self.correction)
        before = camera + np.outer((0.0, max(found - 4 * BESIDE, 0.0)), step)
        return Find(found, in_front=not ways.is_anything_near(before, around, BESIDE))
