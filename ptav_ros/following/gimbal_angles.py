"""Where a pan and tilt gimbal points."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ptav_ros.following.geometry import Pose, bearing_of, camera_mount, wrapped
from ptav_ros.following.motion import Series

ANGLES_LAST = 0.25  # seconds for which the newest reading stands
LONGEST_DELAY = 2.0  # seconds by which an image may be older than that reading


class Angles(NamedTuple):
    """Radians, or their rates, in the frame that turns with the vehicle but stays level. The signs are ROS's."""

    pan: float = 0.0  # to the left of the vehicle's nose
    tilt: float = 0.0  # below the horizon

    @classmethod
    def towards(cls, direction: np.ndarray) -> Angles:
        return cls(bearing_of(direction), math.atan2(-direction[2], math.hypot(direction[0], direction[1])))

    def since(self, earlier: Angles) -> Angles:
        """The shorter way round."""
        return Angles(wrapped(self.pan - earlier.pan), self.tilt - earlier.tilt)

    def moved(self, rates: Angles, seconds: float) -> Angles:
        return Angles(self.pan + rates.pan * seconds, self.tilt + rates.tilt * seconds)

    def mount(self) -> Pose:
        """The optical frame in the vehicle's level frame."""
        return camera_mount(pitch=self.tilt, yaw=self.pan)

    def levelled(self, body: Pose) -> Angles:
        """For angles that are measured from a body which leans."""
        lean = Pose.planar(yaw=-body.yaw).rotation @ body.rotation
        return Angles.towards(lean @ self.mount().rotation[:, 2])


class AngleHistory:
    """An image shows where the gimbal pointed when it was taken, which may be long before it arrives."""

    def __init__(self) -> None:
        self._series = Series()

    @property
    def newest(self) -> float:
        return self._series.newest

    def add(self, time: float, angles: Angles) -> None:
        if math.isfinite(sum(angles)):
            last_pan = self._series.at(time)[0]
            self._series.add(time, (last_pan + wrapped(angles.pan - last_pan), angles.tilt))

    def at(self, time: float) -> Angles | None:
        """None if the readings stopped before that time, or are stamped by another clock."""
        if not -ANGLES_LAST <= self.newest - time <= LONGEST_DELAY:
            return None
        return Angles(*self._series.at(time).tolist())
