"""From a depth image to the points that the robot could run into."""

from __future__ import annotations

import math
import zlib

import cv2
import numpy as np

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.depth_range import metres
from ptav_ros.following.floor import Floor
from ptav_ros.following.geometry import Pose, bearing_of
from ptav_ros.following.obstacles import CELL, DEPTH, Obstacles, View, cells_of
from ptav_ros.following.projection import Projection

COLUMNS = 96  # of the samples that are taken from an image
ROWS = 60
LEAST_VALID = 0.02  # the share of the samples. With fewer, the camera is blind, and the way is not known to be clear.
# What is lower than this is the floor.
STEP = 0.06  # metres
STEP_PER_METRE = 0.02  # of range, for the error in the floor's tilt
HEADROOM = 0.1  # metres above the camera that are in the way, however low `follower.height` is
BEYOND_BRAKING = 4.0  # metres past the longest braking distance in which obstacles matter
TOES = 0.35  # metres by which they stick out from under a body


class DepthObstacles:
    def __init__(self, config: FollowerConfig) -> None:
        self._config = config
        self._floor = Floor(flies=config.profile == "drone")
        self._rays: np.ndarray = np.zeros((ROWS, COLUMNS, 3))
        self._lens = b""

    def find(self, values: np.ndarray, projection: Projection, mount: Pose) -> Obstacles | None:
        """`values` are registered to the image. None if they show nothing."""
        rows = ((np.arange(ROWS) + 0.5) * values.shape[0] / ROWS).astype(int)
        columns = ((np.arange(COLUMNS) + 0.5) * values.shape[1] / COLUMNS).astype(int)
        depths = metres(values[np.ix_(rows, columns)])
        if np.isfinite(depths).mean() < LEAST_VALID:
            return None
        rays = self._sample_rays(projection) @ mount.rotation.T
        points = rays * depths[..., None]
        lower_half = points[ROWS // 2 :: 2, ::3].reshape(-1, 3)
        self._floor.see(lower_half[np.isfinite(lower_half[:, 0])])
        points = points[np.isfinite(depths)]
        ranges = np.hypot(points[:, 0], points[:, 1])
        in_the_way = self._floor.heights(points) > STEP + STEP_PER_METRE * ranges
        level, floor = self._levelled()
        points = points @ level.T
        if self._config.profile == "drone":
            in_the_way &= np.abs(points[:, 2]) < self._config.radius
        elif math.isfinite(floor):
            in_the_way &= points[:, 2] < max(floor + self._config.height, HEADROOM)
        else:
            in_the_way &= points[:, 2] < self._config.height
        reach = self._config.max_speed**2 / (2 * self._config.max_acceleration) + BEYOND_BRAKING
        points = _with_bodies(_thinned(points[in_the_way & (ranges < reach)]))
        view = _view(rays @ level.T, mount.position)
        checksum = zlib.crc32(depths.tobytes())
        return Obstacles(DEPTH, points + mount.position, view, floor + mount.position[2], checksum)

    def _sample_rays(self, projection: Projection) -> np.ndarray:
        lens = np.concatenate([projection.matrix.ravel(), projection.distortion, projection.sensor]).tobytes()
        if lens != self._lens:
            image = projection.image
            places = [
                ((column + 0.5) * image.w / COLUMNS, (row + 0.5) * image.h / ROWS)
                for row in range(ROWS)
                for column in range(COLUMNS)
            ]
            self._rays = projection.rays(places).reshape(ROWS, COLUMNS, 3)
            self._lens = lens
        return self._rays

    def _levelled(self) -> tuple[np.ndarray, float]:
        """The rotation that levels the points, and the floor's z from the camera."""
        plane = self._floor.plane
        if plane is None:
            return np.eye(3), -math.inf
        forward = np.cross((0.0, 1.0, 0.0), plane.up)
        forward /= np.linalg.norm(forward)
        level = np.array([forward, np.cross(plane.up, forward), plane.up])
        return level, -plane.depth


def _thinned(points: np.ndarray) -> np.ndarray:
    """For each square the point nearest to the camera's height, which stays in view longest. A lone one is noise."""
    points = points[np.argsort(np.abs(points[:, 2]))]
    _, first, counts = np.unique(cells_of(points), return_index=True, return_counts=True)
    return points[first[counts > 1]]


def _with_bodies(points: np.ndarray) -> np.ndarray:
    """A foot gets the height of the body beside it, since both will go together. Otherwise it would be remembered."""
    if not len(points):
        return points
    cells = ((points[:, :2] - points[:, :2].min(axis=0)) / CELL).astype(int)
    drops = np.full(cells.max(axis=0) + 1, np.inf, np.float32)
    np.minimum.at(drops, tuple(cells.T), np.abs(points[:, 2]))
    side = 2 * int(TOES / CELL) + 1
    drops = cv2.erode(drops, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
    return np.column_stack([points[:, :2], np.sign(points[:, 2]) * drops[tuple(cells.T)]])


def _view(rays: np.ndarray, origin: np.ndarray) -> View:
    left, right = bearing_of(rays[ROWS // 2, 0]), bearing_of(rays[ROWS // 2, -1])
    width = (left - right) % math.tau
    lowest, highest = sorted(ray[2] / math.hypot(ray[0], ray[1]) for ray in rays[(0, -1), COLUMNS // 2])
    if width > math.pi:  # The camera is upside down.
        right = left
        width = math.tau - width
    return View(origin, right + width / 2, width / 2, lowest, highest)
