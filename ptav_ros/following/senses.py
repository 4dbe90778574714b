"""What the follower knows of the target, and whether it is fresh enough to move on."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ptav_ros.box import Box
from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.controller import Sighting
from ptav_ros.following.ranging import is_cut_off
from ptav_ros.loop.messages import Estimate, State


class Senses:
    """Each input comes with the time at which its image was taken. `ranged` says that positions are to be expected."""

    def __init__(self, config: FollowerConfig, ranged: bool) -> None:
        self._config, self._ranged = config, ranged
        self.image: Box | None = None
        self.target_id = 0
        self._forget()

    def _forget(self) -> None:
        self._estimate, self._first_height = Estimate(State.IDLE), 0.0
        self._bearing, self._distance = (0.0, 0.0), 0.0
        self._times = dict.fromkeys(("box", "bearing", "position"), -math.inf)

    def see_box(self, time: float, target_id: int, estimate: Estimate) -> None:
        if target_id != self.target_id:
            self.target_id = target_id
            self._forget()
        self._times["box"], self._estimate = time, estimate
        if estimate.state == State.TRACKING and estimate.box and self.image and not self._first_height:
            self._first_height = estimate.box.h / self.image.h

    def see_bearing(self, time: float, ray: Sequence[float]) -> None:
        x, y, z = ray
        self._times["bearing"], self._bearing = time, (math.atan2(-x, z), math.atan2(-y, math.hypot(x, z)))

    def see_position(self, time: float, position: Sequence[float]) -> None:
        self._times["position"], self._distance = time, math.hypot(*position)

    def _is_fresh(self, name: str, now: float) -> bool:
        return abs(now - self._times[name]) <= self._config.timeout

    def hindrance(self, now: float) -> str:
        """Why the robot must stand still, if it must."""
        if not self._is_fresh("box", now):
            return "no fresh box: the camera or the tracker has stopped, or its stamps are not on this clock"
        if self._estimate.state != State.TRACKING:
            return f"the target is {self._estimate.state.name}"
        return "" if self._is_fresh("bearing", now) else "no fresh bearing from the localizer"

    def sighting(self, now: float) -> Sighting | None:
        return None if self.hindrance(now) else Sighting(*self._bearing, self._range(now))

    def _range(self, now: float) -> float | None:
        if self._ranged and self._times["position"] > -math.inf:
            return self._distance if self._is_fresh("position", now) else None
        box, image = self._estimate.box, self.image
        if not (box and image and self._first_height):
            return None
        # The first size stands for the set distance. A box that is cut off looks far when it may be near.
        distance = self._config.distance * self._first_height / (box.h / image.h)
        return min(distance, self._config.distance) if is_cut_off(box, image) else distance
