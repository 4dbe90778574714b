"""A base that obeys velocity commands a little late, and the gimbal that it may carry."""

from __future__ import annotations

import cmath
import math

import numpy as np

from ptav_ros.following.geometry import Pose
from ptav_ros.following.messages import Command
from ptav_ros.simulation.world import Camera

LAG = 0.15  # seconds for the velocity to follow a command
GIMBAL_LAG = 0.08
GIMBAL_RATE = 2.0  # rad/s at most
TILTS = -0.5, math.pi / 2  # the gimbal's end stops, with down positive


class Robot:
    """Its camera is above its middle. `grip` is the most that it can accelerate by, in m/s².

    Wheels turn the velocity with the body. One that `flies` keeps its course as it yaws, and can move sideways.
    """

    def __init__(self, camera: Camera, grip: float = math.inf, flies: bool = False) -> None:
        self.camera = camera
        self.velocity = Command()
        self._grip = grip
        self._flies = flies

    @property
    def place(self) -> complex:
        return complex(self.camera.x, self.camera.y)

    @property
    def course(self) -> complex:
        """The velocity over the ground, as x + iy."""
        return complex(self.velocity.forward, self.velocity.left) * cmath.rect(1, self.camera.yaw)

    def pose(self, z: float) -> Pose:
        return Pose.planar(self.camera.x, self.camera.y, self.camera.yaw, z)

    def drive(self, command: Command, seconds: float) -> None:
        share = 1 - math.exp(-seconds / LAG)
        last = self.velocity
        level = complex(last.forward, last.left)
        change = share * (complex(command.forward, command.left if self._flies else 0.0) - level)
        if change and abs(change) > self._grip * seconds:
            change *= self._grip * seconds / abs(change)
        level += change
        yaw = last.yaw + share * (command.yaw - last.yaw)
        climb = last.climb + share * (command.climb - last.climb)
        camera = self.camera
        place = self.place + level * cmath.rect(seconds, camera.yaw)
        self.camera = camera._replace(
            x=place.real, y=place.imag, z=camera.z + climb * seconds, yaw=camera.yaw + yaw * seconds
        )
        if self._flies:
            level *= cmath.rect(1, -yaw * seconds)
        self.velocity = Command(level.real, yaw, climb, level.imag)


class Gimbal:
    """It is level whatever the body does, and its pan turns with the body."""

    def __init__(self, tilt: float) -> None:
        self.angles = np.array([0.0, tilt])  # pan and tilt
        self._rates = np.zeros(2)

    def turn(self, rates: tuple[float, float], seconds: float) -> None:
        self._rates += (1 - math.exp(-seconds / GIMBAL_LAG)) * (np.clip(rates, -GIMBAL_RATE, GIMBAL_RATE) - self._rates)
        self.angles += self._rates * seconds
        self.angles[1] = np.clip(self.angles[1], *TILTS)
