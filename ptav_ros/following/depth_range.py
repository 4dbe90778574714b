"""One target's range from depth images, where the depth under its box can be shown to be its own."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.following.cues import AGREE, DISAGREE
from ptav_ros.following.projection import Projection
from ptav_ros.following.ranging import Depth, Extent

GRID = 32  # samples along each side of the box's middle
BESIDE = 0.75  # box widths from its centre, where the background is sampled
SAME_SURFACE = 0.04  # of the depth
THICKNESS = 0.1  # of the depth: how far a target's own surface spreads
# Shares of the box's middle.
LEAST_VALID = 0.05
SOLID_HOLES = 0.1  # with more, the holes may be the target, and what is valid the background
LEAST_SURFACE = 0.25  # that a surface must then cover
# A surface is in front of the target if it is this much nearer than the target was, and the box has not grown by that.
IN_FRONT_BY = 0.12  # of the depth
CLOSING_SPEED = 1.5  # m/s more are allowed,
CLOSING_UNSEEN = 0.15  # for as many seconds as a box may lag in growing
HIDDEN_FOR = 2.0  # seconds, after which it is believed all the same
ERROR = 0.02  # of the depth, one standard deviation
MISALIGNED = 0.02  # the tangent of the angle by which registered images may differ

NO_DEPTH = "there is no valid depth on the target"
BACKGROUND = (
    "the depth under the box is the background's: it is the same beside the box, and would make the target "
    "{:.1f} m tall. Check that the depth is registered to the image, and localizer.target_height"
)
IN_FRONT = "something is in front of the target"
FROZEN = "the depth image repeats while the target changes size: the depth camera has frozen"


class DepthImage(NamedTuple):
    """It must be registered to the image, at any resolution."""

    values: np.ndarray  # metres if floating, and millimetres if not
    frame: str = ""
    info: Any = None  # the fields of its own CameraInfo, if it has one


class Surface(NamedTuple):
    depth: float
    stands_out: bool  # from what is on either side of the box


class _Known(NamedTuple):
    """The target's last depth."""

    time: float
    depth: float
    height: float  # its box's then, on the plane z = 1


def check_registered(depth: DepthImage, frame: str, projection: Projection) -> None:
    """Refuse depth whose pixels are not those of the image that has this frame and projection."""
    image = projection.image
    height, width = depth.values.shape
    if depth.frame and frame and depth.frame.lstrip("/") != frame.lstrip("/"):
        raise InputError(f"its frame is {depth.frame!r}, and the image's is {frame!r}")
    if not math.isclose(width / height, image.w / image.h, rel_tol=0.02):
        raise InputError(f"it is {width}x{height}, which is not the shape of the {image.w:g}x{image.h:g} image")
    if depth.info is None:
        return
    own = [Projection.of(depth.info, image, rectified) for rectified in (False, True)]
    differences = [np.abs(other.view() - projection.view()).max() for other in own if other.calibrated]
    if min(differences, default=0.0) > MISALIGNED:
        raise InputError("by its CameraInfo, it has another field of view than the image")


def metres(values: np.ndarray) -> np.ndarray:
    """NaN for every way of saying that there is no depth."""
    if values.dtype.kind == "f":
        return np.where(np.isfinite(values) & (values > 0), values, np.nan)
    return np.where((values > 0) & (values < 65535), values / 1000, np.nan)


def find_surface(values: np.ndarray, box: Box, image: Box, nearest: float = 0.0) -> Surface | None:
    """The nearest large surface in the middle of the box, which scattered holes and background do not move.

    What is nearer than `nearest` is left out.
    """
    height, width = values.shape
    box = box.mapped(image, Box(0, 0, width, height))
    steps = np.linspace(-0.25, 0.25, GRID)
    across = np.array([-BESIDE, *steps, BESIDE])
    rows = np.clip(box.cy + box.h * steps, 0, height - 1).astype(int)
    columns = np.clip(box.cx + box.w * across, 0, width - 1).astype(int)
    samples = metres(values[np.ix_(rows, columns)])
    left, middle, right = samples[:, :1], samples[:, 1:-1], samples[:, -1:]
    # On a plane, such as a wall or the ground, inverse depth is linear along each row.
    share = (steps + BESIDE) / (2 * BESIDE)
    plane = 1 / ((1 - share) / left + share / right)
    background = np.any([np.abs(middle - other) < SAME_SURFACE * middle for other in (left, plane, right)], axis=0)
    usable = middle > nearest
    least = LEAST_VALID
    if cv2.erode((~usable).view(np.uint8), np.ones((5, 5), np.uint8)).mean() > SOLID_HOLES:
        usable &= ~background
        least = LEAST_SURFACE
    if not usable.any():
        return None
    near = np.sort(middle[usable])[int(0.35 * usable.sum())]
    surface = usable & (np.abs(middle - near) <= THICKNESS * near)
    if surface.mean() < least:
        return None
    return Surface(float(np.median(middle[surface])), stands_out=bool(background[surface].mean() < 0.5))


class DepthRange:
    def __init__(self, target_height: float) -> None:
        self._height = target_height  # the box's in metres, when its surface last stood out
        self._values: np.ndarray = np.zeros(0)
        self._size = 0.0  # the box's when the depth image last changed
        self._known: _Known | None = None

    def measure(self, time: float, values: np.ndarray, box: Box, extent: Extent, image: Box) -> Depth:
        if self._has_frozen(values, box):
            return Depth(None, FROZEN)
        surface = find_surface(values, box, image)
        if surface is None:
            return Depth(None, NO_DEPTH)
        nearest, furthest = self._possible(time, extent)
        if surface.depth < nearest:
            surface = find_surface(values, box, image, nearest)
            if surface is None or surface.depth > furthest:
                return Depth(None, IN_FRONT, hidden=True)
        height = surface.depth * extent.height
        if surface.stands_out and not extent.cut_short:
            self._height = height
        if not surface.stands_out and height > DISAGREE * self._height:
            return Depth(None, BACKGROUND.format(height))
        return Depth(surface.depth, error=ERROR)

    def accept(self, time: float, depth: float, extent: Extent) -> None:
        """The last depth that `measure` gave has passed the other checks."""
        self._known = _Known(time, depth, extent.height)

    def _possible(self, time: float, extent: Extent) -> tuple[float, float]:
        """The depths between which the target is, by its last depth and the size of its box."""
        known = self._known
        if known is None or not 0 <= time - known.time <= HIDDEN_FOR:
            return 0.0, math.inf
        by_size = known.depth * known.height / extent.height
        # A box that the image cuts off does not grow as the target comes nearer.
        approach = CLOSING_SPEED * (time - known.time if extent.cut_short else min(time - known.time, CLOSING_UNSEEN))
        nearest = (1 - IN_FRONT_BY) * min(known.depth, by_size) - approach
        return nearest, DISAGREE * max(known.depth, by_size)

    def _has_frozen(self, values: np.ndarray, box: Box) -> bool:
        sample = np.nan_to_num(values[::4, ::4])
        if not np.array_equal(sample, self._values):
            self._values = sample
            self._size = box.size
        return abs(math.log(box.size / self._size)) > math.log(AGREE)
