"""The target's depth along the optical axis, three ways. Each gives None where it cannot tell."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.box import Box
from ptav_ros.following.projection import Projection

EDGE = 2.0  # A box this close to the image's edge is taken to be cut off by it.
LEAST_VALID = 0.05
GRAZING = 0.02  # The sine of the shallowest ray that gives a useful range on the ground.


def is_cut_off(box: Box, image: Box) -> bool:
    return box.y < EDGE or box.bottom > image.h - EDGE


def from_depth(depth: np.ndarray, box: Box, image: Box) -> float | None:
    """`depth` is registered to the image at any resolution, in metres if floating and in millimetres if not.

    The answer is the median of the middle of the box's nearest large surface, which holes and background do not move.
    """
    bounds = Box(0, 0, depth.shape[1], depth.shape[0])
    core = box.scaled(0.5).mapped(image, bounds).clipped(bounds)
    stride = 1 + int(core.size // 48)
    values = depth[int(core.y) : math.ceil(core.bottom) : stride, int(core.x) : math.ceil(core.right) : stride]
    valid = values[np.isfinite(values) & (values > 0)].astype(float)
    if len(valid) <= LEAST_VALID * values.size:
        return None
    near = np.sort(valid)[int(0.35 * len(valid))]
    return float(np.median(valid[np.abs(valid - near) <= 0.1 * near])) / (1 if depth.dtype.kind == "f" else 1000)


def from_height(projection: Projection, box: Box, height: float) -> float | None:
    if is_cut_off(box, projection.image):
        return None
    span = float(projection.ray(box.cx, box.bottom)[1] - projection.ray(box.cx, box.y)[1])
    return height / span if span > 0 else None


def from_ground(projection: Projection, box: Box, rotation: np.ndarray, position: np.ndarray) -> float | None:
    """The camera's pose is in a frame whose z = 0 is the ground. The target stands upright on the box's foot."""
    foot, centre = (rotation @ projection.ray(box.cx, y) for y in (box.bottom, box.cy))
    if box.bottom > projection.image.h - EDGE or position[2] <= 0 or foot[2] > -GRAZING * np.linalg.norm(foot):
        return None
    reach = position[2] / -foot[2]
    # Looking steeply down, the box shows the target's top, not its side, and its centre is as good as on the ground.
    if np.linalg.norm(centre[:2]) < -centre[2]:
        return float(position[2] / -centre[2])
    return float(reach * np.linalg.norm(foot[:2]) / np.linalg.norm(centre[:2]))
