"""What goes into the localizer, from it to the follower, and from that to the robot."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.following.geometry import Pose
from ptav_ros.loop.messages import State


class Sighting(NamedTuple):
    """The tracker's answer for one frame. Times are in seconds, on the camera's clock."""

    time: float
    target_id: int
    state: State
    box: Box | None
    repeated: bool = False  # the picture is the same as the one before it
    scale: float | None = None  # the target's growth in the image since it was set; None if the tracker measures none
    verified: float | None = None  # the time of the last frame that the verifier passed
    confidence: float = 0.0  # the chance that the box is on the target


class Location(NamedTuple):
    """Where the target is on one frame. The fields from `elevation` to `verified_age` need it to be TRACKING."""

    target_id: int
    state: State
    repeated: bool = False
    azimuth: float = 0.0  # radians to the left of the optical axis; of an UNCERTAIN box too
    elevation: float = 0.0  # radians above it
    range: float | None = None  # metres, if there is a range to believe
    range_age: float = 0.0  # seconds by which the range is older than the image
    first_range: float | None = None  # where the range rests on an assumed height, its value when the target was set
    rough: bool = False  # the range rests on the operator's box, which may be too large
    doubt: str = ""  # why there is no range, or why it is nearer than the configured source says
    hidden: bool = False  # what was measured cannot be the target, which is probably behind it
    range_error: float = 0.04  # one standard deviation, as a share of the range
    least: float = 1.0  # the share of the range that the true one is sure to reach, if the target is a child
    verified_age: float = 0.0  # seconds since the last frame that the verifier passed, if there is one
    unverified: bool = False  # it is UNCERTAIN only because the verifier has fallen silent
    half_view: float = 0.56  # radians from the optical axis to the image's nearer side
    mount: Pose | None = None  # the optical frame in the robot's, if that is known

    @property
    def ray(self) -> np.ndarray:
        """A unit vector towards the target, in the optical frame."""
        level = math.cos(self.elevation)
        return np.array([-level * math.sin(self.azimuth), -math.sin(self.elevation), level * math.cos(self.azimuth)])


class Command(NamedTuple):
    forward: float = 0.0  # m/s
    yaw: float = 0.0  # rad/s, to the left
    climb: float = 0.0  # m/s
    left: float = 0.0  # m/s


class Activity(IntEnum):
    DISABLED = 0
    FOLLOWING = 1  # which includes standing at the set distance
    SEARCHING = 2  # the target is out of sight: it brakes, turns after it, or drives on along its path
    BLOCKED = 3  # something is in the way
    NO_INPUT = 4  # the images, the range or a sensor are stale or missing
    NO_TARGET = 5
    HALTED = 6  # it waits to be enabled again


class Status(NamedTuple):
    """What the follower is doing, and why."""

    summary: str
    warning: str = ""  # what the user should put right

    @property
    def words(self) -> str:
        return ": ".join(filter(None, self))
