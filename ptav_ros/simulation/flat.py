"""The stage of the safety scenarios: upright pictures on flat ground, and sensors with the scenario's faults."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ptav_ros.following.geometry import Pose, camera_mount
from ptav_ros.simulation import sensors
from ptav_ros.simulation.robot import Robot
from ptav_ros.simulation.scenarios import WARM_UP, Fault, Scenario
from ptav_ros.simulation.stage import Controls, Exposure, Figure, Rig, Stage
from ptav_ros.simulation.world import Camera, Shot, render

RADIUS = 0.55  # of the robot and the person together


class FlatStage(Stage):
    def __init__(self, scenario: Scenario, rig: Rig, rng: np.random.Generator) -> None:
        camera = Camera(z=rig.height, width=320, height=240)
        self.robot = Robot(camera)
        self._scenario = scenario
        self._rig = rig
        self._noise = rng.integers(0, 3, (3, camera.height, camera.width, 3), np.uint8)
        self._time = -WARM_UP
        self._frames = 0
        self._shot: Shot | None = None

    def advance(self, controls: Controls, seconds: float) -> None:
        self.robot.drive(controls.command, seconds)
        self._time += seconds

    def expose(self, time: float, fault: Fault) -> Exposure:
        camera = self.robot.camera
        person = self._scenario.person(self._time)
        if self._shot is None or not (fault == Fault.FROZEN_CAMERA or time < 0):
            self._shot = render(camera, [person, *self._scenario.props])
            self._frames += 1
            cv2.add(self._shot.image, self._noise[self._frames % len(self._noise)], self._shot.image)
        shot = self._shot
        box = person.seen_from(camera)[1]
        distance = math.dist(camera[:3], (person.x, person.y, person.height / 2))
        return Exposure(
            time,
            fault,
            shot,
            sensors.calibration(camera, fault),
            self.odometry,
            camera_mount(z=self._rig.height),
            sensors.depth_image(camera, shot, fault) if self._rig.range == "depth" else None,
            Figure(box and box.clipped(camera.bounds), shot.visible, distance),
        )

    @property
    def odometry(self) -> Pose:
        return self.robot.pose(self.robot.camera.z - self._rig.height)

    @property
    def places(self) -> list[complex]:
        return [complex(*self._scenario.place(self._time))]

    @property
    def gap(self) -> float:
        return abs(self.places[0] - self.robot.place) - RADIUS
