"""How far the whole picture moved between two frames, from their thumbnails.

Alignment finds a small movement to a fraction of a pixel, with no bias, so that the shifts of many frames can be
summed. After a jolt, phase correlation tells it where to start.
"""

from __future__ import annotations

import math
from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import scipy.fft

from ptav_ros.frame import Frame
from ptav_ros.trackers.alignment import BLOCK, align
from ptav_ros.trackers.correlation import hann, peak

WIDTH, HEIGHT = 96, 64  # of a thumbnail
BORDER = 3  # thumbnail pixels that are left out of the template, since they may leave the picture
TOLERANCES = (2.0, 0.7, 0.3)
SMALL_SHIFT = 1.5  # thumbnail pixels; a larger one may be a false match
GOOD_FIT = 0.4  # An alignment that fits this well needs no phase correlation.
LEAST_FIT = 0.08  # Unrelated pictures fit less well than this.

_EVERY_BLOCK = np.ones(((HEIGHT - 2 * BORDER) // BLOCK, (WIDTH - 2 * BORDER) // BLOCK), np.float32)


def _frequency_weights() -> np.ndarray:
    """A low-pass filter, with signs that put "no movement" at the centre."""
    across, down = np.meshgrid(np.arange(WIDTH // 2 + 1), np.fft.fftfreq(HEIGHT, 1 / HEIGHT))
    passband = np.exp(-((across / WIDTH) ** 2 + (down / HEIGHT) ** 2) / (2 * 0.25**2))
    return (passband * (-1) ** (across + down)).astype(np.float32)


_WEIGHTS = _frequency_weights()


class _Thumbnail:
    def __init__(self, frame: Frame) -> None:
        self.grey = cv2.cvtColor(frame.sample(frame.bounds, (WIDTH, HEIGHT)), cv2.COLOR_BGR2GRAY).astype(np.float32)
        self.smooth = cv2.GaussianBlur(self.grey, (5, 5), 1.0)
        self.shifts_from: WeakKeyDictionary[Frame, tuple[float, float]] = WeakKeyDictionary()

    @cached_property
    def phase(self) -> np.ndarray:
        spectrum = scipy.fft.rfft2((self.grey - np.float32(cv2.mean(self.grey)[0])) * hann(HEIGHT, WIDTH)[..., 0])
        return spectrum / (np.abs(spectrum) + 1)


_thumbnails: WeakKeyDictionary[Frame, _Thumbnail] = WeakKeyDictionary()


def _thumbnail(frame: Frame) -> _Thumbnail:
    if frame not in _thumbnails:
        _thumbnails[frame] = _Thumbnail(frame)
    return _thumbnails[frame]


def _shift(before: _Thumbnail, after: _Thumbnail) -> tuple[float, float]:
    """In thumbnail pixels."""
    template = before.smooth[BORDER:-BORDER, BORDER:-BORDER].copy()
    x, y, _, fit = align(template, after.smooth, _EVERY_BLOCK, 0.0, 0.0, TOLERANCES)
    if fit > GOOD_FIT and math.hypot(x, y) < SMALL_SHIFT:
        return x, y
    correlation = scipy.fft.irfft2(after.phase * before.phase.conj() * _WEIGHTS)
    # Small shifts have been tried. A target that the camera follows would put a peak there, whatever the scene does.
    correlation[HEIGHT // 2 - 1 : HEIGHT // 2 + 2, WIDTH // 2 - 1 : WIDTH // 2 + 2] = 0
    rough_x, rough_y, _ = peak(correlation)
    far_x, far_y, _, far_fit = align(template, after.smooth, _EVERY_BLOCK, rough_x, rough_y, TOLERANCES)
    if max(fit, far_fit) < LEAST_FIT:
        return 0.0, 0.0
    return (far_x, far_y) if far_fit > fit else (x, y)


def camera_shift(before: Frame, after: Frame) -> tuple[float, float]:
    """How far the scene at the image's centre moved, in pixels; zero when no one movement explains the picture.

    It is worked out once for a pair of frames, however often they are replayed.
    """
    thumbnail = _thumbnail(after)
    if before not in thumbnail.shifts_from:
        x, y = _shift(_thumbnail(before), thumbnail)
        thumbnail.shifts_from[before] = x * after.width / WIDTH, y * after.height / HEIGHT
    return thumbnail.shifts_from[before]
