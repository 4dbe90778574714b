"""The robot's software after the tracker, wired together as the nodes wire it."""

from __future__ import annotations

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.following.air import pilot_for
from ptav_ros.following.follower import Follower
from ptav_ros.following.geometry import Pose
from ptav_ros.following.gimbal import Gimbal
from ptav_ros.following.gimbal_angles import Angles
from ptav_ros.following.localizer import Fix, Localizer
from ptav_ros.following.messages import Sighting
from ptav_ros.following.obstacles import of_scan
from ptav_ros.simulation import sensors
from ptav_ros.simulation.scenarios import Fault
from ptav_ros.simulation.stage import Controls, Exposure, Scan


class Onboard:
    def __init__(self, config: Config) -> None:
        self.localizer = Localizer(config)
        self.follower = Follower(config.follower, config.verifier == "none", pilot_for(config))
        self.gimbal = Gimbal(config.pan_tilt)
        self._has_tf = config.gimbal or config.localizer.range == "ground"  # A robot with odometry has it too.

    def see_frame(self, now: float, exposure: Exposure, sighting: Sighting) -> Fix:
        """Returns the localizer's last word on the frame."""
        taken = None if exposure.fault == Fault.NO_STAMPS else exposure.time
        height, width = exposure.shot.mask.shape
        self.localizer.calibrate(exposure.info, Box(0.0, 0.0, float(width), float(height)))
        mount = exposure.mount if self._has_tf else None
        self.localizer.camera_height = float(mount.position[2]) if mount else 0.0
        camera = mount and exposure.body @ mount
        fix = self.localizer.locate(sighting, camera, mount)
        self.follower.see(now, taken, fix.location)
        self.gimbal.see(taken, fix.location)
        if exposure.depth and (with_depth := self.localizer.add_depth(sighting, sensors.FRAME, exposure.depth)):
            fix = with_depth
            self.follower.see(now, taken, fix.location)
        obstacles = exposure.depth and self.localizer.obstacles(sensors.FRAME, exposure.depth, mount)
        if obstacles and taken is not None:
            self.follower.see_obstacles(now, taken, obstacles)
        return fix

    def see_odometry(self, now: float, taken: float, body: Pose) -> None:
        self._has_tf = True
        self.follower.see_odometry(now, taken, body)
        self.gimbal.see_odometry(taken, body)

    def see_scan(self, now: float, taken: float, scan: Scan) -> None:
        self.follower.see_obstacles(now, taken, of_scan(scan, scan.mount))

    def see_gimbal(self, now: float, angles: tuple[float, float]) -> None:
        self.gimbal.see_angles(now, Angles(*angles))

    def step(self, now: float) -> Controls:
        return Controls(self.follower.step(now), self.gimbal.step(now) or Angles())
