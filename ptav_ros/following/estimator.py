"""Where the target is and how it moves, from noisy positions: a constant-velocity Kalman filter."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

BEARING_ERROR = 0.02  # radians, one standard deviation
MANOEUVRE = 0.25  # seconds for which an acceleration lasts
LONGEST_GAP = 1.0  # seconds without a measurement, after which the next one starts the filter again
# What is followed from further off is faster. For each metre of range, it is allowed at least this much.
ACCELERATION_PER_METRE = 0.1
SPEED_PER_METRE = 0.3
# A measurement is possible within this many standard deviations of the prediction, and this many metres more.
GATE = 3.0
SIDESTEP = 0.25


class Measurement(NamedTuple):
    time: float
    position: np.ndarray
    camera: np.ndarray  # where it was measured from
    range_error: float  # one standard deviation, as a share of the range

    @property
    def range(self) -> float:
        return max(float(np.linalg.norm(self.position - self.camera)), 1e-3)

    @property
    def covariance(self) -> np.ndarray:
        ray = self.position - self.camera
        across = (BEARING_ERROR * self.range) ** 2
        return across * np.eye(3) + (self.range_error**2 - BEARING_ERROR**2) * np.outer(ray, ray)


class Belief(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray  # 6x6, of the position and then the velocity

    @property
    def spread(self) -> float:
        """The position's standard deviation in its least certain direction, in metres."""
        return math.sqrt(np.linalg.eigvalsh(self.covariance[:3, :3])[-1])


class TargetFilter:
    """`acceleration` and `top_speed` are the target's usual ones, in m/s² and m/s."""

    def __init__(self, acceleration: float = 1.5, top_speed: float = 1.5) -> None:
        #: Of the last measurement.
        self.time = -math.inf
        self._acceleration = acceleration
        self._top_speed = top_speed
        self._belief: Belief | None = None
        self._range = 0.0

    def forget(self) -> None:
        self.time = -math.inf
        self._belief = None

    def at(self, time: float) -> Belief | None:
        """The prediction for a time. Its uncertainty grows with the time since the last measurement."""
        belief = self._belief
        seconds = time - self.time
        if belief is None or seconds <= 0:
            return belief
        motion = np.eye(6) + seconds * np.eye(6, k=3)
        density = max(self._acceleration, ACCELERATION_PER_METRE * self._range) ** 2 * MANOEUVRE
        noise = density * np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        covariance = motion @ belief.covariance @ motion.T + np.kron(noise, np.eye(3))
        return Belief(belief.position + seconds * belief.velocity, belief.velocity, covariance)

    def is_possible(self, measurement: Measurement) -> bool:
        """Whether the target can have got there. After time has gone back, anything is."""
        predicted = self.at(measurement.time)
        if predicted is None or measurement.time < self.time:
            return True
        residual = measurement.position - predicted.position
        residual *= max(0.0, 1 - SIDESTEP / max(float(np.linalg.norm(residual)), 1e-9))
        covariance = predicted.covariance[:3, :3] + measurement.covariance
        return bool(residual @ np.linalg.solve(covariance, residual) <= GATE**2)

    def update(self, measurement: Measurement) -> Belief:
        """A jump moves the estimate, but is never taken for a velocity."""
        predicted = self.at(measurement.time)
        if predicted is None or not 0 < measurement.time - self.time <= LONGEST_GAP:
            self._belief = self._started(measurement, np.zeros(3))
        elif not self.is_possible(measurement):
            self._belief = self._started(measurement, predicted.velocity)
        else:
            self._belief = _corrected(predicted, measurement)
        self.time = measurement.time
        self._range = measurement.range
        return self._belief

    def _started(self, measurement: Measurement, velocity: np.ndarray) -> Belief:
        covariance = max(self._top_speed, SPEED_PER_METRE * measurement.range) ** 2 * np.eye(6)
        covariance[:3, :3] = measurement.covariance
        return Belief(measurement.position, velocity, covariance)


def _corrected(predicted: Belief, measurement: Measurement) -> Belief:
    covariance = predicted.covariance
    gain = np.linalg.solve(covariance[:3, :3] + measurement.covariance, covariance[:3]).T
    change = gain @ (measurement.position - predicted.position)
    return Belief(predicted.position + change[:3], predicted.velocity + change[3:], covariance - gain @ covariance[:3])
