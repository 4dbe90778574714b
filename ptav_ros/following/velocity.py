"""The target's velocity, from noisy positions."""

from __future__ import annotations

import math

import numpy as np

ACCELERATION = 2.0  # m/s², one standard deviation
NOISE = 0.02  # of the range
LONGEST_GAP = 1.0


class VelocityFilter:
    """A constant-velocity Kalman filter. The three axes share one covariance."""

    def __init__(self) -> None:
        self._time = -math.inf
        self._state: np.ndarray = np.zeros((2, 3))  # position and velocity
        self._covariance = np.eye(2)

    def update(self, time: float, position: np.ndarray, distance: float) -> np.ndarray:
        """It starts again from rest after a gap, or when time goes back."""
        variance = (NOISE * distance) ** 2 + 1e-6
        step = time - self._time
        self._time = time
        if not 0 < step <= LONGEST_GAP:
            self._state = np.array([position, np.zeros(3)])
            self._covariance = np.diag([variance, 1.0])
            return self._state[1]
        motion = np.array([[1, step], [0, 1]])
        push = ACCELERATION * np.array([step**2 / 2, step])
        state = motion @ self._state
        covariance = motion @ self._covariance @ motion.T + np.outer(push, push)
        gain = covariance[:, 0] / (covariance[0, 0] + variance)
        self._state = state + np.outer(gain, position - state[0])
        self._covariance = covariance - np.outer(gain, covariance[0])
        return self._state[1]
