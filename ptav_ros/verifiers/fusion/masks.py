"""One target as SAM knows it: its first mask, and a few recent ones."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from torch import Tensor

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.networks.interfaces import Masks, Memory, Segmenter
from ptav_ros.networks.sam import SIDE
from ptav_ros.networks.segmenter import SPANS, Features
from ptav_ros.verifiers.outline import Outline, ellipse, main_pieces, trace

CONTEXT = 3.5
OLDER_MEMORIES = 3
REFRESH, MEMORY_SPACING = 0.2, 0.3  # seconds between memories, and between the older ones
AGREEMENT_WEIGHT = 0.3
SIZE_CALIBRATION = 0.5
GLANCE_MARGIN = 28  # pixels of the window, around the expected box
GLANCE_OPTIMISM = 1.0  # by which SAM's presence is higher when it sees only the middle


class Sighting(NamedTuple):
    outline: Outline
    box: Box  # the outline's, drawn the way the operator drew the first
    quality: float
    presence: float
    features: Features
    token: Tensor


def reach(box: Box) -> Box:
    """The square in which SAM looks for a target that is expected in `box`."""
    side = max(CONTEXT * box.size, 1.8 * max(box.w, box.h), 48)
    return box.resized(side, side)


def _span(length: float) -> int:
    return next((span for span in SPANS if span >= length + 2 * GLANCE_MARGIN), SIDE)


def _sightings(window: Window, features: Features, masks: Masks, limit: Box) -> list[Sighting]:
    outlines = (trace(logits, window, limit) for logits in masks.logits)
    return [
        Sighting(outline, outline.box, float(quality), masks.presence, features, token)
        for outline, quality, token in zip(outlines, masks.qualities, masks.tokens, strict=True)
        if outline
    ]


class MaskTrack:
    def __init__(self, segmenter: Segmenter, window: Window, box: Box) -> None:
        def centred(outline: Outline) -> float:
            return float(outline.coverage(box.scaled(0.4), 1)[0, 0])

        self._segmenter, self._drawn = segmenter, box
        window = window.window(reach(box), (SIDE, SIDE))
        features = segmenter.encode(window.pixels)
        masks = segmenter.prompt_box(features, window.inward(box))
        # A mask that misses the middle of the box is usually of something in front of the target.
        found = _sightings(window, features, masks, box.scaled(1.15))
        best = max(found, key=lambda s: s.box.iou(box) + 0.3 * (s.quality + centred(s.outline)), default=None)
        if not (best and best.box.iou(box) >= 0.4 and centred(best.outline) > 0.35):
            best = Sighting(ellipse(window, box), box, 1.0, masks.presence, features, masks.tokens[0])
        self.first_outline, self._first = best.outline, self._encode(best)
        self._newest: list[Memory] = []
        self._older: deque[Memory] = deque(maxlen=OLDER_MEMORIES)
        self._shelved, self._refreshed = 0.0, -REFRESH

    def _encode(self, sighting: Sighting) -> Memory:
        return self._segmenter.remember(sighting.features, sighting.outline.mask, sighting.token)

    def remember(self, sighting: Sighting, time: float) -> None:
        if time - self._refreshed < REFRESH - 0.01:
            return
        self._refreshed = time
        if time - self._shelved > MEMORY_SPACING - 0.01:
            self._older.extendleft(self._newest)
            self._shelved = time
        self._newest = [self._encode(sighting)]

    def find(self, window: Window, expected: Box, bounds: Box, by_memory: bool, glance: bool) -> Sighting | None:
        """The target's likeliest mask or, without `by_memory`, that of whatever is in `expected`.

        A `glance` takes in only the middle of the window, and finds nothing if the mask runs out of that.
        """
        segmenter, inner = self._segmenter, window.inward(expected)
        height, width = (_span(length) if glance else SIDE for length in (inner.h, inner.w))
        features = segmenter.encode(window.pixels, (height, width))
        if by_memory:
            masks = segmenter.follow(features, [self._first, *self._newest, *self._older])
        else:
            masks = segmenter.prompt_box(features, inner)
        masks = masks._replace(presence=masks.presence - GLANCE_OPTIMISM * glance)
        found = [self._calibrated(sighting) for sighting in _sightings(window, features, masks, bounds)]
        best = max(found, key=lambda s: s.quality + AGREEMENT_WEIGHT * s.box.iou(expected), default=None)
        seen = window.outward(window.bounds.resized(width - 8, height - 8))
        return None if best and glance and by_memory and best.outline.box.share_in(seen) < 0.999 else best

    def cut(self, sighting: Sighting, expected: Box) -> Sighting | None:
        """The part of a mask that is in `expected`, if it spills well over."""
        whole = sighting.outline
        part = (
            main_pieces(whole.mask, whole.window, expected.scaled(1.1)) if sighting.box.iou(expected) < 0.75 else None
        )
        return (
            self._calibrated(sighting._replace(outline=part))
            if part and part.box.area < 0.85 * whole.box.area
            else None
        )

    def _calibrated(self, sighting: Sighting) -> Sighting:
        tight = sighting.outline.box
        drawn = self._drawn.mapped(self.first_outline.box, tight)
        w, h = (a + SIZE_CALIBRATION * (b - a) for a, b in zip(tight[2:], drawn[2:], strict=True))
        return sighting._replace(box=drawn.resized(w, h))
