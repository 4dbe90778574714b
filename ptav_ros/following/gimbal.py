"""Pan and tilt rates that keep the target in the middle of the image.

The image is not steered on directly, since it is late. Each one gives a direction in the fixed frame, by where the
camera pointed when it was taken. The gimbal is then steered to where that direction will be now.
"""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.config.gimbal import PanTiltConfig
from ptav_ros.following.geometry import Pose
from ptav_ros.following.gimbal_angles import AngleHistory, Angles, StallWatch
from ptav_ros.following.messages import Location, Status
from ptav_ros.following.motion import ODOMETRY_LASTS, PoseHistory
from ptav_ros.loop.messages import State

# In rad/s. A delay that the stamps do not show makes the gimbal's own turn look like the target's, so raising either of
# the first two makes it swing where video is stamped on arrival.
GAIN = 4.0
DIRECTION_BANDWIDTH = 2.0
PLACE_BANDWIDTH = 2.0
IMAGE_GAIN = 1.5  # for steering on the late image alone
# In seconds.
IMAGES_LAST = 0.5
RATE_SPAN = 0.1  # over which the wanted angles' rate is measured
TURN_FADES = 1.5  # in which an unseen target's turn dies away, where only its direction is known
LONGEST_GAP = 1.0  # between images, after which the target's motion is unknown

NO_ANGLES = "the gimbal's angles are missing or stale: check pan_tilt.angles, the joints' names and their stamps"
STALLED = "the gimbal's angles do not change as it is told to turn: they have frozen, or it can turn no further"
NO_IMAGES = "no fresh box: the images are late or have no stamps, or the camera, tracker or localizer has stopped"


class Trend:
    """A vector and its rate, by a critically damped alpha-beta filter."""

    def __init__(self, bandwidth: float) -> None:
        self.time = -math.inf
        self.value = np.zeros(3)
        self.rate = np.zeros(3)
        self._bandwidth = bandwidth

    def see(self, time: float, value: np.ndarray) -> None:
        seconds = time - self.time
        if seconds == 0:
            return
        self.time = time
        if not 0 < seconds <= LONGEST_GAP:
            self.value = value
            self.rate = np.zeros(3)
            return
        kept = math.exp(-self._bandwidth * seconds)
        predicted = self.value + self.rate * seconds
        self.value = predicted + (1 - kept**2) * (value - predicted)
        self.rate = self.rate + (1 - kept) ** 2 / seconds * (value - predicted)

    def at(self, time: float, fades: float = math.inf) -> np.ndarray:
        """The rate dies away in `fades` seconds."""
        seconds = time - self.time
        return self.value + self.rate * (seconds if fades == math.inf else -fades * math.expm1(-seconds / fades))


