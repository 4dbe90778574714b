"""Rigid poses. A body's frame has x forward, y left and z up; an optical frame has z forward, x right and y down."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

_OPTICAL_AXES = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])


def wrapped(angle: float) -> float:
    """The same direction, between -π and π."""
    return math.remainder(angle, math.tau)


def bearing_of(point: np.ndarray) -> float:
    """Radians to the left of the x axis."""
    return math.atan2(point[1], point[0])


def unit(vector: np.ndarray) -> np.ndarray:
    """Zero stays zero."""
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


class Pose(NamedTuple):
    """Of one frame in another."""

    rotation: np.ndarray
    position: np.ndarray

    @classmethod
    def planar(cls, x: float = 0.0, y: float = 0.0, yaw: float = 0.0, z: float = 0.0) -> Pose:
        cos, sin = math.cos(yaw), math.sin(yaw)
        return cls(np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]]), np.array([x, y, z], float))

    @property
    def yaw(self) -> float:
        return bearing_of(self.rotation[:, 0])

    def __matmul__(self, inner: Pose) -> Pose:
        return Pose(self.rotation @ inner.rotation, self.apply(inner.position))

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.rotation.T @ self.position)

    def apply(self, points: np.ndarray) -> np.ndarray:
        """One point, or one to a row, from this frame into the one that it is given in."""
        return points @ self.rotation.T + self.position


def camera_mount(x: float = 0.0, y: float = 0.0, z: float = 0.0, pitch: float = 0.0, yaw: float = 0.0) -> Pose:
    """The optical frame in the body's frame, for a camera that looks `pitch` down and `yaw` to the left."""
    cos, sin = math.cos(pitch), math.sin(pitch)
    tilt = np.array([[cos, 0.0, sin], [0.0, 1.0, 0.0], [-sin, 0.0, cos]])
    return Pose.planar(x, y, yaw, z) @ Pose(tilt @ _OPTICAL_AXES, np.zeros(3))
