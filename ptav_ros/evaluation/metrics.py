"""One-pass metrics. A visible target that is reported LOST has no overlap and an infinite centre error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptav_ros.loop.messages import State
from ptav_ros.media.results import Result

OVERLAPS = np.linspace(0, 1, 21)
DISTANCES = np.arange(51)
MISSED_BELOW = 0.1
GOOD_ABOVE = 0.3


def overlaps(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """IoU, row by row; 0 where either is NaN."""
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], truth[:, :2] + truth[:, 2:])
    shared = np.maximum(ends - np.maximum(boxes[:, :2], truth[:, :2]), 0).prod(1)
    return np.nan_to_num(shared / (boxes[:, 2:].prod(1) + truth[:, 2:].prod(1) - shared)).clip(0, 1)


@dataclass(frozen=True, eq=False)
class Outcome:
    """One run against its ground truth, a value a frame."""

    visible: np.ndarray
    overlap: np.ndarray
    distance: np.ndarray
    tracking: np.ndarray
    confidence: np.ndarray
    ms: np.ndarray

    @classmethod
    def of(cls, results: Sequence[Result], truth: np.ndarray) -> Outcome:
        boxes = np.array([result.estimate.box or [np.nan] * 4 for result in results])
        offsets = boxes[:, :2] + boxes[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2
        return cls(
            ~np.isnan(truth[:, 0]),
            overlaps(boxes, truth),
            np.nan_to_num(np.hypot(*offsets.T), nan=np.inf),
            np.array([result.estimate.state == State.TRACKING for result in results]),
            np.array([result.estimate.confidence for result in results]),
            np.array([result.ms for result in results]),
        )


def _mean(values: Sequence[float] | np.ndarray) -> float:
    values = np.asarray(values, float)
    return float(values[np.isfinite(values)].mean()) if np.isfinite(values).any() else np.nan


def pooled(outcomes: Sequence[Outcome], field: str) -> np.ndarray:
    return np.concatenate([getattr(outcome, field) for outcome in outcomes])


def success_curve(outcomes: Sequence[Outcome]) -> np.ndarray:
    return np.mean([(o.overlap[o.visible, None] > OVERLAPS).mean(0) for o in outcomes], axis=0)


def precision_curve(outcomes: Sequence[Outcome]) -> np.ndarray:
    return np.mean([(o.distance[o.visible, None] <= DISTANCES).mean(0) for o in outcomes], axis=0)


def summarise(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """`ghost`, `held` and `ms` are over all frames together; the others are means over sequences."""
    success, tracking = success_curve(outcomes), pooled(outcomes, "tracking")
    return {
        "auc": float(success.mean()),
        "precision": float(precision_curve(outcomes)[20]),
        "success": float(success[10]),
        "centre_error": _mean([_mean(o.distance) for o in outcomes]),
        "miss": _mean([_mean(o.overlap[o.visible] < MISSED_BELOW) for o in outcomes]),
        "ghost": _mean(tracking[~pooled(outcomes, "visible")]),
        "held": _mean(tracking[pooled(outcomes, "overlap") > GOOD_ABOVE]),
        "ms": _mean(pooled(outcomes, "ms")),
    }
