"""One target as SAM knows it: its first mask, and a few recent ones."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.networks.interfaces import MAX_MEMORIES, Encoding, Masks, Memory, Segmenter, Token
from ptav_ros.verifiers.fusion.framing import Framing
from ptav_ros.verifiers.outline import Outline, ellipse, main_pieces, trace

CONTEXT = 3.6  # a close-up's side, in target sizes
RECENT_MEMORIES, RECENT_SPACING = 2, 0.25  # how many, and the seconds between them
ANCHOR_SPACING = 1.0  # seconds between the lasting memories, which are of the whole target alone
AGREEMENT_WEIGHT = 0.5  # of a mask's overlap with the expected box, beside its quality, in choosing among masks
# Pixels of the close-up around the expected box that SAM is shown. Its time is about proportional to the area.
TIGHT, ROOMY, WIDE = 24.0, 32.0, 64.0


class Sighting(NamedTuple):
    outline: Outline
    box: Box  # the outline's, drawn the way the operator drew the first
    quality: float
    presence: float
    crop: Box  # the part of the close-up that SAM was shown
    encoding: Encoding
    token: Token

    @property
    def runs_out_of_crop(self) -> bool:
        window = self.outline.window
        inner = window.inward(self.crop)
        width, height = (side - 8 if side < window.bounds.w - 1 else 2 * side for side in (inner.w, inner.h))
        return window.inward(self.outline.box).share_in(inner.resized(width, height)) < 0.999


def close_up_region(box: Box) -> Box:
    """The square in which SAM looks for a target that is expected in `box`."""
    side = max(CONTEXT * box.size, 1.8 * max(box.w, box.h), 48)
    return box.resized(side, side)


def crop_size(segmenter: Segmenter, window: Window, expected: Box, margin: float) -> tuple[int, int]:
    """The height and width of the smallest central crop of a close-up that holds `expected` with this margin."""
    inner = window.inward(expected)
    height, width = (
        next((span for span in segmenter.spans if span >= length + 2 * margin), segmenter.side)
        for length in (inner.h, inner.w)
    )
    return height, width


def _encode(segmenter: Segmenter, window: Window, expected: Box, margin: float) -> tuple[Encoding, Box]:
    """That crop's encoding, and its place in the image."""
    height, width = crop_size(segmenter, window, expected, margin)
    return segmenter.encode(window.pixels, (height, width)), window.outward(window.bounds.resized(width, height))


def _sightings(window: Window, crop: Box, encoding: Encoding, masks: Masks, limit: Box) -> list[Sighting]:
    outlines = (trace(logits, window, limit) for logits in masks.logits)
    return [
        Sighting(outline, outline.box, float(quality), masks.presence, crop, encoding, token)
        for outline, quality, token in zip(outlines, masks.qualities, masks.tokens, strict=True)
        if outline
    ]


def _best(found: list[Sighting], expected: Box) -> Sighting | None:
    return max(found, key=lambda s: s.quality + AGREEMENT_WEIGHT * s.box.iou(expected), default=None)


def _first_sighting(segmenter: Segmenter, window: Window, box: Box) -> Sighting:
    """The mask that best fills the operator's box, or an ellipse if none does."""

    def centred(outline: Outline) -> float:
        """A mask that misses the middle of the box is usually of something in front of the target."""
        return float(outline.coverage(box.scaled(0.4), 1, 1)[0, 0])

    window = window.window(close_up_region(box), (segmenter.side, segmenter.side))
    encoding, crop = _encode(segmenter, window, box, TIGHT)
    masks = segmenter.prompt_box(encoding, window.inward(box))
    found = _sightings(window, crop, encoding, masks, box.scaled(1.15))
    best = max(found, key=lambda s: s.box.iou(box) + 0.3 * (s.quality + centred(s.outline)), default=None)
    if best and best.box.iou(box) >= 0.4 and centred(best.outline) > 0.35:
        return best
    return Sighting(ellipse(window, box), box, 1.0, masks.presence, crop, encoding, masks.tokens[0])


class MaskTrack:
    def __init__(self, segmenter: Segmenter, window: Window, box: Box, framing: Framing) -> None:
        self._segmenter = segmenter
        self._framing = framing
        self._drawn = box
        first = _first_sighting(segmenter, window, box)
        self.first_outline = first.outline
        self._first = self._memory_of(first)
        # Each with its time, from the newest.
        self._recent: deque[tuple[float, Memory]] = deque(maxlen=RECENT_MEMORIES)
        self._last_whole: list[tuple[float, Memory]] = []
        self._anchors: deque[tuple[float, Memory]] = deque(maxlen=MAX_MEMORIES - 1)

    def _memory_of(self, sighting: Sighting) -> Memory:
        return self._segmenter.remember(sighting.encoding, sighting.outline.mask, sighting.token)

    def remember(self, sighting: Sighting, time: float, whole: bool) -> None:
        """`whole` says that the mask shows all of the target and nothing else."""
        if self._recent and time - self._recent[0][0] < RECENT_SPACING:
            return
        self._recent.appendleft((time, self._memory_of(sighting)))
        if whole:
            self._last_whole = [self._recent[0]]
        if whole and not (self._anchors and time - self._anchors[0][0] < ANCHOR_SPACING):
            self._anchors.appendleft(self._recent[0])

    def forget_partial(self) -> None:
        """The track has broken, and its last masks may be of a sliver of the target, or of what hid it."""
        self._recent.clear()
        self._recent.extend(self._last_whole)

    def _memories(self) -> list[Memory]:
        by_time = dict([*self._recent, *self._anchors])
        return [self._first, *by_time.values()][:MAX_MEMORIES]

    def find(self, window: Window, expected: Box, bounds: Box, margin: float, by_memory: bool) -> Sighting | None:
        """The target's likeliest mask or, without `by_memory`, that of whatever is in `expected`."""
        segmenter, inner = self._segmenter, window.inward(expected)
        encoding, crop = _encode(segmenter, window, expected, margin)
        masks = segmenter.follow(encoding, self._memories()) if by_memory else segmenter.prompt_box(encoding, inner)
        found = [self._framed(sighting) for sighting in _sightings(window, crop, encoding, masks, bounds)]
        return _best(found, expected)

    def cut(self, sighting: Sighting, expected: Box) -> Sighting | None:
        """If a mask spills well over `expected`, the part of it that SAM takes for one object in that box."""
        whole = sighting.outline
        if sighting.box.iou(expected) >= 0.75:
            return None
        limit = expected.scaled(1.1)
        prompted = self._segmenter.prompt_box(sighting.encoding, whole.window.inward(expected))
        inner = _best(_sightings(whole.window, sighting.crop, sighting.encoding, prompted, limit), expected)
        part = inner and main_pieces(whole.mask * inner.outline.mask, whole.window, limit)
        if part is None or part.box.area >= 0.85 * whole.box.area:
            return None
        return self._framed(sighting._replace(outline=part))

    def as_drawn(self, tight: Box) -> Box:
        """The box that is to a mask's as the operator's was to the first mask's."""
        return self._drawn.mapped(self.first_outline.box, tight)

    def _framed(self, sighting: Sighting) -> Sighting:
        tight = sighting.outline.box
        return sighting._replace(box=self._framing.around(tight, self.as_drawn(tight)))
