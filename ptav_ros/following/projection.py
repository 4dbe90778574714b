"""From pixels to rays in the camera's optical frame: z forward, x right, y down."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError

ASSUMED_FIELD_OF_VIEW = math.radians(65)
MODELS = ("", "plumb_bob", "rational_polynomial", "equidistant")
WIDEST_FIELD_OF_VIEW = math.radians(170)  # of a lens that is not a fisheye
OFF_CENTRE = 0.2  # how far from the image's centre a lens's axis can be, as a share of the image's side
ROUND_TRIP = 1.0  # pixels by which a ray may miss the place that it came from
_UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 made the two one.


@dataclass(frozen=True, eq=False)
class Projection:
    image: Box  # the published image's bounds
    sensor: Box  # the part of the calibrated, full-resolution image that it shows
    matrix: np.ndarray
    distortion: np.ndarray
    fisheye: bool = False
    calibrated: bool = True

    @classmethod
    def assumed(cls, image: Box) -> Projection:
        """Good enough to steer by, and not to measure with."""
        focal = image.w / 2 / math.tan(ASSUMED_FIELD_OF_VIEW / 2)
        matrix = np.array([[focal, 0, image.cx - 0.5], [0, focal, image.cy - 0.5], [0, 0, 1]])
        return cls(image, image, matrix, np.zeros(5), calibrated=False)

    @classmethod
    def of(cls, info: Any, image: Box, rectified: bool) -> Projection:
        """From the fields of a `CameraInfo`. Binning, like any resizing, is the ratio of its ROI to the image."""
        matrix = np.reshape(info.p, (3, 4))[:, :3] if rectified else np.reshape(info.k, (3, 3))
        if not (np.isfinite(matrix).all() and np.isfinite(info.d).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0):
            return cls.assumed(image)
        distortion = np.zeros(5) if rectified or not len(info.d) else np.array(info.d, float)
        fisheye = info.distortion_model == "equidistant" and not rectified
        if distortion.any() and (info.distortion_model not in MODELS or len(distortion) not in (4, 5, 8, 12, 14)):
            raise InputError(
                f"the distortion model {info.distortion_model!r} with {len(distortion)} coefficients "
                f"is not one of {', '.join(MODELS[1:])}"
            )
        roi = info.roi
        sensor = Box(roi.x_offset, roi.y_offset, roi.width or info.width, roi.height or info.height)
        shape = sensor.w / max(1, info.binning_x), sensor.h / max(1, info.binning_y)
        if not math.isclose(shape[0] * image.h, shape[1] * image.w, rel_tol=0.02) or not info.width * info.height:
            raise InputError(
                f"CameraInfo describes a {shape[0]:g}x{shape[1]:g} image, not this {image.w:g}x{image.h:g} one"
            )
        _check_matrix(matrix, info.width, info.height, fisheye)
        made = cls(image, sensor, np.array(matrix, float), distortion if distortion.any() else np.zeros(5), fisheye)
        made.view()  # A lens may fail in its corners, but not this near the middle.
        return made

    @property
    def half_view(self) -> float:
        """About the radians from the optical axis to the image's nearer side, whatever the distortion."""
        centre = self.matrix[0, 2]
        offset = float(min(centre - self.sensor.x, self.sensor.right - centre) / self.matrix[0, 0])
        return max(offset if self.fisheye else math.atan(offset), 0.0)

    def view(self) -> np.ndarray:
        """Two rays half way to the corners. They differ between fields of view, but little for lens distortion."""
        half = self.image.scaled(0.5)
        return self.rays([(half.x, half.y), (half.right, half.bottom)])

    def rays(self, places: Sequence[tuple[float, float]]) -> np.ndarray:
        """The points at z = 1 that are seen at places in the image, one to a row."""
        zoom = np.array([self.sensor.w / self.image.w, self.sensor.h / self.image.h])
        # A calibration counts from the first pixel's centre.
        pixels = np.array(places) * zoom + (self.sensor.x - 0.5, self.sensor.y - 0.5)
        plane = (pixels - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        if self.fisheye or self.distortion.any():
            plane = self._undistort(pixels, plane)
        return np.column_stack([plane, np.ones(len(plane))])

    def _undistort(self, pixels: np.ndarray, distorted: np.ndarray) -> np.ndarray:
        """Distortion is inverted by iteration, which fails without a word where the polynomial folds over."""
        if self.fisheye:
            plane = cv2.fisheye.undistortPoints(pixels[None], self.matrix, self.distortion[:4])[0]
            back = cv2.fisheye.distortPoints(plane[None], self.matrix, self.distortion[:4])
        else:
            plane = _undistort(pixels[None], self.matrix, self.distortion, R=None, P=None, criteria=_UNTIL_EXACT)
            plane = plane.reshape(-1, 2)
            points = np.column_stack([plane, np.ones(len(plane))])
            back = cv2.projectPoints(points, np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0]
        same_side = (plane * distorted).sum(axis=1) > -1e-6
        if not (same_side.all() and np.abs(back.reshape(-1, 2) - pixels).max() <= ROUND_TRIP):
            raise InputError("its distortion cannot be undone: a ray does not project back")
        return plane


def _check_matrix(matrix: np.ndarray, width: int, height: int, fisheye: bool) -> None:
    focal = matrix[0, 0]
    cx, cy = matrix[:2, 2]
    if max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > OFF_CENTRE:
        raise InputError(f"its principal point ({cx:g}, {cy:g}) is not near the middle of a {width}x{height} image")
    if width / focal > (2 * math.pi if fisheye else 2 * math.tan(WIDEST_FIELD_OF_VIEW / 2)):
        raise InputError(f"its focal length of {focal:g} pixels is too short for an image {width} pixels wide")
