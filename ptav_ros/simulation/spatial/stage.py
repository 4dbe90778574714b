"""The stage of the jobs: a cart or a drone in a 3D scene, with noisy sensors."""

from __future__ import annotations

import cmath
import math

import numpy as np

from ptav_ros.box import Box
from ptav_ros.following.depth_range import DepthImage
from ptav_ros.following.geometry import Pose, camera_mount
from ptav_ros.simulation import sensors
from ptav_ros.simulation.robot import Gimbal, Robot
from ptav_ros.simulation.scenarios import Fault
from ptav_ros.simulation.spatial import noise
from ptav_ros.simulation.spatial.actors import Disc
from ptav_ros.simulation.spatial.jobs import Job
from ptav_ros.simulation.spatial.places import distances
from ptav_ros.simulation.spatial.renderer import NEAR, Renderer
from ptav_ros.simulation.stage import Controls, Exposure, Figure, Rig, Scan, Stage
from ptav_ros.simulation.world import Camera, Shot

RADIUS = 0.3  # of the robot
CART_GRIP = 3.0  # m/s²
DRONE_GRIP = 7.0
VIDEO_DELAY = 0.2  # seconds, from a gimbal's camera
HEADROOM = 8.0  # metres, above which there is nothing to hit
SCANNER_HEIGHT = 0.2
SCANNER_REACH = 12.0
BEAMS = np.linspace(-math.pi, math.pi, 360, endpoint=False)


