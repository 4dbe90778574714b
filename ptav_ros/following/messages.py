"""What goes into the localizer, from it to the follower, and from that to the robot."""

from __future__ import annotations

from typing import NamedTuple

from ptav_ros.box import Box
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


class Location(NamedTuple):
    """Where the target is on one frame. All but the first three fields are filled only while it is TRACKING."""

    target_id: int
    state: State
    repeated: bool = False
    azimuth: float = 0.0  # radians to the left of the optical axis
    elevation: float = 0.0  # radians above it
    range: float | None = None  # metres, if there is a range to believe
    range_age: float = 0.0  # seconds by which the range is older than the image
    first_range: float | None = None  # where the range rests on an assumed height, its value when the target was set
    rough: bool = False  # the range rests on the operator's box, which may be too large
    doubt: str = ""  # why there is no range, or why it is nearer than the configured source says


class Command(NamedTuple):
    forward: float = 0.0  # m/s
    yaw: float = 0.0  # rad/s, to the left
    climb: float = 0.0  # m/s
    left: float = 0.0  # m/s


class Status(NamedTuple):
    """What the follower is doing, and why."""

    summary: str
    warning: str = ""  # what the user should put right
