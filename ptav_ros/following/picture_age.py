"""When a picture that repeats under new stamps was last known to be true."""

from __future__ import annotations

import numpy as np

from ptav_ros.following.geometry import Pose
from ptav_ros.following.watchdogs import VISIBLE_TRAVEL, VISIBLE_TURN


class PictureAge:
    """A real sensor's noise changes every picture, so a repeat is old news. Only a still scene in a simulator is not.

    With `simulated`, repeats are taken for a still scene until the camera is known to have moved.
    """

    def __init__(self, simulated: bool) -> None:
        self._simulated = simulated
        self._camera: Pose | None = None  # where the picture was first seen from
        self._moved = False

    def is_current(self, repeated: bool, camera: Pose | None) -> bool:
        """Call this for each frame, with the camera's pose in a fixed frame if that is known."""
        if not repeated or self._camera is None:
            self._camera = camera
            self._moved = False
        if not repeated:
            return True
        if camera is None or self._camera is None:
            return self._simulated
        travel = np.linalg.norm(camera.position - self._camera.position)
        turn = np.abs(camera.rotation - self._camera.rotation).max()
        self._moved |= bool(travel > VISIBLE_TRAVEL or turn > VISIBLE_TURN)
        return not self._moved
