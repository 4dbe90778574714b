"""Boxes that cost nothing: the truth, with the errors and the slowness of a tracker that never takes a stranger."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.config.tracking import LoopConfig
from ptav_ros.following.messages import Sighting
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.simulation.eyes import Eyes
from ptav_ros.simulation.spatial.noise import Wander
from ptav_ros.simulation.stage import Exposure

LEAST_VISIBLE = 0.35
JITTER = 0.025  # of each edge, as a share of the box's side
RESIZING = 0.25  # seconds in which the box takes up a change of size
RECOGNISING = 2  # replies that it takes to recognise a target that was hidden
NOTICING = 0.1  # seconds, besides the reply's delay, for which a hidden target's box is still TRACKING
_CONFIDENCES = {State.TRACKING: 0.99, State.UNCERTAIN: 0.3}


class ScriptedEyes(Eyes):
    def __init__(self, config: LoopConfig, delay: float, rng: np.random.Generator) -> None:
        self.estimate = Estimate(State.IDLE)
        self._config = config
        self._delay = delay
        self._errors = Wander(rng, np.full(4, JITTER), 0.3)
        self._scale_error = Wander(rng, 0.02, 1.0)
        self._target_id = 0
        self._box = Box(0, 0, 1, 1)
        self._first_distance = 1.0
        self._time = 0.0
        self._shown = -math.inf  # when the target last showed
        self._held = -math.inf  # when it last showed, and was recognised
        self._recognised = -math.inf  # when it was or will be, since it came back

    def see(self, now: float, exposure: Exposure, pick: Box | None) -> Sighting:
        time = exposure.time
        if pick:
            self._target_id += 1
            self._box = pick
            self._first_distance = exposure.target.distance
            self._time = self._shown = self._held = self._recognised = time
        if not self._target_id:
            return Sighting(time, 0, State.IDLE, None)
        if exposure.target.visible >= LEAST_VISIBLE and exposure.shot.mask.any():
            self._follow(exposure)
        self._time = time
        state = self._state(time)
        self.estimate = Estimate(state) if state == State.LOST else Estimate(state, self._box, _CONFIDENCES[state])
        scale = self._first_distance / exposure.target.distance * (1 + float(self._scale_error.value))
        return Sighting(time, self._target_id, state, self.estimate.box, False, scale, self._held - self._delay)

    def _follow(self, exposure: Exposure) -> None:
        """The box is on what shows. While nothing does it stays where it was, over whatever is in the way."""
        time = exposure.time
        if self._state(self._time) != State.TRACKING and self._shown < self._time:
            self._recognised = time + RECOGNISING * (self._delay + NOTICING)
        seconds = time - self._shown
        self._shown = time
        if time >= self._recognised:
            self._held = time
        self._errors.advance(seconds)
        self._scale_error.advance(seconds)
        mask = exposure.shot.mask
        seen = Box(*cv2.boundingRect(mask.view(np.uint8)))
        left, top, right, bottom = self._errors.value * np.array([seen.w, seen.h, seen.w, seen.h])
        seen = Box.between(seen.x + left, seen.y + top, seen.right + right, seen.bottom + bottom)
        kept = math.exp(-seconds / RESIZING)
        box = seen.resized(seen.w * (self._box.w / seen.w) ** kept, seen.h * (self._box.h / seen.h) ** kept)
        self._box = box.clipped(Box(0, 0, *mask.shape[::-1]))

    def _state(self, time: float) -> State:
        if time - self._held <= self._delay + NOTICING + 1e-6:
            return State.TRACKING
        return State.UNCERTAIN if time - self._held <= self._config.lost_after else State.LOST
