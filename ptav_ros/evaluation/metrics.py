"""One-pass metrics. A visible target that is reported LOST has no overlap and an infinite centre error."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ptav_ros.box import GOOD_ABOVE, MISSED_BELOW
from ptav_ros.evaluation.sequence import Mark, Sequence
from ptav_ros.loop.messages import State
from ptav_ros.media.results import Result

OVERLAPS = np.linspace(0, 1, 21)
DISTANCES = np.arange(51)


def overlaps(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """IoU, row by row; 0 where either is NaN."""
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], truth[:, :2] + truth[:, 2:])
    shared = np.maximum(ends - np.maximum(boxes[:, :2], truth[:, :2]), 0).prod(1)
    return np.nan_to_num(shared / (boxes[:, 2:].prod(1) + truth[:, 2:].prod(1) - shared)).clip(0, 1)


class Cpu(NamedTuple):
    """Seconds of CPU time for a whole sequence, without reading the footage."""

    total: float = np.nan
    verifier: float = np.nan  # its part of the total


@dataclass(frozen=True, eq=False)
class Outcome:
    """One run against its ground truth. The arrays have a value for each scored frame."""

    visible: np.ndarray
    overlap: np.ndarray  # with the labelled box, even while the target is hidden
    distance: np.ndarray
    tracking: np.ndarray
    confidence: np.ndarray
    ms: np.ndarray
    fps: float
    seconds: float  # of footage, scored or not
    cpu: Cpu

    @classmethod
    def of(cls, results: Collection[Result], sequence: Sequence, cpu: Cpu | None = None) -> Outcome:
        """`results` are anything with an `estimate` and `ms`, one for each frame."""
        scored = ~sequence.marked(Mark.UNSCORED)
        truth = sequence.truth[scored]
        boxes = np.array([result.estimate.box or [np.nan] * 4 for result in results])[scored]
        offsets = boxes[:, :2] + boxes[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2
        return cls(
            visible=sequence.visible[scored],
            overlap=overlaps(boxes, truth),
            distance=np.nan_to_num(np.hypot(*offsets.T), nan=np.inf, posinf=np.inf),
            tracking=np.array([result.estimate.state == State.TRACKING for result in results])[scored],
            confidence=np.array([result.estimate.confidence for result in results])[scored],
            ms=np.array([result.ms for result in results])[scored],
            fps=sequence.fps,
            seconds=sequence.seconds,
            cpu=cpu or Cpu(),
        )

    @property
    def on_target(self) -> np.ndarray:
        return self.overlap >= MISSED_BELOW

    @property
    def switched(self) -> bool:
        """There is a second's worth of wrong TRACKING frames with no right one between them."""
        right = np.flatnonzero(np.r_[True, self.on_target[self.tracking], True])
        return bool(np.diff(right).max() - 1 >= self.fps)

    @property
    def drops(self) -> int:
        """How often the state left TRACKING while the box stayed on the visible target."""
        good = self.on_target & self.visible
        return int((self.tracking[:-1] & ~self.tracking[1:] & good[:-1] & good[1:]).sum())


def _mean(values: list[float] | np.ndarray) -> float:
    values = np.asarray(values, float)
    return float(values[np.isfinite(values)].mean()) if np.isfinite(values).any() else np.nan


def pooled(outcomes: Collection[Outcome], field: str) -> np.ndarray:
    return np.concatenate([getattr(outcome, field) for outcome in outcomes])


def _mean_curve(passes: list[np.ndarray]) -> np.ndarray:
    """The mean over sequences of frames x thresholds arrays. One in which the target never shows is left out."""
    curves = [frames.mean(0) for frames in passes if len(frames)]
    return np.mean(curves, axis=0) if curves else np.full(passes[0].shape[1], np.nan)


def success_curve(outcomes: Collection[Outcome]) -> np.ndarray:
    return _mean_curve([o.overlap[o.visible, None] > OVERLAPS for o in outcomes])


def precision_curve(outcomes: Collection[Outcome]) -> np.ndarray:
    return _mean_curve([o.distance[o.visible, None] <= DISTANCES for o in outcomes])


def summarise(outcomes: Collection[Outcome]) -> dict[str, float]:
    """Up to `miss`, means over sequences. `switches` and `drops` are counts, and the rest are over all frames together.

    `cpu` is the seconds that both sides take for a second of footage.
    """
    success = success_curve(outcomes)
    tracking, visible, on_target = (pooled(outcomes, field) for field in ("tracking", "visible", "on_target"))
    seconds = sum(o.seconds for o in outcomes)
    return {
        "auc": float(success.mean()),
        "precision": float(precision_curve(outcomes)[20]),
        "success": float(success[10]),
        "centre_error": _mean([_mean(o.distance[o.visible]) for o in outcomes]),
        "miss": _mean([_mean(~o.on_target[o.visible]) for o in outcomes]),
        "ghost": _mean(tracking[~visible]),
        "held": _mean(tracking[visible & (pooled(outcomes, "overlap") > GOOD_ABOVE)]),
        "ms": _mean(pooled(outcomes, "ms")),
        "kept": _mean((tracking & on_target)[visible]),
        "wrong": _mean(~on_target[tracking]),
        "switches": sum(o.switched for o in outcomes),
        "drops": sum(o.drops for o in outcomes),
        "cpu": sum(o.cpu.total for o in outcomes) / seconds,
        "verifier_cpu": sum(o.cpu.verifier for o in outcomes) / seconds,
    }
