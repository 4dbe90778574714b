"""Refusing ranges that the target cannot have, such as a passer-by's."""

from __future__ import annotations

import numpy as np

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.estimator import Belief, Measurement, TargetFilter
from ptav_ros.following.geometry import Pose


class Gate:
    """Estimates the target in the fixed frame. Where the camera's pose is unknown, it goes by the range alone."""

    def __init__(self, config: FollowerConfig) -> None:
        self._filter = TargetFilter(config.max_acceleration, config.max_speed)
        self._in_fixed_frame = False

    def admits(self, time: float, position: np.ndarray, range_error: float, camera: Pose | None) -> bool:
        """`position` is in the optical frame. One that is admitted corrects the estimate."""
        if self._in_fixed_frame != bool(camera):
            self._in_fixed_frame = bool(camera)
            self._filter.forget()
        if camera:
            measurement = Measurement(time, camera.apply(position), camera.position, range_error)
        else:
            measurement = Measurement(time, np.array([np.linalg.norm(position), 0, 0]), np.zeros(3), range_error)
        if abs(time - self._filter.time) < 0.001:  # the same measurement again
            return True
        possible = self._filter.is_possible(measurement)
        if possible:
            self._filter.update(measurement)
        return possible

    def expected_range(self, time: float, camera: Pose | None) -> float:
        """After a refusal."""
        belief = self._filter.at(time)
        assert belief
        return float(np.linalg.norm(belief.position - (camera.position if camera else 0.0)))

    def belief(self, time: float, within: float) -> Belief | None:
        """In the fixed frame, if the target was measured there in the last `within` seconds."""
        return self._filter.at(time) if self._in_fixed_frame and 0 <= time - self._filter.time <= within else None
