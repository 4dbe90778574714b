"""How far a forward trajectory can be trusted, judged by tracking it backwards (Gao et al., Eq. 4-6)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ptav_ros.box import Box
from ptav_ros.frame import Frame

DISTANCE_VARIANCE = 500.0
APPEARANCE_VARIANCE = 900.0
CYCLIC_WEIGHT = 1e6
PATCH = 24  # Eq. 5 is a mean over the patch, so its resolution matters little.


def patch(frame: Frame, box: Box) -> np.ndarray:
    return frame.sample(box, (PATCH, PATCH)).astype(np.float32)


def geometric_similarity(forward: Box, backward: Box) -> float:
    """Eq. 4."""
    return math.exp(-(forward.distance(backward) ** 2) / DISTANCE_VARIANCE)


@lru_cache
def _mask(height: int, width: int) -> np.ndarray:
    y, x = ((np.arange(side) + 0.5) / side - 0.5 for side in (height, width))
    return np.exp(-3.2 * np.add.outer(y**2, x**2)).astype(np.float32)[..., None]


def appearance_similarity(seen: np.ndarray, first: np.ndarray) -> float:
    """Eq. 5."""
    height, width = first.shape[:2]
    difference = _mask(height, width) * (seen - first)
    return math.exp(-float(np.vdot(difference, difference)) / (4 * width * height * APPEARANCE_VARIANCE))


def is_cyclic(forward: Sequence[Box], backward: Sequence[Box]) -> bool:
    """Whether tracking backwards returned to where the window began."""
    mismatches = sum(a.iou(b) <= 0.3 for a, b in zip(forward[:5], backward[:5], strict=True))
    return mismatches <= 1


def robustness(forward: Sequence[Box], backward: Sequence[Box], appearances: Sequence[float]) -> float:
    """Eq. 6. Both trajectories are in the order of time, and `appearances` is Eq. 5 along the backward one."""
    terms = zip(forward, backward, appearances, strict=True)
    total = sum(geometric_similarity(a, b) * appearance for a, b, appearance in terms)
    return total * (CYCLIC_WEIGHT if is_cyclic(forward, backward) else 1.0)
