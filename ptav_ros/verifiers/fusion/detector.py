"""Where in a wide tile the target may be: ridge regression of its patches against those seen around it.

It scores patches, not boxes, so it tolerates changes of size and pose.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.networks.backbones import Backbone
from ptav_ros.verifiers.outline import Outline

CELLS = 14
RIDGE = 4e-4
FIRST_SHARE = 0.4
RATE = 0.1


class Tile(NamedTuple):
    window: Window
    features: Tensor

    @classmethod
    def of(cls, backbone: Backbone, window: Window) -> Tile:
        side = CELLS * backbone.stride
        return cls(window, backbone.describe(cv2.resize(window.pixels, (side, side), interpolation=cv2.INTER_AREA)))


def _moments(tile: Tile, target: Outline) -> Tensor:
    """XᵀWX, with XᵀWy as a last column. The background weighs three times as much as the target."""
    x = tile.features.flatten(0, 1)
    inside = torch.from_numpy(target.coverage(tile.window.region, CELLS)).to(x).flatten()
    own, other = (weights / weights.sum().clamp(min=1e-6) for weights in (inside**2, (1 - inside) ** 4))
    return torch.cat([(x.T * (own + 3 * other)) @ x, (x.T @ own)[:, None]], 1)


class Detector:
    """Scores are near 1 on the target and near 0 elsewhere. The first frame always keeps FIRST_SHARE of the say."""

    def __init__(self, tile: Tile, target: Outline) -> None:
        self._first = self._recent = _moments(tile, target)
        self._lessons = 1
        self._solve()

    def _solve(self) -> None:
        moments = torch.lerp(self._recent, self._first, FIRST_SHARE)
        moments.diagonal().add_(RIDGE)
        self._weights = torch.cholesky_solve(moments[:, -1:], torch.linalg.cholesky(moments[:, :-1]))[:, 0]

    def learn(self, tile: Tile, target: Outline) -> None:
        self._lessons += 1
        self._recent = torch.lerp(self._recent, _moments(tile, target), max(RATE, 1 / self._lessons))
        self._solve()

    def peak(self, tile: Tile, bounds: Box, ignored: Iterable[Box]) -> tuple[float, float, float]:
        """The best score in the image and away from the `ignored` boxes, and its x and y."""
        heat = cv2.GaussianBlur((tile.features @ self._weights).cpu().numpy(), (3, 3), 0.6)
        region = tile.window.region
        cell, centres = region.w / CELLS, (np.arange(CELLS) + 0.5) / CELLS
        xs, ys = region.x + centres * region.w, region.y + centres * region.h

        def within(box: Box, margin: float) -> np.ndarray:
            return np.outer(np.abs(ys - box.cy) < box.h / 2 + margin, np.abs(xs - box.cx) < box.w / 2 + margin)

        heat[~within(bounds, 0)] = -1
        for box in ignored:
            heat[within(box, 0.8 * cell)] = -1
        row, column = divmod(int(heat.argmax()), CELLS)
        return float(heat[row, column]), float(xs[column]), float(ys[row])
