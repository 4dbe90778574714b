"""From pixels to rays in the camera's optical frame: z forward, x right, y down."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError

ASSUMED_FIELD_OF_VIEW = math.radians(65)
MODELS = ("", "plumb_bob", "rational_polynomial", "equidistant")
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
        if not math.isclose(shape[0] * image.h, shape[1] * image.w, rel_tol=0.02) or not sensor.area:
            raise InputError(
                f"CameraInfo describes a {shape[0]:g}x{shape[1]:g} image, not this {image.w:g}x{image.h:g} one"
            )
        return cls(image, sensor, np.array(matrix, float), distortion if distortion.any() else np.zeros(5), fisheye)

    def ray(self, x: float, y: float) -> np.ndarray:
        """The point at z = 1 that is seen at a place in the image."""
        place = Box(x, y, 0, 0).mapped(self.image, self.sensor)
        pixel = np.array([[[place.x - 0.5, place.y - 0.5]]])  # A calibration counts from the first pixel's centre.
        if self.fisheye:
            plane = cv2.fisheye.undistortPoints(pixel, self.matrix, self.distortion[:4])
        else:
            plane = _undistort(pixel, self.matrix, self.distortion, R=None, P=None, criteria=_UNTIL_EXACT)
        return np.array([*plane.ravel(), 1.0])
