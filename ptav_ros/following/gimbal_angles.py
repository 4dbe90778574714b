"""Where a pan and tilt gimbal points."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ptav_ros.following.geometry import Pose, bearing_of, camera_mount, wrapped
from ptav_ros.following.motion import Series

ANGLES_LAST = 0.25  # seconds for which the newest reading stands
LONGEST_DELAY = 2.0  # seconds by which an image may be older than that reading
SURE_TURN = 0.1  # radians of commanded turn that must change a reading
TURN_SHOWS = 0.4  # and the seconds after that in which it must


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


class StallWatch:
    """Readings that repeat though the gimbal is told to turn: its driver has frozen, or it is at the end of its travel.

    A gimbal stands for long spells, and its readings may be coarse, so this goes by the whole turn since they changed.
    """

    def __init__(self) -> None:
        #: The command in force.
        self.rates = Angles()
        self.stalled = False
        self._time = 0.0
        self._reading: Angles | None = None
        self._turn = Angles()
        self._overdue = math.inf  # when the reading must have changed

    def see(self, time: float, reading: Angles) -> None:
        """`reading` is as the driver gave it, since levelling changes even a frozen one."""
        if reading == self._reading:
            self._turn = self._turn.moved(self.rates, min(max(time - self._time, 0.0), ANGLES_LAST))
        else:
            self._turn = Angles()
            self._overdue = math.inf
        if math.hypot(*self._turn) > SURE_TURN:
            self._overdue = min(self._overdue, time + TURN_SHOWS)
        self._time = time
        self._reading = reading
        self.stalled = time >= self._overdue
