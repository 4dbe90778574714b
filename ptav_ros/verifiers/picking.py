"""The object under an operator's click.

A point does not say how large the object is, so SAM is asked at several zooms. Each answer has three candidates, such
as a shirt, a person and a group, and a linear score chooses among them all.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Window
from ptav_ros.networks.interfaces import Segmenter
from ptav_ros.verifiers.outline import trace

PIXELS = 896**2  # the most that the clicked image needs
ZOOMS = (1.15, 0.75, 0.49, 0.32, 0.21, 0.13, 0.08, 0.05)  # what SAM is shown, as shares of the image's longer side
SPAN = 160  # the pixels that are enough for each, where the segmenter can save time by a crop
TALLEST = 0.9  # The log of a person's height over their width. A limb's is greater, and earns no more.
LONGEST = 1.4  # The same for either side over the other: people and vehicles are long, and their parts less so.

#: Of each of the `features`. `ptav bench clicks DATASET --fit` gives these.
WEIGHTS = {"quality": 1.9, "agreement": 2.7, "first": 1.6, "uprightness": 1.6, "elongation": 2.2, "off centre": -7.5}


class Candidate(NamedTuple):
    box: Box
    quality: float  # SAM's own estimate
    zoom: float
    is_first: bool  # of SAM's three answers. That one tends to be the whole object, and the others its parts


def candidates(
    segmenter: Segmenter, image: Window, x: float, y: float, pause: Callable[[], object] = lambda: None
) -> Iterator[Candidate]:
    """The masks that end inside their window, span less than the image's width, and have the point in their box."""
    click = Box.around(x, y, 1, 1)
    span = next(span for span in segmenter.spans if span >= SPAN)
    for zoom in ZOOMS:
        pause()
        side = zoom * max(image.region.w, image.region.h)
        shown = click.resized(side, side)
        window = image.window(shown.scaled(segmenter.side / span), (segmenter.side, segmenter.side))
        masks = segmenter.prompt_centre(segmenter.encode(window.pixels, (span, span)))
        for rank, (logits, quality) in enumerate(zip(masks.logits, masks.qualities, strict=True)):
            if outline := trace(logits, window, image.region):
                box = outline.box
                is_whole = box.share_in(shown.scaled(0.96)) > 0.999
                if is_whole and box.w < 0.9 * image.region.w and click.share_in(box) > 0:
                    yield Candidate(box, float(quality), zoom, rank == 0)


def features(found: Sequence[Candidate], x: float, y: float) -> np.ndarray:
    """A row for each candidate, in the order of WEIGHTS."""
    rows = []
    for box, quality, zoom, is_first in found:
        votes = sum(other.quality * other.box.iou(box) ** 2 for other in found if other.zoom != zoom)
        shape = math.log(box.h / box.w)
        off_centre = max(abs(x - box.cx) / box.w, abs(y - box.cy) / box.h)
        rows.append((quality, math.sqrt(votes), is_first, min(shape, TALLEST), min(abs(shape), LONGEST), off_centre**2))
    return np.array(rows)


def pick(segmenter: Segmenter, image: Window, x: float, y: float, pause: Callable[[], object] = lambda: None) -> Box:
    """`pause` is called before each zoom, so that work which cannot wait may use the segmenter."""
    found = list(candidates(segmenter, image, x, y, pause))
    if not found:
        raise InputError("no object stands out under the click: drag a box instead")
    scores = features(found, x, y) @ list(WEIGHTS.values())
    return found[int(scores.argmax())].box
