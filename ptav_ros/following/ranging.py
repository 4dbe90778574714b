"""What one box says by geometry alone. Depths are along the optical axis, in metres."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.following.geometry import Pose
from ptav_ros.following.projection import Projection

EDGE = 0.015  # A box within this share of the image's edge is taken to be cut off by it.
EDGE_ERROR = 0.04  # of a box's height: how far its top or foot may be from the target's
GRAZING = 0.02  # the sine of the shallowest ray that gives a useful range on the ground


class Extent(NamedTuple):
    """A box as the camera sees it, on the plane z = 1."""

    centre: np.ndarray
    foot: np.ndarray
    width: float
    height: float
    cut_top: bool
    cut_bottom: bool
    cut_side: bool

    @classmethod
    def of(cls, box: Box, projection: Projection) -> Extent:
        centre, head, foot, left, right = projection.rays(
            [(box.cx, box.cy), (box.cx, box.y), (box.cx, box.bottom), (box.x, box.cy), (box.right, box.cy)]
        )
        inner = projection.image.scaled(1 - 2 * EDGE)
        return cls(
            centre,
            foot,
            width=float(right[0] - left[0]),
            height=float(foot[1] - head[1]),
            cut_top=box.y < inner.y,
            cut_bottom=box.bottom > inner.bottom,
            cut_side=box.x < inner.x or box.right > inner.right,
        )

    @property
    def horizon(self) -> float:
        """How far up the box the optical axis passes, as a share of its height.

        With a level camera, neither range nor a turn changes this. A crouch does, and so do hidden legs.
        """
        return float(self.foot[1]) / self.height

    @property
    def aspect(self) -> float:
        return self.width / self.height

    @property
    def cut_short(self) -> bool:
        return self.cut_top or self.cut_bottom


class Reading(NamedTuple):
    """The depth by the configured source."""

    depth: float
    exact: bool  # if not, the target is at most this far, and may be much nearer
    error: float = EDGE_ERROR  # the share of the depth by which a box's jitter can move it


class Depth(NamedTuple):
    """The depth to believe, once it has been checked."""

    metres: float | None
    doubt: str = ""
    age: float = 0.0  # seconds by which it is older than the image
    borrowed: bool = False  # from an earlier frame, until this one has its own
    hidden: bool = False  # what was measured cannot be the target
    error: float = EDGE_ERROR  # one standard deviation, as a share of the depth


def from_height(extent: Extent, height: float) -> Reading:
    return Reading(height / extent.height, exact=not extent.cut_short)


def from_ground(extent: Extent, camera: Pose, height: float) -> Reading:
    """The ground is z = 0 of the camera's fixed frame. The target stands upright on the box's foot.

    From a low camera, a foot that is a little off moves the depth a lot. Within that error, the target's supposed
    `height` decides, if it says nearer.
    """
    foot = camera.rotation @ extent.foot
    centre = camera.rotation @ extent.centre
    altitude = float(camera.position[2])
    if altitude <= 0 or foot[2] > -GRAZING * np.linalg.norm(foot):
        return Reading(math.inf, exact=False)
    if np.linalg.norm(centre[:2]) < -centre[2]:
        # Looking steeply down, the box shows the target's top, and its centre is as good as on the ground.
        depth = altitude / -centre[2]
    else:
        depth = altitude / -foot[2] * np.linalg.norm(foot[:2]) / np.linalg.norm(centre[:2])
    error = EDGE_ERROR * max(1.0, float(extent.height / -foot[2]))
    depth = min(depth, max(height / extent.height, depth / (1 + error))) if error > EDGE_ERROR else depth
    return Reading(float(depth), not extent.cut_bottom, error)
