"""A base that obeys velocity commands a little late, and carries a camera."""

from __future__ import annotations

import math

from ptav_ros.following.messages import Command
from ptav_ros.simulation.world import Camera

LAG = 0.15  # seconds for the velocity to follow a command


class Robot:
    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.velocity = Command()

    def drive(self, command: Command, seconds: float) -> None:
        share = 1 - math.exp(-seconds / LAG)
        self.velocity = Command(*(now + share * (to - now) for now, to in zip(self.velocity, command, strict=True)))
        camera = self.camera
        forward = self.velocity.forward * seconds
        self.camera = camera._replace(
            x=camera.x + forward * math.cos(camera.yaw),
            y=camera.y + forward * math.sin(camera.yaw),
            z=camera.z + self.velocity.climb * seconds,
            yaw=camera.yaw + self.velocity.yaw * seconds,
        )
