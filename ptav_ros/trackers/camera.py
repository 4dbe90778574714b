"""How far the whole picture moved between two frames, by phase correlation of their thumbnails."""

from __future__ import annotations

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import scipy.fft

from ptav_ros.compiled import compiled
from ptav_ros.frame import Frame
from ptav_ros.trackers.correlation import hann, peak

WIDTH, HEIGHT = 96, 64
CLEAR_PEAK = 0.1

_across, _down = np.meshgrid(np.arange(WIDTH // 2 + 1), np.fft.fftfreq(HEIGHT, 1 / HEIGHT))
_passband = np.exp(-((_across / WIDTH) ** 2 + (_down / HEIGHT) ** 2) / (2 * 0.25**2))
# The signs put "no movement" at the centre, and the scale makes a perfect match 1.
_WEIGHTS = (_passband * (-1) ** (_across + _down) / np.fft.irfft2(_passband)[0, 0]).astype(np.float32)


@compiled
def _phase_difference(before: np.ndarray, after: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty_like(after)
    a, b, c, w = before.reshape(-1), after.reshape(-1), out.reshape(-1), weights.reshape(-1)
    for i in range(len(c)):
        product = b[i] * a[i].conjugate()
        c[i] = product * (w[i] / np.sqrt(product.real * product.real + product.imag * product.imag + np.float32(1)))
    return out


@dataclass(eq=False)
class Thumbnail:
    spectrum: np.ndarray
    pixel: tuple[float, float]
    _shifts: WeakKeyDictionary[Thumbnail, tuple[float, float]] = field(default_factory=WeakKeyDictionary)

    def shift_from(self, before: Thumbnail) -> tuple[float, float]:
        """In the frame's pixels; zero when no one movement explains the picture."""
        if before not in self._shifts:
            x, y, height = peak(scipy.fft.irfft2(_phase_difference(before.spectrum, self.spectrum, _WEIGHTS)))
            self._shifts[before] = (x * self.pixel[0], y * self.pixel[1]) if height > CLEAR_PEAK else (0.0, 0.0)
        return self._shifts[before]


_thumbnails: WeakKeyDictionary[Frame, Thumbnail] = WeakKeyDictionary()


def thumbnail(frame: Frame) -> Thumbnail:
    """Worked out once a frame, however often the frame is replayed."""
    if frame not in _thumbnails:
        grey = cv2.cvtColor(frame.sample(frame.bounds, (WIDTH, HEIGHT)), cv2.COLOR_BGR2GRAY)
        tapered = (grey - np.float32(cv2.mean(grey)[0])) * hann(HEIGHT, WIDTH)[..., 0]
        _thumbnails[frame] = Thumbnail(scipy.fft.rfft2(tapered), (frame.width / WIDTH, frame.height / HEIGHT))
    return _thumbnails[frame]