class SpatialStage(Stage):
    """Without `colour` the images are black, which takes half the time."""

    def __init__(self, job: Job, rig: Rig, rng: np.random.Generator, colour: bool) -> None:
        target = job.actors[0]
        camera = Camera(z=rig.height, yaw=cmath.phase(target.place), width=320, height=240)
        self._gimbal = None
        if rig.gimbal:
            camera = camera._replace(width=640, height=360)
            self.steps_per_frame = 1
            self.latency = VIDEO_DELAY
            self._gimbal = Gimbal(math.atan2(rig.height, abs(target.place)))
        flies = rig.profile == "drone"
        self.robot = Robot(camera, DRONE_GRIP if flies else CART_GRIP, flies)
        self._job = job
        self._rig = rig
        self._rng = rng
        self._colour = colour
        self._renderer = Renderer(job.place, job.actors, camera)
        self._odometer = noise.Odometer(rng, self.robot)
        # A stream of its own, so that drawing the colours changes nothing else in a run.
        self._image_noise = noise.CameraNoise(rng.spawn(1)[0], camera.width, camera.height)
        self._depth_noise = noise.CameraNoise(rng, camera.width, camera.height)
        self._gain = noise.Wander(rng, 0.05, 3.0)
        self._shake = noise.Wander(rng, math.radians(0.1 if rig.gimbal else 0.3), 0.15)  # in pitch, at 1 m/s or more
        self._altitude_error = noise.Wander(rng, 0.02 * rig.height if flies else 0.0, 20.0)

    def advance(self, controls: Controls, seconds: float) -> None:
        self.robot.drive(controls.command, seconds)
        if self._gimbal:
            self._gimbal.turn(controls.gimbal_rates, seconds)
        for drifting in (self._odometer, self._gain, self._shake, self._altitude_error):
            drifting.advance(seconds)
        robot = Disc(self.robot.place, self.robot.course, RADIUS)
        discs = [actor.disc for actor in self._job.actors]
        for number, actor in enumerate(self._job.actors):
            actor.advance(seconds, robot, discs[:number] + discs[number + 1 :], self.solids)

    def _mount(self, pan: float, tilt: float) -> Pose:
        return camera_mount(z=self._camera_above_body, pitch=tilt, yaw=pan)

    @property
    def _camera_above_body(self) -> float:
        """A cart's frame is on the floor, and a drone's at its gimbal."""
        return 0.0 if self._gimbal else self._rig.height

    def _arrange(self) -> Pose:
        """Returns the camera's true pose."""
        pan, tilt = self._gimbal.angles if self._gimbal else (0.0, 0.0)
        tilt += float(self._shake.value) * min(abs(self.robot.course), 1.0)
        pose = self.robot.pose(self.robot.camera.z - self._camera_above_body) @ self._mount(pan, tilt)
        self._renderer.arrange(pose)
        return pose

    def expose(self, time: float, fault: Fault) -> Exposure:
        camera = self.robot.camera
        world = self._arrange().inverse()
        labels, depth = self._renderer.labels()
        target, *strangers = (
            _figure(number, world.apply(points), camera, labels, depth)
            for number, points in enumerate(self._renderer.surfaces())
        )
        if self._colour:
            sweep = 0.0 if self._gimbal else self.robot.velocity.yaw * camera.focal
            image = self._image_noise.image(self._renderer.colours(), sweep, 1 + float(self._gain.value))
        else:
            image = np.zeros((camera.height, camera.width, 3), np.uint8)
        return Exposure(
            time,
            fault,
            Shot(image, depth, target.box if target.visible >= 0.25 else None, target.visible, labels == 0),
            sensors.calibration(camera),
            self.odometry,
            self._mount(*self.gimbal_angles() or (0.0, 0.0)),
            DepthImage(self._depth_noise.depth(depth), sensors.FRAME) if self._rig.range == "depth" else None,
            target,
            strangers,
        )

    def scan(self) -> Scan | None:
        """From where the robot was at the last exposure."""
        if not self._rig.scanner:
            return None
        camera = self.robot.camera
        ranges = self._renderer.ranges((camera.x, camera.y, SCANNER_HEIGHT), camera.yaw + BEAMS, SCANNER_REACH)
        mount = Pose.planar(z=SCANNER_HEIGHT)
        return Scan(BEAMS[0], BEAMS[1] - BEAMS[0], 0.1, SCANNER_REACH, noise.scanned(self._rng, ranges), mount)

    def gimbal_angles(self) -> tuple[float, float] | None:
        if self._gimbal is None:
            return None
        pan, tilt = self._gimbal.angles + self._rng.normal(0, math.radians(0.05), 2)
        return pan, tilt

    @property
    def odometry(self) -> Pose:
        return self._odometer.pose(self.robot.camera.z - self._camera_above_body + float(self._altitude_error.value))

    @property
    def places(self) -> list[complex]:
        return [actor.place for actor in self._job.actors]

    @property
    def solids(self) -> np.ndarray:
        return self._job.place.solids

    @property
    def gap(self) -> float:
        if self.robot.camera.z > HEADROOM:
            return math.inf
        place = self.robot.place
        walls = float(abs(distances(self.solids, place)).min())
        return min(walls, *(actor.gap_to(place) for actor in self._job.actors)) - RADIUS

    def close(self) -> None:
        self._renderer.close()


def _figure(number: int, points: np.ndarray, camera: Camera, labels: np.ndarray, depth: np.ndarray) -> Figure:
    """From points all over an actor, in the optical frame."""
    axes = points.T.copy()
    x, y, z = ((axes.min(axis=1) + axes.max(axis=1)) / 2).tolist()
    distance = math.hypot(x, y, z)
    if z <= NEAR:
        return Figure(None, 0.0, distance, (math.inf, math.inf))
    offset = camera.focal * x / z / camera.width, camera.focal * y / z / camera.height
    right, down, ahead = axes.compress(axes[2] > NEAR, axis=1)
    columns = camera.focal * right / ahead + camera.width / 2
    rows = camera.focal * down / ahead + camera.height / 2
    box = Box.between(*map(float, (columns.min(), rows.min(), columns.max(), rows.max()))).clipped(camera.bounds)
    if not box.area:
        return Figure(None, 0.0, distance, offset)
    inside = (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
    pixels = rows[inside].astype(int), columns[inside].astype(int)
    # The margin keeps the floor from hiding the soles.
    shows = (labels[pixels] == number) | (depth[pixels] > 0.97 * ahead[inside])
    return Figure(box, np.count_nonzero(shows) / len(points), distance, offset)
