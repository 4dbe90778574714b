"""The target's velocity, from noisy positions."""

from __future__ import annotations

import numpy as np

ACCELERATION = 2.0  # m/s², one standard deviation
NOISE = 0.02  # of the range
LONGEST_GAP = 1.0


class VelocityFilter:
    """A constant-velocity Kalman filter. The three axes share one covariance."""

    def __init__(self) -> None:
        self._time: float | None = None

    def update(self, time: float, position: np.ndarray, distance: float) -> np.ndarray:
        """It starts again from rest after a gap, or when time goes back."""
        variance = (NOISE * distance) ** 2 + 1e-6
        step, self._time = -1.0 if self._time is None else time - self._time, time
        if not 0 < step <= LONGEST_GAP:
            self._state, self._covariance = np.array([position, np.zeros(3)]), np.diag([variance, 1.0])
            return self._state[1]
        motion, push = np.array([[1, step], [0, 1]]), ACCELERATION * np.array([step**2 / 2, step])
        state, covariance = motion @ self._state, motion @ self._covariance @ motion.T + np.outer(push, push)
        gain = covariance[:, 0] / (covariance[0, 0] + variance)
        self._state = state + np.outer(gain, position - state[0])
        self._covariance = covariance - np.outer(gain, covariance[0])
        return self._state[1]
