"""A stage is a scene with a robot in it: what the closed loop drives, what its sensors give, and the truth."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.following.depth_range import DepthImage
from ptav_ros.following.geometry import Pose
from ptav_ros.following.messages import Command
from ptav_ros.simulation.robot import Robot
from ptav_ros.simulation.scenarios import Fault
from ptav_ros.simulation.world import Shot


class Rig(NamedTuple):
    """How a robot is built."""

    range: str  # as localizer.range. There is a depth camera only where that is the source.
    height: float  # the camera's, in metres
    profile: str = "ground"
    delay: float | None = 0.1  # of the verifier's replies. None is no verifier.
    odometry: bool = True
    scanner: bool = False
    gimbal: bool = False

    def __str__(self) -> str:
        verifier = "no verifier" if self.delay is None else f"replies in {1000 * self.delay:.0f} ms"
        fitted = [name for name in ("odometry", "scanner", "gimbal") if getattr(self, name)]
        return ", ".join([self.profile, f"range {self.range}", f"camera at {self.height:g} m", verifier, *fitted])


class Figure(NamedTuple):
    """The truth about someone in one frame."""

    box: Box | None  # with the hidden parts, and cut to the image
    visible: float  # the share of them that shows
    distance: float  # from the camera to their middle
    offset: tuple[float, float] = (0.0, 0.0)  # of their middle from the image's, in the image's widths and heights


class Exposure(NamedTuple):
    """One frame, with what the drivers say of it, and the truth behind it."""

    time: float
    fault: Fault
    shot: Shot
    info: SimpleNamespace  # the fields of a CameraInfo
    body: Pose  # by odometry
    mount: Pose  # the optical frame in the body's
    depth: DepthImage | None
    target: Figure
    strangers: Sequence[Figure] = ()


class Scan(NamedTuple):
    """The fields of a LaserScan, and the scanner's pose in the body's frame."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: np.ndarray
    mount: Pose


class Controls(NamedTuple):
    command: Command
    gimbal_rates: tuple[float, float] = (0.0, 0.0)  # pan and tilt


class Stage(ABC):
    robot: Robot
    steps_per_frame = 2
    latency = 0.05  # seconds from an exposure to the tracker

    @abstractmethod
    def advance(self, controls: Controls, seconds: float) -> None:
        """Move the robot and the scene."""

    @abstractmethod
    def expose(self, time: float, fault: Fault) -> Exposure:
        """Take a frame."""

    @property
    @abstractmethod
    def odometry(self) -> Pose:
        """Where the robot believes that its body is."""

    @property
    @abstractmethod
    def places(self) -> list[complex]:
        """Where the target is, and then everything else that moves, as x + iy."""

    @property
    def gap(self) -> float:
        """Metres from the robot's edge to the nearest thing."""
        return np.inf

    @property
    def solids(self) -> np.ndarray:
        """The least and greatest x and y of each wall, in a row."""
        return np.zeros((0, 4))

    def scan(self) -> Scan | None:
        return None

    def gimbal_angles(self) -> tuple[float, float] | None:
        """Pan and tilt, as the gimbal reports them."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free what the renderer holds."""
