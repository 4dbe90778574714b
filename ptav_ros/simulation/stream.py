"""A closed loop in stream time: the same tracker, localizer and follower that the nodes drive, on rendered frames."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from ptav_ros.config import Config
from ptav_ros.following.follower import PERIOD, Follower
from ptav_ros.following.localizer import Fix, Localizer
from ptav_ros.following.messages import Command, Sighting, Status
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Estimate, Feedback, State
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import Verifier, VerifyingSide
from ptav_ros.offline import Mail
from ptav_ros.simulation import sensors
from ptav_ros.simulation.robot import Robot
from ptav_ros.simulation.scenarios import Fault, Scenario
from ptav_ros.simulation.scripted import ScriptedVerifier
from ptav_ros.simulation.world import Camera, Prop, Shot, render
from ptav_ros.trackers.base import Tracker

LATENCY = {Fault.LAG: 0.3, Fault.NO_STAMPS: 1.5}  # seconds from a frame to the tracker; otherwise one step
SLOW_FRAMES = 10  # steps between a slow simulator's frames
WARM_UP = 20  # steps in which the camera runs before the scenario starts


class Setup(NamedTuple):
    config: Config
    camera: Camera
    delay: float = 0.1  # of the verifier's replies
    steps_per_frame: int = 2
    seed: int = 0


class Exposure(NamedTuple):
    """One frame, and the truth behind it."""

    time: float
    camera: Camera
    person: Prop
    shot: Shot
    fault: Fault

    @property
    def distance(self) -> float:
        """From the camera to the middle of the person."""
        return math.dist(self.camera[:3], (self.person.x, self.person.y, self.person.height / 2))


class Moment(NamedTuple):
    """One step."""

    time: float
    camera: Camera
    person: tuple[float, float]
    state: State
    velocity: Command
    command: Command
    status: Status
    warning: str  # the localizer's
    pose_ratio: float | None  # the range of a pose that was published in this step, over the true one

    @property
    def clearance(self) -> float:
        """Over the ground."""
        return math.dist(self.camera[:2], self.person)


class StreamLoop:
    """Without a `verifier`, a scripted one answers, unless the configuration has none."""

    def __init__(
        self, scenario: Scenario, setup: Setup, tracker: Tracker[Any], verifier: Verifier | None = None
    ) -> None:
        config = setup.config
        rng = np.random.default_rng(setup.seed)
        unverified = config.verifier == "none"
        self.robot = Robot(setup.camera)
        self.tracking = TrackingSide(tracker, config.loop, unverified=unverified)
        self.localizer = Localizer(config)
        self.follower = Follower(config.follower, unverified)
        #: Called with each frame that has been tracked.
        self.watch: Callable[[Exposure, Estimate], None] = lambda *_: None
        self._scenario = scenario
        self._setup = setup
        self._script = ScriptedVerifier(rng)
        self._verifying = None if unverified else VerifyingSide(verifier or self._script)
        self._mail = Mail()
        self._noise = rng.integers(0, 3, (3, setup.camera.height, setup.camera.width, 3), np.uint8)
        self._picks = list(scenario.picks)
        self._enables = list(scenario.enables)
        self._now = -WARM_UP * PERIOD
        self._world_time = self._now
        self._frames = 0
        self._last: Exposure | None = None
        self._newest_tracked = -math.inf
        self._verified: tuple[int | None, float | None] = None, None
        self._pose_ratio: float | None = None

    @property
    def _fault(self) -> Fault:
        start, end = self._scenario.during
        return self._scenario.fault if start <= max(self._now, 0.0) < end else Fault.NONE

    def run(self) -> Iterator[Moment]:
        for step in range(-WARM_UP, round(self._scenario.seconds / PERIOD)):
            self._now = step * PERIOD
            slow = self._fault == Fault.SLOW_SIMULATOR
            if step % (SLOW_FRAMES if slow else self._setup.steps_per_frame) == 0:
                self._expose()
            self._pose_ratio = None
            self._mail.deliver(self._now)
            if self._enables and self._enables[0] <= self._now:
                self._enables.pop(0)
                self.follower.enable(self._now, True)
            command = self.follower.step(self._now)
            seconds = PERIOD * self._setup.steps_per_frame / SLOW_FRAMES if slow else PERIOD
            self.robot.drive(command, seconds)
            self._world_time += seconds
            yield Moment(
                self._now,
                self.robot.camera,
                self._scenario.place(self._world_time),
                self.tracking.estimate.state,
                self.robot.velocity,
                command,
                self.follower.status,
                self.localizer.calibration_fault,
                self._pose_ratio,
            )

    def _expose(self) -> None:
        fault = self._fault
        camera = self.robot.camera
        person = self._scenario.person(self._world_time)
        if self._last and (fault == Fault.FROZEN_CAMERA or self._now < 0):
            shot = self._last.shot
        else:
            shot = render(camera, [person, *self._scenario.props])
            self._frames += 1
            cv2.add(shot.image, self._noise[self._frames % len(self._noise)], shot.image)
        self._last = Exposure(self._now, camera, person, shot, fault)
        self._mail.send(self._now + LATENCY.get(fault, PERIOD), partial(self._track, self._last))

    def _track(self, exposure: Exposure) -> None:
        if exposure.time < self._newest_tracked:  # The delay has just ended, and the newest frame wins.
            return
        self._newest_tracked = exposure.time
        side = self.tracking
        side.track(Frame(exposure.shot.image), exposure.time)
        if self._picks and self._picks[0] <= exposure.time and exposure.shot.box:
            self._picks.pop(0)
            side.set_target(exposure.shot.box.scaled(self._scenario.looseness))
        self._ask_verifier(exposure)
        self._localize(exposure)
        self.watch(exposure, side.estimate)

    def _ask_verifier(self, exposure: Exposure) -> None:
        request = self.tracking.request() if self._verifying else None
        fault = self._fault
        if self._verifying and fault == Fault.VERIFIER_DEAD:
            self._verifying = VerifyingSide(self._verifying.verifier)
        if not (self._verifying and request) or fault in (Fault.VERIFIER_DEAD, Fault.LINK_DOWN):
            return
        self._script.shot = exposure.shot
        starts = self._scenario.during[1] if fault == Fault.VERIFIER_BUSY else self._now
        self._mail.send(starts + self._setup.delay, partial(self._receive, self._verifying.answer(request)))

    def _receive(self, feedback: Feedback) -> None:
        if self._fault not in (Fault.VERIFIER_DEAD, Fault.LINK_DOWN):
            self.tracking.receive(feedback)

    def _localize(self, exposure: Exposure) -> None:
        side = self.tracking
        if side.verified_frame != self._verified[0]:
            entry = None if side.verified_frame is None else side.history.get(side.verified_frame)
            self._verified = side.verified_frame, entry.time if entry else None
        sighting = Sighting(
            exposure.time,
            side.target_id,
            side.estimate.state,
            side.estimate.box,
            side.facts.repeated,
            side.facts.scale if side.tracker.measures_scale else None,
            self._verified[1],
        )
        self.localizer.calibrate(sensors.calibration(exposure.camera, exposure.fault), exposure.camera.bounds)
        self._publish(exposure, self.localizer.locate(sighting, sensors.pose_of(exposure.camera)))
        if self._setup.config.localizer.range == "depth":
            depth = sensors.depth_image(exposure.camera, exposure.shot, exposure.fault)
            self._publish(exposure, self.localizer.add_depth(sighting, sensors.FRAME, depth))

    def _publish(self, exposure: Exposure, fix: Fix | None) -> None:
        if fix is None:
            return
        self.follower.see(self._now, None if exposure.fault == Fault.NO_STAMPS else exposure.time, fix.location)
        if fix.position is not None and not fix.location.repeated:
            self._pose_ratio = float(np.linalg.norm(fix.position)) / exposure.distance
