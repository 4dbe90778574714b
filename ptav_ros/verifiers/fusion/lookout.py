"""Which windows the fusion verifier asks for next, within about the same time for every request."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator

from ptav_ros.box import Box
from ptav_ros.loop.messages import Request, Role, View
from ptav_ros.networks.sam import SIDE
from ptav_ros.verifiers.fusion.masks import reach
from ptav_ros.verifiers.fusion.recogniser import FIRST_SURVEYS, Blind
from ptav_ros.verifiers.search import sweep

TILE_PIXELS = 336
SURVEY_PERIOD, WARY_SURVEY_PERIOD = 0.9, 0.2  # seconds
GOLDEN_ANGLE = 2.4
NEAR_FIRST = 5  # requests after a loss in which SAM still looks at the tracker's place


class Lookout:
    def __init__(self, recogniser: Blind) -> None:
        self._recogniser = recogniser
        self._sweep: Iterator[Box] | None = None
        self._surveys, self._surveyed = 0, 0.0
        #: The places last looked at in vain, so that a look-alike does not take every look.
        self.tried: deque[Box] = deque(maxlen=2)

    def _side(self, size: Box, request: Request) -> float:
        return min(self._recogniser.tile_side(size), max(request.bounds.w, request.bounds.h))

    def close_up(self, size: Box) -> tuple[View, ...]:
        return (View.following(reach(size).w, SIDE),)

    def while_held(self, size: Box, request: Request, time: float, wary: bool) -> tuple[View, ...]:
        """Now and then also a survey of the surroundings, to learn the look-alikes there or to find a better match."""
        self._sweep = None
        self.tried.clear()
        due = time - self._surveyed > (WARY_SURVEY_PERIOD if wary else SURVEY_PERIOD) - 0.01
        if not (self._recogniser.surveys and (due or self._surveys < FIRST_SURVEYS)):
            return self.close_up(size)
        self._surveys, self._surveyed, angle = self._surveys + 1, time, GOLDEN_ANGLE * self._surveys
        survey = View.following(
            self._side(size, request), TILE_PIXELS, Role.SURROUNDINGS, 0.2 * math.cos(angle), 0.2 * math.sin(angle)
        )
        return (*self.close_up(size), survey)

    def while_lost(self, size: Box, request: Request, misses: int, following: bool) -> tuple[View, ...]:
        """Tiles of the whole image, nearest first, in turn with the one around the tracker."""
        side = self._side(size, request)
        tiles = self._sweep = self._sweep or sweep(request.box, request.bounds, side)

        def tile(near: bool, role: Role = Role.SEARCH) -> View:
            return (
                View.following(side, TILE_PIXELS, role)
                if near
                else View(next(tiles), (TILE_PIXELS, TILE_PIXELS), role=role)
            )

        if not self._recogniser.surveys:
            return (*self.close_up(size), tile(near=False))
        if following or misses < NEAR_FIRST:
            return (*self.close_up(size), tile(near=misses % 2 == 1))
        return tile(misses % 3 == 0, Role.SURROUNDINGS), tile(near=False)
