"""The features that MTM's trackers differ in. Each takes BGR pixels and gives rows x columns x channels."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ptav_ros.compiled import compiled
from ptav_ros.trackers.fhog import CELL, fhog

BINS = 8
_NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))
# Three levels of lightness, and of each opponent colour, with the steps near grey where most colours lie.
_LAB_LEVELS = np.dstack([np.digitize(np.arange(256), edges) for edges in ((85, 170), (122, 136), (120, 138))])


@compiled
def _cell_histograms(labels: np.ndarray, bins: int) -> np.ndarray:
    out = np.zeros((labels.shape[0] // CELL, labels.shape[1] // CELL, bins), np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            out[y // CELL, x // CELL, labels[y, x]] += np.float32(1 / CELL**2)
    return out


def _darker_neighbours(grey: np.ndarray, distance: int) -> np.ndarray:
    """8 x height x width: 1 where that neighbour is darker than the pixel."""
    height, width = grey.shape
    padded = cv2.copyMakeBorder(grey, *[distance] * 4, cv2.BORDER_REPLICATE)
    shifted = (padded[distance * (1 + dy) :, distance * (1 + dx) :][:height, :width] for dy, dx in _NEIGHBOURS)
    return np.stack([neighbour < grey for neighbour in shifted]).view(np.uint8)


def intensity(pixels: np.ndarray) -> np.ndarray:
    """Histograms of brightness, and of its local rank transform, which lighting does not change."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    ranks = _darker_neighbours(grey, 2).sum(0, dtype=np.uint8)
    return np.dstack([_cell_histograms(grey // (256 // BINS), BINS), _cell_histograms(ranks, BINS + 1)])


def lab(pixels: np.ndarray) -> np.ndarray:
    """Histograms over 27 regions of CIELAB."""
    levels = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_BGR2Lab), _LAB_LEVELS.astype(np.uint8))
    return _cell_histograms(cv2.transform(levels, np.array([[9, 3, 1]])), 27)


def binary(pixels: np.ndarray) -> np.ndarray:
    """Locally assembled binary features: whether a 3 x 3 block outshines each of the 8 around it, by cell."""
    bits = _darker_neighbours(cv2.blur(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), (3, 3)), 3)
    size = pixels.shape[1] // CELL, pixels.shape[0] // CELL
    return np.dstack(
        [cv2.resize(bit * np.float32(0.5), size, interpolation=cv2.INTER_AREA) for bit in bits]
    ) - np.float32(0.25)


FEATURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "hog": fhog,
    "intensity": intensity,
    "lab": lab,
    "binary": binary,
}


def extract(names: Sequence[str], pixels: np.ndarray) -> np.ndarray:
    return FEATURES[names[0]](pixels) if len(names) == 1 else np.dstack([FEATURES[name](pixels) for name in names])
