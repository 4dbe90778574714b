"""Weighted sums of rectangles, at many shifts of a box: the features of Struck and CT."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.compiled import compiled
from ptav_ros.frame import Frame


class Shifts(NamedTuple):
    """Shifts in pixels, also grouped into runs along a row, which are summed with vector instructions."""

    points: np.ndarray  # count x (x, y)
    runs: np.ndarray  # (index of the first point, length)

    @classmethod
    def of(cls, points: np.ndarray) -> Shifts:
        starts = np.flatnonzero(np.r_[True, (np.diff(points, axis=0) != (1, 0)).any(1)])
        return cls(points, np.column_stack([starts, np.diff(np.r_[starts, len(points)])]))

    @classmethod
    def ring(cls, inner: float, outer: float) -> Shifts:
        y, x = np.mgrid[-int(outer) : int(outer) + 1, -int(outer) : int(outer) + 1]
        inside = (np.hypot(x, y) >= inner) & (np.hypot(x, y) <= outer)
        return cls.of(np.column_stack([x[inside], y[inside]]))


@compiled
def _sums(
    integral: np.ndarray, rectangles: np.ndarray, weights: np.ndarray, points: np.ndarray, runs: np.ndarray
) -> np.ndarray:
    """Each feature at each shift, from an integral image."""
    out = np.zeros((rectangles[-1, 0] + 1, len(points)), np.float32)
    for r in range(len(rectangles)):
        feature, left, top, right, bottom = rectangles[r]
        weight = weights[r]
        for run in range(len(runs)):
            first = runs[run, 0]
            x, y = points[first, 0], points[first, 1]
            a, b = integral[y + top, x + left :], integral[y + top, x + right :]
            c, d = integral[y + bottom, x + left :], integral[y + bottom, x + right :]
            target = out[feature, first:]
            for i in range(runs[run, 1]):
                target[i] += weight * np.float32(a[i] - b[i] - c[i] + d[i])
    return out


class HaarFeatures(NamedTuple):
    size: tuple[int, int]  # the box's, at the working resolution
    rectangles: np.ndarray  # (feature, left, top, right, bottom)
    weights: np.ndarray

    @classmethod
    def of(cls, box: Box, size: float, features: Iterable[Iterable[tuple[Box, float]]]) -> HaarFeatures:
        """Each feature is a weighted sum of mean greys, over rectangles given as shares of the box.

        The target is resized to `size` pixels, and the search radius with it.
        """
        shrink = size / box.size
        width, height = max(4, round(box.w * shrink)), max(4, round(box.h * shrink))
        rectangles = []
        weights = []
        for index, parts in enumerate(features):
            for part, weight in parts:
                left, top = min(int(part.x * width), width - 1), min(int(part.y * height), height - 1)
                right, bottom = max(left + 1, int(part.right * width)), max(top + 1, int(part.bottom * height))
                rectangles.append((index, left, top, right, bottom))
                weights.append(weight / ((right - left) * (bottom - top)))
        return cls((width, height), np.array(rectangles), np.array(weights, np.float32))

    def shifted(self, box: Box, shift: np.ndarray) -> Box:
        return box.shifted(float(shift[0]) * box.w / self.size[0], float(shift[1]) * box.h / self.size[1])

    def measure(self, frame: Frame, box: Box, shifts: Shifts) -> np.ndarray:
        """features x shifts."""
        reach = int(np.abs(shifts.points).max())
        width, height = self.size[0] + 2 * reach, self.size[1] + 2 * reach
        region = box.resized(box.w * width / self.size[0], box.h * height / self.size[1])
        integral = cv2.integral(cv2.cvtColor(frame.sample(region, (width, height)), cv2.COLOR_BGR2GRAY))
        return _sums(integral, self.rectangles, self.weights, shifts.points + reach, shifts.runs)


def best_shift(shifts: Shifts, scores: np.ndarray) -> int:
    """The highest score's index; the smallest shift among equals."""
    tied = np.flatnonzero(scores == scores.max())
    return int(tied[np.abs(shifts.points[tied]).sum(1).argmin()])
