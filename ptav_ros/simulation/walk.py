"""The demo's walk: a person for a robot to follow round a turn and behind a wall."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ptav_ros.following.messages import Command
from ptav_ros.simulation import figures, scene
from ptav_ros.simulation.robot import Robot
from ptav_ros.simulation.world import Camera, Prop, Shot, render

# The walk, at 1 m/s: ahead, a turn to the left, behind a wall to wait there for 2 s, and out again.
ROUTE = np.array(
    [(4.0, 0.0), (4.0, 0.0), (11.0, 0.0), (14.0, 2.0), (16.0, 2.5), (16.0, 3.6), (16.0, 3.6), (16.0, 2.3), (22.0, 0.5)]
)
WAITS = {0: 1.0, 5: 2.0}
TIMES = np.cumsum([0.0, *(WAITS.get(i) or float(np.hypot(*leg)) for i, leg in enumerate(np.diff(ROUTE, axis=0)))])
WALL = Prop(figures.wall(), 15.4, 3.55, 2.1)
MAP_SIDE = 480


def person_at(time: float) -> tuple[float, float]:
    return float(np.interp(time, TIMES, ROUTE[:, 0])), float(np.interp(time, TIMES, ROUTE[:, 1]))


class Simulation:
    def __init__(self, height: float) -> None:
        self.robot = Robot(Camera(z=height))
        self.time = 0.0
        self._trail: list[tuple[float, float, float, float]] = []

    @property
    def target(self) -> Prop:
        return scene.walker(scene.TARGET, *person_at(self.time), self.time)

    @property
    def distance(self) -> float:
        """From the camera to the middle of the person."""
        return math.dist(self.robot.camera[:3], (*person_at(self.time), scene.PERSON_HEIGHT / 2))

    def step(self, command: Command, seconds: float) -> Shot:
        self.robot.drive(command, seconds)
        self.time += seconds
        camera = self.robot.camera
        self._trail.append((camera.x, camera.y, *person_at(self.time)))
        return render(camera, [self.target, WALL])

    def map(self) -> np.ndarray:
        """Both paths so far, from above."""
        image = np.full((MAP_SIDE, MAP_SIDE, 3), 245, np.uint8)

        def pixels(points: np.ndarray) -> np.ndarray:
            return np.round(
                np.column_stack([MAP_SIDE / 2 - 20 * points[:, 1], MAP_SIDE - 20 - 20 * points[:, 0]])
            ).astype(np.int32)

        cv2.polylines(
            image, [pixels(np.array([(WALL.x, WALL.y - 0.7), (WALL.x, WALL.y + 0.7)]))], False, (110, 110, 110), 5
        )
        for name, column, colour in (("robot", 0, (190, 110, 20)), ("target", 2, scene.TARGET.shirt)):
            path = pixels(np.array(self._trail)[:, column : column + 2])
            cv2.polylines(image, [path], False, colour, 2, cv2.LINE_AA)
            cv2.circle(image, path[-1].tolist(), 6, colour, cv2.FILLED, cv2.LINE_AA)
            cv2.putText(
                image, name, (path[-1] + (12, 4)).tolist(), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA
            )
        text = f"{self.distance:.1f} m away, {self.robot.velocity.forward:.1f} m/s"
        cv2.putText(image, text, (10, MAP_SIDE - 12), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (40, 40, 40), 1, cv2.LINE_AA)
        return image
