"""The closed loop in stream time: a stage's sensors, through the objects that the nodes drive, to its motors."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ptav_ros.following.follower import PERIOD
from ptav_ros.following.messages import Command, Status
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.offline import Mail
from ptav_ros.simulation.eyes import Eyes
from ptav_ros.simulation.onboard import Onboard
from ptav_ros.simulation.scenarios import WARM_UP, Fault, Scenario
from ptav_ros.simulation.stage import Exposure, Figure, Rig, Stage
from ptav_ros.simulation.world import Camera

LATENCY = {Fault.LAG: 0.3, Fault.NO_STAMPS: 1.5}  # seconds from a frame to the tracker, in place of the stage's
SLOW_FRAMES = 10  # steps between a slow simulator's frames


class Sight(NamedTuple):
    """What the robot made of a frame, beside the truth."""

    estimate: Estimate
    target: Figure
    strangers: Sequence[Figure] = ()
    range: float | None = None  # that the follower was given
    pose_ratio: float | None = None  # the range of a pose that was published, over the true one


class Moment(NamedTuple):
    """One step."""

    time: float
    camera: Camera
    velocity: Command
    command: Command
    status: Status
    warning: str  # the localizer's
    places: Sequence[complex]  # the target's, then the others'
    gap: float  # from the robot's edge to the nearest thing
    sight: Sight  # of the newest frame
    given_up: bool = False  # the follower waits to be enabled again, and nobody will do that

    @property
    def place(self) -> complex:
        return complex(self.camera.x, self.camera.y)

    @property
    def to_target(self) -> complex:
        """Forward + i left."""
        return (self.places[0] - self.place) * complex(math.cos(self.camera.yaw), -math.sin(self.camera.yaw))

    @property
    def clearance(self) -> float:
        """To the target, over the ground."""
        return abs(self.places[0] - self.place)


class StreamLoop:
    """The scenario says how long it lasts, what the operator does, and what fails."""

    def __init__(self, scenario: Scenario, rig: Rig, stage: Stage, eyes: Eyes, onboard: Onboard) -> None:
        self.stage = stage
        self.last_step = round(scenario.seconds / PERIOD) - 1
        #: Called with each frame that has been tracked.
        self.watch: Callable[[Exposure], None] = lambda _: None
        self._scenario = scenario
        self._rig = rig
        self._eyes = eyes
        self._onboard = onboard
        self._mail = Mail()
        self._picks = list(scenario.picks)
        self._enables = list(scenario.enables)
        self._now = -WARM_UP
        self._newest_tracked = -math.inf
        self._sight = Sight(Estimate(State.IDLE), Figure(None, 0.0, math.inf))

    def run(self) -> Generator[Moment, None, None]:
        stage = self.stage
        follower = self._onboard.follower
        for step in range(-round(WARM_UP / PERIOD), self.last_step + 1):
            self._now = step * PERIOD
            slow = self._scenario.fault_at(self._now) == Fault.SLOW_SIMULATOR
            if step % (SLOW_FRAMES if slow else stage.steps_per_frame) == 0:
                self._expose()
            self._read_encoders()
            self._sight = self._sight._replace(pose_ratio=None)
            self._mail.deliver(self._now)
            if self._enables and self._enables[0] <= self._now:
                self._enables.pop(0)
                follower.enable(self._now, True)
            controls = self._onboard.step(self._now)
            stage.advance(controls, PERIOD * stage.steps_per_frame / SLOW_FRAMES if slow else PERIOD)
            yield Moment(
                self._now,
                stage.robot.camera,
                stage.robot.velocity,
                controls.command,
                follower.status,
                self._onboard.localizer.calibration_fault,
                stage.places,
                stage.gap,
                self._sight,
                follower.halted and not self._enables,
            )

    def _expose(self) -> None:
        now = self._now
        fault = self._scenario.fault_at(now)
        exposure = self.stage.expose(now, fault)
        self._mail.send(now + LATENCY.get(fault, self.stage.latency), partial(self._track, exposure))
        if scan := self.stage.scan():
            self._mail.send(now + PERIOD, partial(self._onboard.see_scan, now + PERIOD, now, scan))

    def _read_encoders(self) -> None:
        now = self._now
        if self._rig.odometry:
            self._mail.send(now + PERIOD, partial(self._onboard.see_odometry, now + PERIOD, now, self.stage.odometry))
        if angles := self.stage.gimbal_angles():
            self._onboard.see_gimbal(now, angles)

    def _track(self, exposure: Exposure) -> None:
        if exposure.time < self._newest_tracked:  # The delay has just ended, and the newest frame wins.
            return
        self._newest_tracked = exposure.time
        pick = None
        if self._picks and self._picks[0] <= exposure.time and exposure.shot.box:
            self._picks.pop(0)
            pick = exposure.shot.box.scaled(self._scenario.looseness)
        fix = self._onboard.see_frame(self._now, exposure, self._eyes.see(self._now, exposure, pick))
        pose_ratio = None
        if fix.position is not None and not fix.location.repeated:
            pose_ratio = float(np.linalg.norm(fix.position)) / exposure.target.distance
        self._sight = Sight(self._eyes.estimate, exposure.target, exposure.strangers, fix.location.range, pose_ratio)
        self.watch(exposure)
