"""Where to look for a lost target: a region that grows from its last place until it covers the image."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ptav_ros.box import Box

MAX_TILES_ACROSS = 12


def tiles(bounds: Box, side: float) -> list[Box]:
    """Squares that cover the image, and overlap by at least an eighth."""
    side = min(max(side, max(bounds.w, bounds.h) / MAX_TILES_ACROSS), max(bounds.w, bounds.h))

    def starts(length: float) -> list[float]:
        count = 1 + math.ceil(max(0.0, length - side) / (side * 7 / 8))
        return np.linspace(0, length - side, count).tolist() if count > 1 else [(length - side) / 2]

    return [Box(x, y, side, side) for y in starts(bounds.h) for x in starts(bounds.w)]


def sweep(last: Box, bounds: Box, side: float) -> Iterator[Box]:
    """Tiles without end: the nearest to `last` first, then the whole image again at a coarser and a finer scale."""
    # A target that needs the whole image was lost close by, and can only have gone further.
    scales = (1.0, 2.0, 0.7) if side < max(bounds.w, bounds.h) else (1.0, 0.55)
    for scale in itertools.cycle(scales):
        yield from sorted(tiles(bounds, side * scale), key=last.distance)
