"""The fusion verifier's sense of identity, and its absence, which leaves SAM on its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.networks.backbones import Backbone
from ptav_ros.verifiers.fusion import masks
from ptav_ros.verifiers.fusion.detector import Detector, Tile
from ptav_ros.verifiers.fusion.gallery import Appearance, Gallery, describe
from ptav_ros.verifiers.fusion.masks import Sighting
from ptav_ros.verifiers.outline import Outline

TILE_CONTEXT = 8.0
WORTH_A_LOOK = 0.3
SHAPELESS = 0.15  # the quality under which SAM itself hardly takes its mask for an object
UNMISTAKABLE = 4.0  # the likeness that overrules SAM's doubt, which a spoilt memory can cause
FIRST_SURVEYS = 3  # These look at their best rival however weak it is, so that there are look-alikes to compare with.


class Candidate(NamedTuple):
    sighting: Sighting
    likeness: float = 0.0
    appearance: Appearance | None = None
    has_twin: bool = False  # among the known look-alikes

    @property
    def evidence(self) -> float:
        """For its being the target, wherever it is. 0 is even odds."""
        disowned = max(0.0, 1 - self.sighting.quality / SHAPELESS)
        return self.likeness + 0.5 * (min(self.sighting.presence, 8) - 4) - 3 * disowned

    @property
    def is_present(self) -> bool:
        return self.sighting.presence > 0 or self.likeness > UNMISTAKABLE

    @property
    def is_clear(self) -> bool:
        """Whether its mask is fit to be remembered."""
        return (self.sighting.presence > 1 and self.sighting.quality > 0.5) or self.likeness > UNMISTAKABLE


class Blind:
    """Knows nothing of the target's looks, so each tile is one window for SAM."""

    surveys = False

    def tile_side(self, box: Box) -> float:
        return masks.reach(box).w

    def judge(self, sighting: Sighting, time: float) -> Candidate:
        return Candidate(sighting)

    def propose(
        self, tiles: Sequence[Window], size: Box, bounds: Box, ignored: Sequence[Box], target: Outline | None
    ) -> tuple[Window, Box] | None:
        """The tile and the place in it that most deserve SAM's look. `target` is given where it is surely in view."""
        return tiles[0], tiles[0].region.resized(size.w, size.h)

    def learn(self, candidate: Candidate, time: float) -> None:
        pass

    def shun(self, candidate: Candidate) -> None:
        pass


class Recogniser(Blind):
    surveys = True

    def __init__(self, backbone: Backbone, first: Outline, surroundings: Window) -> None:
        self._backbone, self._gallery = backbone, Gallery(describe(backbone, first))
        side = self.tile_side(first.box)
        # Off centre, here and in each survey, or the detector would learn the place in the tile.
        window = surroundings.window(first.box.resized(side, side).shifted(0.2 * side, 0.2 * side), (448, 448))
        self._detector = Detector(Tile.of(backbone, window), first)
        self._surveys = 0

    def tile_side(self, box: Box) -> float:
        return TILE_CONTEXT * max(box.size, max(box.w, box.h) / 2.5, 12)

    def judge(self, sighting: Sighting, time: float) -> Candidate:
        appearance = describe(self._backbone, sighting.outline)
        likeness, has_twin = self._gallery.compare(appearance, time)
        return Candidate(sighting, likeness, appearance, has_twin)

    def propose(
        self, tiles: Sequence[Window], size: Box, bounds: Box, ignored: Sequence[Box], target: Outline | None
    ) -> tuple[Window, Box] | None:
        peaks = []
        for window in tiles:
            tile = Tile.of(self._backbone, window)
            if target:
                self._detector.learn(tile, target)
                self._surveys += 1
            peaks.append((*self._detector.peak(tile, bounds, ignored), window))
        score, x, y, window = max(peaks, key=lambda peak: peak[0])
        worth = score > WORTH_A_LOOK or (target and self._surveys <= FIRST_SURVEYS)
        return (window, Box.around(x, y, size.w, size.h)) if worth else None

    def learn(self, candidate: Candidate, time: float) -> None:
        assert candidate.appearance
        self._gallery.add(candidate.appearance, time)

    def shun(self, candidate: Candidate) -> None:
        assert candidate.appearance
        self._gallery.look_alikes.append(candidate.appearance)