class Gimbal:
    """Give it each location and each reading, and call `step` at a steady rate. Times are in seconds, on one clock.

    Odometry is optional. With it, the vehicle's own turns are taken out at once, and with a range as well, the gimbal
    points at the place where a hidden target should be.
    """

    def __init__(self, config: PanTiltConfig) -> None:
        self.config = config
        self.enabled = True
        self.status = Status("idle")
        self._angles = AngleHistory()
        self._stall = StallWatch()
        self._bodies = PoseHistory()
        self._direction = Trend(DIRECTION_BANDWIDTH)
        self._place = Trend(PLACE_BANDWIDTH)
        self._on_odometry = False  # the trends are in the fixed frame, and not in the vehicle's
        self._location = Location(0, State.IDLE)
        self._taken = -math.inf
        self._camera: Pose | None = None  # where the present picture was first seen from
        self._rates = Angles()

    def see_angles(self, taken: float, angles: Angles, reading: Angles | None = None) -> None:
        """`reading` is what the driver gave, if the angles were levelled."""
        self._stall.rates = self._rates
        self._stall.see(taken, reading or angles)
        self._angles.add(taken, angles)

    def see_odometry(self, taken: float, body: Pose) -> None:
        self._bodies.add(taken, body)

    def see(self, taken: float | None, location: Location) -> None:
        """`taken` is when the location's image was, or None if it has no stamp."""
        if location.target_id != self._location.target_id:
            self._forget()
        self._location = location
        self._taken = -math.inf if taken is None else taken
        if not (location.repeated and self._camera):
            # A frozen camera repeats an old picture, which must not seem to run ahead of the turning gimbal.
            self._camera = self._camera_at(self._taken)
        if self._camera and location.state == State.TRACKING and math.isfinite(location.azimuth + location.elevation):
            direction = self._camera.rotation @ location.ray
            self._direction.see(self._taken, direction)
            if self._on_odometry and location.range:
                self._place.see(self._taken, self._camera.position + location.range * direction)

    def step(self, now: float) -> Angles | None:
        """The rates to send, or None when the gimbal is to stand and be left to others."""
        if self._on_odometry != (abs(now - self._bodies.newest) <= ODOMETRY_LASTS):
            self._on_odometry = not self._on_odometry
            self._forget()
        angles = self._angles.at(now)
        reason = self._reason_to_stand(now)
        if reason or angles is None:
            self.status = reason or Status("standing", NO_ANGLES)
            self._rates = Angles()
            return None
        tracking = self._location.state == State.TRACKING
        if self._stall.stalled:
            # If it stood, one that is at the end of its travel would never come back.
            self.status = Status("aiming by the image alone", STALLED)
            error = Angles(self._location.azimuth, -self._location.elevation)
            self._rates = self._limited(Angles().moved(error, IMAGE_GAIN)) if tracking else Angles()
            return self._rates
        self.status = Status("aiming" if tracking else "pointing where the target should be")
        present = angles.moved(self._rates, max(now - self._angles.newest, 0.0))
        self._rates = self._next_rates(now, present, by_place=not tracking and self._place.time == self._direction.time)
        return self._rates

    def _forget(self) -> None:
        self._direction = Trend(DIRECTION_BANDWIDTH)
        self._place = Trend(PLACE_BANDWIDTH)
        self._camera = None

    def _body_at(self, time: float) -> Pose:
        return self._bodies.at(time) if self._on_odometry else Pose.planar()

    def _camera_at(self, time: float) -> Pose | None:
        angles = self._angles.at(time)
        return self._body_at(time) @ angles.mount() if angles else None

    def _reason_to_stand(self, now: float) -> Status | None:
        if not self.enabled:
            return Status("disabled")
        if self._angles.at(now) is None:
            return Status("standing", NO_ANGLES)
        if not self._location.target_id:
            return Status("standing: there is no target")
        if abs(now - self._taken) > IMAGES_LAST:
            return Status("standing", NO_IMAGES)
        tracking = self._location.state == State.TRACKING
        if now - self._direction.time > (IMAGES_LAST if tracking else self.config.coast):
            return Status(f"standing: the target is {self._location.state.name}", NO_ANGLES if tracking else "")
        return None

    def _next_rates(self, now: float, present: Angles, by_place: bool) -> Angles:
        error = self._wanted(now, by_place).since(present)
        # Up to the newest odometry, since after that the vehicle would seem to have stopped turning.
        end = self._bodies.newest if self._on_odometry else now
        change = self._wanted(end, by_place).since(self._wanted(end - RATE_SPAN, by_place))
        return self._limited(Angles().moved(change, 1 / RATE_SPAN).moved(error, GAIN))

    def _limited(self, rates: Angles) -> Angles:
        return Angles(*np.clip(rates, -self.config.max_rate, self.config.max_rate).tolist())

    def _wanted(self, time: float, by_place: bool) -> Angles:
        body = self._body_at(time)
        if by_place:
            direction = self._place.at(time) - body.position
        else:
            direction = self._direction.at(time, math.inf if self._location.state == State.TRACKING else TURN_FADES)
        return Angles.towards(body.rotation.T @ direction)
