"""What real sensors add to the truth."""

from __future__ import annotations

import cmath
import math

import cv2
import numpy as np

from ptav_ros.following.geometry import Pose
from ptav_ros.simulation.robot import Robot

EXPOSURE = 0.008  # seconds
GRAIN = 3.0  # grey levels
DEPTH_ERROR = 0.004  # metres at 1 m. It grows with the square of the depth, as a stereo camera's does.
DEPTHS = 0.3, 10.0  # metres between which there is a reading
SCAN_ERROR = 0.015  # metres
SCAN_DROPOUT = 0.01


class Wander:
    """Noise with a standard deviation of `spread`, which changes over about `seconds`."""

    def __init__(self, rng: np.random.Generator, spread: float | np.ndarray, seconds: float) -> None:
        self.value = rng.normal(0, spread)
        self._rng = rng
        self._spread = spread
        self._seconds = seconds

    def advance(self, seconds: float) -> None:
        kept = math.exp(-seconds / self._seconds)
        self.value = kept * self.value + math.sqrt(1 - kept**2) * self._rng.normal(0, self._spread)


class Odometer:
    """Wheels of slightly the wrong size that slip a little, and a gyro with a bias."""

    def __init__(self, rng: np.random.Generator, robot: Robot) -> None:
        self._rng = rng
        self._robot = robot
        self._last = robot.camera
        self._place = robot.place
        self._yaw = robot.camera.yaw
        self._scale = rng.normal(1, 0.02)
        self._turn_scale = rng.normal(1, 0.015)
        self._bias = rng.normal(0, math.radians(0.1))  # rad/s

    def advance(self, seconds: float) -> None:
        last = self._last
        self._last = self._robot.camera
        moved = self._robot.place - complex(last.x, last.y)
        turned = self._last.yaw - last.yaw
        slip, skid = self._rng.normal(1, 0.03, 2)
        self._place += moved * cmath.rect(self._scale * slip, self._yaw - last.yaw)
        self._yaw += turned * self._turn_scale * skid + self._bias * seconds

    def pose(self, z: float) -> Pose:
        return Pose.planar(self._place.real, self._place.imag, self._yaw, z)


class CameraNoise:
    """Each frame takes a different part of one large field of noise, which is far cheaper than drawing it anew."""

    MARGIN = 64

    def __init__(self, rng: np.random.Generator, width: int, height: int) -> None:
        self._rng = rng
        self._shape = height, width
        size = width + self.MARGIN, height + self.MARGIN
        self._grain = rng.normal(0, GRAIN, (*size[::-1], 3)).round().astype(np.int8)
        # A stereo matcher's errors are shared by neighbouring pixels.
        self._ripple = cv2.resize(rng.standard_normal((size[1] // 4, size[0] // 4), np.float32), size) * 1.5

    def _part_of(self, field: np.ndarray) -> np.ndarray:
        top, left = self._rng.integers(self.MARGIN, size=2)
        return field[top : top + self._shape[0], left : left + self._shape[1]]

    def image(self, colours: np.ndarray, sweep: float, gain: float) -> np.ndarray:
        """`sweep` is how fast the picture moves sideways, in pixels a second."""
        smear = math.hypot(0.55, abs(sweep) * EXPOSURE / math.sqrt(12))
        blurred = cv2.GaussianBlur(colours, (5, 3), sigmaX=smear, sigmaY=0.55)
        return cv2.addWeighted(blurred, gain, self._part_of(self._grain), 1.0, 0.0, dtype=cv2.CV_8U)

    def depth(self, metres: np.ndarray) -> np.ndarray:
        """In millimetres, with 0 out of range, in the shadow beside each near edge, and in scattered patches."""
        ripple = self._part_of(self._ripple)
        measured = metres * (1000 + 1000 * DEPTH_ERROR * metres * ripple)
        shadowed = metres > 1.15 * cv2.erode(metres, np.ones((1, 4), np.uint8), anchor=(0, 0))
        valid = (metres > DEPTHS[0]) & (metres < DEPTHS[1]) & ~shadowed & (self._part_of(self._ripple) < 2.2)
        return (measured * valid).astype(np.uint16)


def scanned(rng: np.random.Generator, ranges: np.ndarray) -> np.ndarray:
    noisy = ranges + rng.normal(0, SCAN_ERROR, len(ranges))
    return np.where(rng.random(len(ranges)) < SCAN_DROPOUT, np.nan, noisy).astype(np.float32)
