"""Where in a wide tile the target may be, and where others of its kind are.

It scores patches, not boxes, so it tolerates changes of size and pose.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import scipy.linalg

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.networks.interfaces import Embedder
from ptav_ros.verifiers.outline import Outline

CELLS = 14  # patches along a tile's side
TILE_CONTEXT = 8.0  # a tile's side, in target sizes
TARGET_RIDGE, KIND_RIDGE = 2e-3, 3e-2  # The stronger ridge keeps only what the target shares with its kind.
POSITION_DIRECTIONS = 20
BACKGROUND_WEIGHT = 3.0
FIRST_SHARE = 0.4  # of the training that always stays the first frame's
RATE = 0.1


def tile_side(box: Box) -> float:
    return TILE_CONTEXT * max(box.size, max(box.w, box.h) / 2.5, 12)


class Peak(NamedTuple):
    score: float
    x: float
    y: float


class Tile(NamedTuple):
    window: Window
    features: np.ndarray

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's x and y in the image."""
        region, places = self.window.region, (np.arange(CELLS) + 0.5) / CELLS
        xs, ys = np.meshgrid(region.x + places * region.w, region.y + places * region.h)
        return xs, ys

    def peak(self, scores: np.ndarray, bounds: Box, ignored: Iterable[Box]) -> Peak:
        """The best of a score for each patch, in the image and away from the `ignored` boxes."""
        xs, ys = self.centres()
        cell = self.window.region.w / CELLS

        def within(box: Box, margin: float) -> np.ndarray:
            return (np.abs(ys - box.cy) < box.h / 2 + margin) & (np.abs(xs - box.cx) < box.w / 2 + margin)

        allowed = within(bounds, 0)
        for box in ignored:
            allowed &= ~within(box, 0.6 * cell)
        heat = np.where(allowed, cv2.GaussianBlur(scores, (3, 3), 0.6), -1)
        row, column = divmod(int(heat.argmax()), CELLS)
        # A patch is coarser than a box needs, so the place is the centre of the scores around the best one.
        around = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        weights = np.maximum(heat[around] - 0.5 * heat[row, column], 0) + 1e-6
        x, y = (float(np.average(values[around], weights=weights)) for values in (xs, ys))
        return Peak(float(heat[row, column]), x, y)


class Tiler:
    """Describes tiles by what they show. The embedder's features also say where a patch is, which is taken out."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._side = CELLS * embedder.stride
        # In an image of noise, all that differs from patch to patch is the position.
        noise = np.random.default_rng(0).integers(0, 256, (self._side, self._side, 3), np.uint8)
        features = sum(embedder.embed(cv2.GaussianBlur(noise, (0, 0), blur)) for blur in (1, 3))
        patches = np.reshape(features, (CELLS**2, -1))
        self._position = np.linalg.svd(patches - patches.mean(0), full_matrices=False)[2][:POSITION_DIRECTIONS]

    def tile(self, window: Window) -> Tile:
        pixels = cv2.resize(window.pixels, (self._side, self._side), interpolation=cv2.INTER_AREA)
        features = self._embedder.embed(pixels)
        return Tile(window, features - features @ self._position.T @ self._position)


def _regression(moments: np.ndarray, ridge: float) -> np.ndarray:
    """The weights that give the target's mean patch a score of 1."""
    covariance = moments[:, :-1] + ridge * np.eye(len(moments), dtype=np.float32)
    weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(covariance), moments[:, -1])
    return weights / max(float(moments[:, -1] @ weights), 1e-6)


def kind_scores(tile: Tile, target: Outline) -> np.ndarray:
    """For each patch of a tile that shows the target: 1 on it, and about a half on others of its kind."""
    centred = tile._replace(features=tile.features - tile.features.mean((0, 1)))
    return centred.features @ _regression(_moments(centred, target), KIND_RIDGE)


def _moments(tile: Tile, target: Outline) -> np.ndarray:
    """XᵀWX, with XᵀWy as a last column, which is also the target's mean feature."""
    x = tile.features.reshape(CELLS**2, -1)
    inside = target.coverage(tile.window.region, CELLS, CELLS).ravel()
    own, other = (weights / max(weights.sum(), 1e-6) for weights in (inside**2, (1 - inside) ** 4))
    return np.column_stack([(x.T * (own + BACKGROUND_WEIGHT * other)) @ x, x.T @ own])


class Detector:
    """Ridge regression of the target's patches against those seen around it. It is solved only for a search."""

    def __init__(self, tiler: Tiler, window: Window, target: Outline) -> None:
        self.tiler = tiler
        self._first_view = window, target
        self._recent: np.ndarray | None = None
        self._tiles = 0
        self._weights: np.ndarray | None = None

    @cached_property
    def _first(self) -> np.ndarray:
        window, target = self._first_view
        return _moments(self.tiler.tile(window), target)

    def learn(self, tile: Tile, target: Outline) -> None:
        self._tiles += 1
        seen = _moments(tile, target)
        self._recent = (
            seen if self._recent is None else self._recent + max(RATE, 1 / self._tiles) * (seen - self._recent)
        )
        self._weights = None

    def target_scores(self, tile: Tile) -> np.ndarray:
        """For each patch: near 1 on the target, and near 0 on what has been seen around it."""
        if self._weights is None:
            recent = self._first if self._recent is None else self._recent
            self._weights = _regression(FIRST_SHARE * self._first + (1 - FIRST_SHARE) * recent, TARGET_RIDGE)
        return tile.features @ self._weights
