"""How far the whole picture moved between two frames, by phase correlation of their thumbnails."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import cv2
import numpy as np
import scipy.fft

from ptav_ros.frame import Frame
from ptav_ros.trackers.correlation import hann, peak

WIDTH, HEIGHT = 96, 64
CLEAR_PEAK = 0.1

_across, _down = np.meshgrid(np.arange(WIDTH // 2 + 1), np.fft.fftfreq(HEIGHT, 1 / HEIGHT))
_passband = np.exp(-((_across / WIDTH) ** 2 + (_down / HEIGHT) ** 2) / (2 * 0.25**2))
# The signs put "no movement" at the centre, and the scale makes a perfect match 1.
_WEIGHTS = (_passband * (-1) ** (_across + _down) / np.fft.irfft2(_passband)[0, 0]).astype(np.float32)
_phases: WeakKeyDictionary[Frame, np.ndarray] = WeakKeyDictionary()


def _phase(frame: Frame) -> np.ndarray:
    """Worked out once a frame, however often the frame is replayed."""
    if frame not in _phases:
        grey = cv2.cvtColor(frame.sample(frame.bounds, (WIDTH, HEIGHT)), cv2.COLOR_BGR2GRAY)
        spectrum = scipy.fft.rfft2((grey - np.float32(cv2.mean(grey)[0])) * hann(HEIGHT, WIDTH)[..., 0])
        _phases[frame] = spectrum / (np.abs(spectrum) + 1)
    return _phases[frame]


def camera_shift(before: Frame, after: Frame) -> tuple[float, float]:
    """In pixels; zero when no one movement explains the picture."""
    x, y, height = peak(scipy.fft.irfft2(_phase(after) * _phase(before).conj() * _WEIGHTS))
    return (x * after.width / WIDTH, y * after.height / HEIGHT) if height > CLEAR_PEAK else (0.0, 0.0)
