"""The target's size, measured by aligning it with how it looked on an earlier frame.

Errors add up only when the keyframe is replaced, so a target that keeps its look and its size does not drift at all.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.box import MIN_SIDE, Box
from ptav_ros.frame import Frame
from ptav_ros.trackers.alignment import BLOCK, align
from ptav_ros.trackers.colour import ColourModel

BLOCKS = 12  # along each side of a square target
MARGIN = 5  # pixels round the template, in which the target is looked for
BLUR = 0.6
CENTRE_SIGMA = 0.28  # of the blocks' weights, as a share of the box
TOLERANCES = (2.0, 2.0, 1.5, 1.0, 0.7, 0.7)
MEASURED_FIT = 0.4  # A worse alignment says little about the size.
LASTING_FIT = 0.45  # After a worse one, the keyframe is replaced.
LASTING_GROWTH = 1.15  # So it is after this change of size, which changes the detail that shows.


def _patch(frame: Frame, region: Box, rows: int, columns: int) -> np.ndarray:
    """`region` as that many blocks, and MARGIN more pixels all round. Each pixel averages four, against aliasing."""
    width = columns * BLOCK + 2 * MARGIN
    height = rows * BLOCK + 2 * MARGIN
    padded = region.resized(region.w * width / (columns * BLOCK), region.h * height / (rows * BLOCK))
    return cv2.resize(frame.sample(padded, (2 * width, 2 * height)), (width, height), interpolation=cv2.INTER_AREA)


def _detail(pixels: np.ndarray) -> np.ndarray:
    """Grey levels without noise, and without the local brightness, which exposure and shadows change."""
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).astype(np.float32), (5, 5), BLUR)
    return grey - cv2.blur(grey, (7, 7))


def _block_centres(count: int) -> np.ndarray:
    """As shares of a side."""
    return (np.arange(count, dtype=np.float32) + 0.5) / count


@lru_cache(maxsize=64)
def _centre_weights(rows: int, columns: int) -> np.ndarray:
    distances = np.add.outer((_block_centres(rows) - 0.5) ** 2, (_block_centres(columns) - 0.5) ** 2)
    return np.exp(-distances / (2 * CENTRE_SIGMA**2))


def _blocks_in_view(frame: Frame, region: Box, rows: int, columns: int) -> np.ndarray:
    x = region.x + region.w * _block_centres(columns)
    y = region.y + region.h * _block_centres(rows)
    return np.outer((y > 0) & (y < frame.height), (x > 0) & (x < frame.width))


class Measurement(NamedTuple):
    growth: float  # the target's size over its size on the keyframe
    fit: float  # from 0 to 1

    @property
    def is_reliable(self) -> bool:
        return self.fit > MEASURED_FIT

    @property
    def keyframe_lasts(self) -> bool:
        return self.fit > LASTING_FIT and 1 / LASTING_GROWTH < self.growth < LASTING_GROWTH


class Keyframe(NamedTuple):
    box: Box
    region: Box  # the part of the box that was in view
    template: np.ndarray
    prior: np.ndarray  # how likely each block is to be the target's
    growth: float = 1.0  # as last measured

    @classmethod
    def take(cls, frame: Frame, box: Box, colours: ColourModel) -> Keyframe:
        region = box.clipped(frame.bounds)
        if min(region.w, region.h) < MIN_SIDE:
            region = box
        stretch = min(max(math.sqrt(region.w / region.h), 0.5), 2.0)
        rows, columns = round(BLOCKS / stretch), round(BLOCKS * stretch)
        pixels = _patch(frame, region, rows, columns)
        likelihood = colours.likelihood(pixels)[MARGIN:-MARGIN, MARGIN:-MARGIN]
        prior = cv2.resize(likelihood, (columns, rows), interpolation=cv2.INTER_AREA) * _centre_weights(rows, columns)
        template = _detail(pixels)[MARGIN - 1 : 1 - MARGIN, MARGIN - 1 : 1 - MARGIN]
        return cls(box, region, template.copy(), prior)

    def measure(self, frame: Frame, box: Box) -> Measurement:
        """`box` is where the target is now, to within about a tenth of its size."""
        region = self.region.mapped(self.box, box)
        rows, columns = self.prior.shape
        prior = self.prior
        if region.share_in(frame.bounds) < 0.99:
            prior = prior * _blocks_in_view(frame, region, rows, columns)
        image = _detail(_patch(frame, region, rows, columns))
        _, _, zoom, fit = align(self.template, image, prior, 0.0, 0.0, TOLERANCES)
        return Measurement(zoom * box.size / self.box.size, fit)
