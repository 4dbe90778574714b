"""What an outlined object looks like: deep features and colours, each in horizontal stripes."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from ptav_ros.frame import resample
from ptav_ros.networks.interfaces import Embedder
from ptav_ros.verifiers.outline import Outline

#: The crop's rows and columns of patches, for an upright target such as a person, and for any other.
TALL_GRID, SQUARE_GRID = (10, 4), (6, 6)
TALL = 1.6  # height over width
MARGIN = 1.08
DEEP_STRIPES, COLOUR_STRIPES = 3, 4
COLOUR_CROP = (24, 48)  # width and height in pixels
COLOUR_BINS = (8, 8, 8)  # of CIELAB
COLOUR_RANGE = (92, 164)  # of a and b, around grey at 128. Stronger colours count as the strongest.


class Appearance(NamedTuple):
    """Two unit vectors, stored as signed bytes so that they are the same after a trip through a file."""

    deep: np.ndarray
    colour: np.ndarray

    def to_bytes(self) -> bytes:
        return self.deep.tobytes() + self.colour.tobytes()

    def like(self, data: bytes) -> Appearance:
        """The appearance whose `to_bytes` is `data`, which has vectors of the same lengths as this one."""
        values = np.frombuffer(data, np.int8)
        return Appearance(values[: len(self.deep)], values[len(self.deep) :])


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _as_bytes(vector: np.ndarray) -> np.ndarray:
    return np.round(vector * (127 / max(float(np.abs(vector).max()), 1e-9))).astype(np.int8)


def grid_for(outline: Outline) -> tuple[int, int]:
    return TALL_GRID if outline.box.h > TALL * outline.box.w else SQUARE_GRID


def _deep(embedder: Embedder, outline: Outline, grid: tuple[int, int]) -> np.ndarray:
    """The mean feature within the outline, which turning does not change, and then that of each stripe."""
    rows, columns = grid
    region = outline.box.scaled(MARGIN)
    crop = outline.window.window(region, (columns * embedder.stride, rows * embedder.stride))
    weights = outline.coverage(region, rows, columns) + 0.02
    row_sums = np.einsum("rc,rcf->rf", weights, embedder.embed(crop.pixels))
    places = (np.arange(rows) + 0.5) / rows * DEEP_STRIPES
    shares = np.maximum(0, 1 - np.abs(places - (np.arange(DEEP_STRIPES)[:, None] + 0.5)))
    return unit(np.vstack([row_sums.sum(0), shares @ row_sums])).ravel()


def _colour(outline: Outline) -> np.ndarray:
    """Root histograms, so that a dot product is the Bhattacharyya coefficient."""
    region = outline.window.inward(outline.box)
    lab = cv2.cvtColor(resample(outline.window.pixels, region, COLOUR_CROP), cv2.COLOR_BGR2Lab)
    lab[..., 1:] = lab[..., 1:].clip(COLOUR_RANGE[0], COLOUR_RANGE[1] - 1)
    # Pixels on the outline's edge are partly background, and count for little.
    weights = cv2.blur(resample(outline.mask, region, COLOUR_CROP, fill=0), (3, 3)) ** 3 + 1e-3
    low = np.array([0, COLOUR_RANGE[0], COLOUR_RANGE[0]])
    high = np.array([256, COLOUR_RANGE[1], COLOUR_RANGE[1]])
    lightness, a, b = ((lab - low) * COLOUR_BINS // (high - low)).transpose(2, 0, 1)
    stripe = np.arange(len(lab))[:, None] * COLOUR_STRIPES // len(lab)
    shape = (COLOUR_STRIPES, *COLOUR_BINS)
    bins = np.ravel_multi_index((stripe, lightness, a, b), shape)
    counts = np.bincount(bins.ravel(), weights.ravel(), np.prod(shape)).reshape(shape)
    smoothed = gaussian_filter(counts, (0.3, 0.5, 0.45, 0.45))
    return unit(np.sqrt(smoothed).reshape(COLOUR_STRIPES, -1)).ravel()


def describe(embedder: Embedder, outline: Outline, grid: tuple[int, int]) -> Appearance:
    """From a tight crop, which has the object in the same place whoever it is."""
    return Appearance(_as_bytes(_deep(embedder, outline, grid)), _as_bytes(_colour(outline)))
