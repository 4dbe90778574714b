"""A target-sized linear filter, trained against the real background around it rather than on cyclic shifts.

It is small enough to apply and train directly, with no FFT, so the window can be any size and needs no taper.
"""

from __future__ import annotations

import numpy as np

from ptav_ros.compiled import compiled


@compiled
def correlate(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The filter's score at every place where it fits inside rows x columns x channels features."""
    height, width, channels = weights.shape
    out = np.zeros((features.shape[0] - height + 1, features.shape[1] - width + 1), np.float32)
    lines = features.reshape(features.shape[0], -1)
    taps = weights.reshape(height, -1)
    for r in range(out.shape[0]):
        for i in range(0, height, 4):  # Four rows of the filter at a time keep the vector units busy.
            w0, w1, w2, w3 = taps[i], taps[i + 1], taps[i + 2], taps[i + 3]
            for c in range(out.shape[1]):
                at = c * channels
                f0, f1, f2, f3 = lines[r + i, at:], lines[r + i + 1, at:], lines[r + i + 2, at:], lines[r + i + 3, at:]
                total = np.float32(0)
                for k in range(width * channels):
                    total += (w0[k] * f0[k] + w1[k] * f1[k]) + (w2[k] * f2[k] + w3[k] * f3[k])
                out[r, c] += total
    return out


@compiled
def _gather(features: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The transpose of `correlate`: the patches, summed with `errors` as their weights."""
    rows, columns, channels = features.shape
    out = np.zeros((rows - errors.shape[0] + 1, columns - errors.shape[1] + 1, channels), np.float32)
    lines = features.reshape(rows, -1)
    taps = out.reshape(out.shape[0], -1)
    for r in range(errors.shape[0]):
        for i in range(out.shape[0]):
            tap = taps[i]
            line = lines[r + i]
            for c in range(errors.shape[1]):
                error = errors[r, c]
                patch = line[c * channels :]
                if error != 0:
                    for k in range(len(tap)):
                        tap[k] += error * patch[k]
    return out


@compiled
def train(
    weights: np.ndarray, features: np.ndarray, label: np.ndarray, ridge: np.ndarray, inertia: float, steps: int
) -> np.ndarray:
    """Steepest descent on the error against `label`, with scores under zero on the background left free.

    `ridge` holds each weight towards zero, and `inertia` holds all of them towards where they started.
    """
    start = weights
    scores = correlate(features, weights)
    stiffness = np.float32(inertia)
    emphasis = np.float32(1) + np.float32(3) * label
    for _ in range(steps):
        counted = emphasis * ((label > 0.05) | (scores > 0))
        slope = _gather(features, counted * (scores - label)) + ridge * weights + stiffness * (weights - start)
        change = correlate(features, slope)
        curvature = (counted * change * change).sum() + ((ridge + stiffness) * slope * slope).sum()
        step = np.float32((slope * slope).sum() / (curvature + 1e-12))
        weights = weights - step * slope
        scores = scores - step * change
    return weights
