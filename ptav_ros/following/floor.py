"""The floor in a depth image. It is found from the depth, so the camera's height and tilt need not be given."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

TRIALS = 40  # planes tried on each image, each through three random points
FLATNESS = 0.02  # metres by which the floor's points may miss its plane
FLATNESS_PER_METRE = 0.01  # and for each metre of range
LEAST_SUPPORT = 0.15  # the share of the points that must lie on the plane
FEWEST_POINTS = 30
STEEPEST = math.radians(45)  # between the floor and what the camera's mount says is level
# From one image to the next. A robot rocks, but its camera does not change its height.
ROCKING = math.radians(8)
SAME_HEIGHT = 0.1  # metres


class Plane(NamedTuple):
    up: np.ndarray  # a unit normal, towards the camera
    depth: float  # metres below the camera


class Floor:
    """A table top can pass for the floor, so once a floor is known, only a lower one replaces it."""

    def __init__(self) -> None:
        self.plane: Plane | None = None
        self._first: Plane | None = None  # when this floor was found
        self._random = np.random.default_rng(0)

    def see(self, points: np.ndarray) -> None:
        """`points` are those of the image's lower half, from the camera, with z about up."""
        found = self._fit(points) if len(points) >= FEWEST_POINTS else None
        if found is None:
            return
        first = self._first
        if first is None or found.depth > first.depth + SAME_HEIGHT:
            self._first = found
            self.plane = found
        elif found.depth > first.depth - SAME_HEIGHT and found.up @ first.up > math.cos(ROCKING):
            self.plane = found

    def _fit(self, points: np.ndarray) -> Plane | None:
        corners = points[self._random.integers(len(points), size=(3, TRIALS))]
        normals = np.cross(corners[1] - corners[0], corners[2] - corners[0])
        normals *= np.sign(normals[:, 2:]) / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
        depths = -(normals * corners[0]).sum(axis=1)
        heights = points @ normals.T + depths
        tolerance = FLATNESS + FLATNESS_PER_METRE * np.linalg.norm(points, axis=1, keepdims=True)
        on = np.abs(heights) <= tolerance
        # Nothing is seen under a floor, which tells it from a slice through the walls.
        support = on.mean(axis=0) - 3 * (heights < -3 * tolerance).mean(axis=0)
        support[(normals[:, 2] < math.cos(STEEPEST)) | (depths <= 0)] = 0.0
        best = int(support.argmax())
        if support[best] < LEAST_SUPPORT:
            return None
        inliers = points[on[:, best]]
        middle = inliers.mean(axis=0)
        up = np.linalg.eigh(np.cov(inliers.T))[1][:, 0]
        up *= np.sign(up[2])
        return Plane(up, float(-up @ middle)) if up[2] >= math.cos(STEEPEST) else None
