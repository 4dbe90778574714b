"""The floor in a depth image. It is found from the depth, so the camera's height and tilt need not be given."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

TRIALS = 40  # planes tried on each image, each through three random points
FLATNESS = 0.02  # metres by which the floor's points may miss its plane
FLATNESS_PER_METRE = 0.01  # and for each metre of range
LEAST_SUPPORT = 0.15  # the share of the points that must lie on the plane
FEWEST_POINTS = 30
STEEPEST = math.radians(45)  # between the floor and what the camera's mount says is level
# One image may show little floor, so the floor is the median of the last fits.
FITS = 60
SETTLED = 10  # fits, after which a higher surface is taken for a table top
TABLE = 0.15  # metres above the floor


class Plane(NamedTuple):
    up: np.ndarray  # a unit normal, towards the camera
    depth: float  # metres below the camera

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.up + self.depth


class Floor:
    """For a robot that `flies`, the floor of one image says nothing of the next."""

    def __init__(self, flies: bool = False) -> None:
        #: Where it usually is.
        self.plane: Plane | None = None
        self._flies = flies
        self._newest: Plane | None = None
        self._fits: deque[np.ndarray] = deque(maxlen=FITS)
        self._random = np.random.default_rng(0)

    def see(self, points: np.ndarray) -> None:
        """`points` are those of the image's lower half, from the camera, with z about up."""
        self._newest = None
        if self._flies:
            self.plane = None
            self._fits.clear()
        inliers = self._on_best_plane(points) if len(points) >= FEWEST_POINTS else None
        if inliers is None:
            return
        if self.plane and len(self._fits) >= SETTLED and np.median(self.plane.heights(inliers)) > TABLE:
            return
        up = np.linalg.eigh(np.cov(inliers.T))[1][:, 0]
        up *= np.sign(up[2])
        if up[2] < math.cos(STEEPEST):
            return
        self._fits.append(np.append(up, -up @ inliers.mean(axis=0)))
        usual = np.median(self._fits, axis=0)
        self.plane = Plane(usual[:3] / np.linalg.norm(usual[:3]), float(usual[3]))
        self._newest = Plane(up, float(self._fits[-1][3]))

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Above the floor, which a robot that rocks sees a little higher than usual. Infinite with no floor."""
        if self.plane is None:
            return np.full(len(points), math.inf)
        usual = self.plane.heights(points)
        return np.clip(self._newest.heights(points), usual - TABLE, usual) if self._newest else usual

    def _on_best_plane(self, points: np.ndarray) -> np.ndarray | None:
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
        return points[on[:, best]] if support[best] >= LEAST_SUPPORT else None
