"""Checking the assumed height of a target against the floor that it stands on. A child looks like a distant adult."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.following.cues import RecentMedian, nearest
from ptav_ros.following.geometry import Pose
from ptav_ros.following.ranging import Extent, from_ground

CHILD = 1.05  # metres: the shortest that an unchecked target is allowed for, if a person was expected
TALLEST_PERSON = 2.2  # metres
HIGHEST_BASE = 0.15  # metres by which a robot's own frame may be above the floor
MEMORY = 15.0  # seconds
LEEWAY = 1.15  # by which a measured height may be too low


class Stature:
    """Both of its figures are shares of a range that rests on the `assumed` height."""

    def __init__(self, assumed: float) -> None:
        #: What to make of the range, since the target has been measured to be shorter.
        self.share = 1.0
        self._assumed = assumed
        self._shortest = min(CHILD / assumed, 1.0) if assumed <= TALLEST_PERSON else 1.0
        self._least = self._shortest
        self._lows = RecentMedian(MEMORY)
        self._highs = RecentMedian(MEMORY)

    @property
    def least(self) -> float:
        """The share of the corrected range that the true one is sure to reach."""
        return min(self._least / self.share, 1.0)

    def see(self, time: float, extent: Extent, mount: Pose, camera_height: float) -> None:
        """For each box that is whole and undisputed. With no `camera_height`, the mount's is a lower limit."""
        altitude = camera_height or float(mount.position[2])
        by_floor = from_ground(extent, Pose(mount.rotation, np.array([0.0, 0.0, altitude])), math.inf)
        if not by_floor.exact:
            return
        measured = by_floor.depth * extent.height / self._assumed
        most = measured if camera_height else measured * (1 + HIGHEST_BASE / altitude)
        self.share = nearest(1.0, self._highs.add(time, most))
        self._least = max(LEEWAY * self._lows.add(time, measured), self._shortest)
