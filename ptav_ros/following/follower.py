"""The follower: whether the robot may move, and if it may not, why. A pilot says how."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.geometry import Pose
from ptav_ros.following.ground import GroundPilot
from ptav_ros.following.messages import Activity, Command, Location, Status
from ptav_ros.following.motion import Motion
from ptav_ros.following.obstacles import DEPTH, SCAN, ObstacleMap, Obstacles
from ptav_ros.following.permit import Permit
from ptav_ros.following.pilot import Pilot, Situation
from ptav_ros.following.pursuit import Pursuit
from ptav_ros.following.watchdogs import FreezeWatch, LagWatch, RepeatWatch
from ptav_ros.loop.messages import State

PERIOD = 0.05  # seconds between commands
SILENCE = 1.0  # seconds without a location, after which its sender has stopped and is not just late
ELBOW_ROOM = 0.5  # metres from the robot's body to the target's middle, the least that it will hold

STOPPED_INPUT = "no fresh box: the camera, the tracker or the localizer has stopped"
NO_STAMPS = "the images have no stamps, so their age is unknown: have the camera's driver stamp them"
OTHER_CLOCK = "the images' stamps are {:.2f} s in the future: put the camera and the follower on one clock"
LAG = (
    "the images lag: the newest is up to {:.2f} s old, and follower.timeout is {:g} s. "
    "Check the camera's rate and delay, and that its stamps are on the follower's clock"
)
JUST_BEGUN = "the images have only just begun"
FROZEN = "the camera has frozen: it repeats its picture though the robot has moved"
LAPSED = "disabled: whoever started it is no longer heard"
STALE_SENSOR = "the {} has stopped, lags, repeats or shows nothing, so the way is not known to be clear"
TOO_NEAR = "a distance of {:g} m leaves no room outside follower.radius, so it holds {:g} m"

NO_ODOMETRY = "no odometry, so it heads straight for the target"
NO_OBSTACLES = "no laser scan or depth that looks ahead, so it sees no obstacles"
NO_RANGE_SOURCE = "no range source, so it keeps the target at the size that it was picked at"
NO_CAMERA_HEIGHT = "no localizer.camera_height, so it cannot tell a child from an adult, and leaves room for one"
UNCHECKED = 0.8  # the `Location.least` under which that is said


class Follower:
    """Give it what is measured, and call `step` every PERIOD.

    Times are in seconds on one steady clock, and `taken` is when something was measured. With `unverified` there is no
    verifier to tell a target that comes back from a stranger.
    """

    def __init__(self, config: FollowerConfig, unverified: bool = False, pilot: Pilot | None = None) -> None:
        self.activity = Activity.DISABLED
        self.status = Status("disabled")
        self.command = Command()
        #: Metres from the camera to the target, while that is measured.
        self.distance: float | None = None
        #: Why a sensor that the robot has cannot be used. It stops the robot.
        self.sensor_fault = ""
        self.permit = Permit(unverified)
        self.motion = Motion()
        self.obstacles = ObstacleMap()
        self._asked_distance = config.distance
        self._config = _with_elbow_room(config)
        self.pursuit = Pursuit(self.motion, self.obstacles, self._config)
        self._pilot = pilot or GroundPilot()
        self._lag = LagWatch()
        self._freeze = FreezeWatch()
        self._odometry_repeats = RepeatWatch()
        self._obstacle_repeats = {SCAN: RepeatWatch(), DEPTH: RepeatWatch()}
        self._location = Location(0, State.IDLE)
        self._taken: float | None = -math.inf  # when the location's image was; None if that is unknown
        self._heard = -math.inf  # when the location came
        self._stepped: float | None = None

    @property
    def config(self) -> FollowerConfig:
        """As it was given, but with a distance that the robot's body leaves room for."""
        return self._config

    @config.setter
    def config(self, config: FollowerConfig) -> None:
        self._asked_distance = config.distance
        config = _with_elbow_room(config)
        if config.distance != self._config.distance:
            self.pursuit.distance_changed()
        self._config = config

    @property
    def enabled(self) -> bool:
        return self.permit.enabled

    @property
    def halted(self) -> bool:
        """Whether it waits to be enabled again."""
        return self.activity == Activity.HALTED

    @property
    def guesses_distance(self) -> bool:
        """Whether `distance` is not in true metres, since the target's first size stands for the set distance."""
        return bool(self._location.first_range)

    @property
    def lacks(self) -> str:
        """The sensors that it goes without, and what that costs."""
        lacking = {
            NO_ODOMETRY: not self.motion.has_odometry(self._stepped or 0.0),
            NO_OBSTACLES: not self.obstacles.looks_ahead,
            NO_RANGE_SOURCE: self.guesses_distance,
            NO_CAMERA_HEIGHT: self._location.least < UNCHECKED and self._config.profile == "ground",
        }
        return "; ".join(words for words, missing in lacking.items() if missing)

    def enable(self, now: float, enabled: bool, leased: bool = False) -> None:
        """Enabling is the operator's word that the present target is the one to follow. See `Permit` for a lease."""
        if not enabled:
            self.permit.withdraw()
        elif self.permit.grant(now, leased):
            self.pursuit.start()
            self.obstacles.forget()
            self._pilot.start()

    def see(self, now: float, taken: float | None, location: Location) -> None:
        """`taken` is None if the location's image has no stamp."""
        if not math.isfinite(location.azimuth + location.elevation + (location.range or 0.0)):
            return
        if location.target_id != self._location.target_id:
            # A caller that sets a target and then enables may be heard before that target's first frame is.
            self.permit.change_target(self._location.target_id, location.target_id, set_after=self._heard - PERIOD)
            self.pursuit = Pursuit(self.motion, self.obstacles, self._config)
            self.pursuit.start()
            self._pilot.start()
        else:
            self.permit.see(now, location.state)
        self._location = location
        self._taken = taken
        self._heard = now
        self._freeze.see(location.repeated, self.motion.travel)
        if taken is not None and location.state == State.TRACKING:
            self._location = self.pursuit.see(self._config, taken, location)
        else:
            self.pursuit.lose()

    def see_odometry(self, now: float, taken: float, body: Pose) -> None:
        """`body` is the robot's pose in a fixed frame. One that is NaN, stuck or on another clock is ignored."""
        if not (abs(now - taken) < SILENCE and math.isfinite(body.position.sum() + body.yaw)):
            return
        if self._odometry_repeats.is_stuck(np.append(body.position, body.yaw), self.command):
            return
        expected = self.motion.pose(taken)
        if not self.motion.add_odometry(taken, body, self._config.max_speed):
            self.pursuit.forget_places()
            self.obstacles.move(self.motion.pose(taken) @ expected.inverse())

    def see_obstacles(self, now: float, taken: float, obstacles: Obstacles) -> None:
        if self._obstacle_repeats[obstacles.sensor].is_stuck(obstacles.reading, self.command):
            return
        self.obstacles.see(now, taken, obstacles, self.motion.pose(taken))

    def step(self, now: float) -> Command:
        """The command to send. It is zero while the follower is disabled."""
        seconds = 0.0 if self._stepped is None else now - self._stepped
        self._stepped = now
        self.motion.add_command(now, self.command, seconds)
        self.pursuit.trail.advance(self.motion.pose(now).position[:2])
        fault = self._camera_fault(now)
        in_sight = self._location.state == State.TRACKING and fault not in (STOPPED_INPUT, FROZEN)
        self.permit.step(now, in_sight or not self._location.target_id, self._config.resume_within)
        self.distance = self.pursuit.range if in_sight and not fault else None
        if stop := self._reason_to_stand(now, fault):
            self.command = Command()
            self.activity, self.status = stop
        else:
            self.command, self.activity, self.status = self._pilot.steer(self._situation(now, seconds))
            if self._lag.lapses(now) > 1 and not self.status.warning:
                self.status = self.status._replace(warning=LAG.format(self._lag.worst, self._config.timeout))
        if self._asked_distance < self._config.distance and not self.status.warning:
            self.status = self.status._replace(warning=TOO_NEAR.format(self._asked_distance, self._config.distance))
        return self.command

    def _camera_fault(self, now: float) -> str:
        timeout = self._config.timeout
        age = math.inf if self._taken is None else now - self._taken
        steady = self._lag.is_steady(now, age, timeout)
        frozen = self._freeze.is_frozen(now, self.motion.travel, timeout)
        if now - self._heard > SILENCE:
            return STOPPED_INPUT
        if self._taken is None:
            return NO_STAMPS
        if age < -timeout:
            return OTHER_CLOCK.format(-age)
        if not steady:
            return LAG.format(self._lag.worst, timeout) if self._lag.worst else JUST_BEGUN
        return FROZEN if frozen else ""

    def _reason_to_stand(self, now: float, camera_fault: str) -> tuple[Activity, Status] | None:
        if not self.enabled:
            return Activity.DISABLED, Status(LAPSED if self.permit.lapsed else "disabled")
        if halt := self.permit.halt:
            return Activity.HALTED, Status("stopped", f"{halt.words(self._config)}: enable the follower again to go on")
        if camera_fault == JUST_BEGUN:
            return Activity.NO_INPUT, Status(f"stopped: {camera_fault}")
        if fault := camera_fault or self.sensor_fault:
            return Activity.NO_INPUT, Status("stopped", fault)
        if sensor := self.obstacles.stale_sensor(now):
            reasons = STALE_SENSOR.format(sensor), self._location.doubt
            return Activity.NO_INPUT, Status("stopped", "; ".join(filter(None, reasons)))
        if not self._location.target_id:
            return Activity.NO_TARGET, Status("stopped: no target has been set")
        return None

    def _situation(self, now: float, seconds: float) -> Situation:
        assert self._taken is not None
        pursuit = self.pursuit
        tracking = self._location.state == State.TRACKING
        return Situation(
            config=self._config,
            now=now,
            seconds=seconds,
            last=self.command,
            body=self.motion.pose(now),
            has_odometry=self.motion.has_odometry(now),
            travel=self.motion.travel,
            location=self._location,
            taken=self._taken,
            sighted=pursuit.heading_to(now, self._taken, self._location),
            goal=pursuit.goal(self._config, now, self._taken, self._location) if tracking else None,
            target=pursuit.target,
            ranged=pursuit.ranged,
            usual_speed=pursuit.usual_speed,
            walked=pursuit.walked,
            trail=pursuit.trail,
            obstacles=self.obstacles,
        )


def _with_elbow_room(config: FollowerConfig) -> FollowerConfig:
    return replace(config, distance=max(config.distance, config.radius + ELBOW_ROOM))
