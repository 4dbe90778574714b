"""Where the target could be by now: its last course, on the ground that the camera's own movement has shifted."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ptav_ros.box import Box

COURSE = 1.5  # seconds of sightings from which the velocity is taken
KEEPS_COURSE = 2.0  # seconds for which an unseen target is expected to go on as it did
# One standard deviation of the prediction's error is the sum of these parts.
JITTER = 0.4  # target sizes
WANDER = 0.5  # target sizes a second
TURNING = 0.5  # of the way that it would have come at its last speed
PARALLAX = 0.3  # of the way that the camera has moved the background


class Reach(NamedTuple):
    """How well a place fits the prediction. Each is 0 at best."""

    surprise: float = 0.0  # the log of one plus the squared error, in standard deviations
    spread: float = 0.0  # the log of that deviation in target sizes: the wider it is, the less a fit says


class Motion:
    def __init__(self) -> None:
        self._places: deque[tuple[float, float, float]] = deque()  # time, x and y, with the camera's movement out
        self._camera = (0.0, 0.0)

    def forget(self) -> None:
        self._places.clear()

    def see(self, box: Box, camera: tuple[float, float], time: float) -> None:
        self._camera = camera
        self._places.append((time, box.cx - camera[0], box.cy - camera[1]))
        while time - self._places[0][0] > COURSE:
            self._places.popleft()

    def _velocity(self) -> np.ndarray:
        places = np.array(self._places)
        places -= places.mean(0)
        return places[:, 0] @ places[:, 1:] / (places[:, 0] @ places[:, 0] + 0.01)

    def predict(self, size: Box, camera: tuple[float, float], time: float, bounds: Box) -> tuple[Box, float]:
        """A box of `size`, and its deviation in pixels. One who left is expected at the edge that they left by."""
        anywhere = math.hypot(bounds.w, bounds.h) / 3
        if not self._places:
            return bounds.resized(size.w, size.h), max(anywhere, size.size)
        seen, *place = self._places[-1]
        elapsed, velocity = time - seen, self._velocity()
        x, y = place + velocity * KEEPS_COURSE * (1 - math.exp(-elapsed / KEEPS_COURSE)) + camera
        deviation = (
            size.size * (JITTER + WANDER * elapsed)
            + TURNING * math.hypot(*velocity) * elapsed
            + PARALLAX * math.dist(camera, self._camera)
        )
        return Box.around(float(x), float(y), size.w, size.h).confined(bounds), min(deviation, max(anywhere, size.size))

    def reach(self, box: Box, size: Box, camera: tuple[float, float], time: float, bounds: Box) -> Reach:
        expected, deviation = self.predict(size, camera, time, bounds)
        error = box.distance(expected) / deviation if self._places else 1.0
        return Reach(math.log1p(error**2), math.log(deviation / (JITTER * size.size)))
