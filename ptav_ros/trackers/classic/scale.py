"""DSST's one-dimensional filter over a pyramid of the target's sizes."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import scipy.fft

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.trackers.correlation import LinearFilter, gaussian, hann, tapered
from ptav_ros.trackers.fhog import CELL, fhog_stack

SCALES = 33
STEP = 1.02
TEMPLATE_AREA = 512
RIDGE = 1e-2
RATE = 0.025
_REACH = 1.5  # The largest scale is 1.37.
_DETAIL = 3  # The pyramid is cut from one window, this many times the template's resolution.


@lru_cache(maxsize=16)
def _pyramid_maps(width: int, height: int, samples: int) -> tuple[np.ndarray, ...]:
    """Where each pixel of each scale's patch lies in the window, as `cv2.remap` takes it."""
    factors = STEP ** np.linspace(-(SCALES // 2), SCALES // 2, samples)[:, None, None] * _DETAIL / _REACH
    y, x = np.mgrid[:height, :width] + 0.5
    maps = [(v - side / 2) * factors + side * _DETAIL / 2 - 0.5 for v, side in ((x, width), (y, height))]
    across, down = (values.reshape(samples, -1).astype(np.float32) for values in maps)
    return cv2.convertMaps(across, down, cv2.CV_16SC2)


def _pyramid(frame: Frame, box: Box, size: tuple[int, int], samples: int) -> np.ndarray:
    """The spectrum, along the scales, of their fHOG features."""
    width, height = size
    window = frame.sample(box.scaled(_REACH), (width * _DETAIL, height * _DETAIL))
    whole, fraction = _pyramid_maps(width, height, samples)
    patches = cv2.remap(window, whole, fraction, cv2.INTER_LINEAR).reshape(samples, height, width, 3)
    features = fhog_stack(patches)[0].reshape(samples, 1, -1)
    return scipy.fft.rfft(tapered(features, hann(samples, 1), features.shape[2]), axis=0)


class ScaleFilter(NamedTuple):
    size: tuple[int, int]
    samples: int
    filter: LinearFilter

    @classmethod
    def fit(cls, frame: Frame, box: Box, samples: int = SCALES) -> ScaleFilter:
        """With fewer `samples` than SCALES, the response is interpolated, as fDSST does."""
        shrink = math.sqrt(min(1.0, TEMPLATE_AREA / box.area))
        width, height = (CELL * min(max(2, int(side * shrink / CELL)), 16) for side in (box.w, box.h))
        label = np.fft.ifftshift(gaussian(samples, 1, math.sqrt(SCALES) / 4 * samples / SCALES))
        sample = _pyramid(frame, box, (width, height), samples)
        return cls((width, height), samples, LinearFilter.fit(scipy.fft.rfft(label, axis=0), sample))

    def resize(self, frame: Frame, box: Box) -> Box:
        """The box at the scale that fits best."""
        response = self.filter.respond(_pyramid(frame, box, self.size, self.samples), RIDGE)
        best = int(scipy.fft.irfft(response[:, 0], SCALES).argmax())
        factor = STEP ** (best - SCALES if best > SCALES // 2 else best)
        scaled = box.scaled(factor)
        allowed = scaled.confined(frame.bounds)
        return scaled if (allowed.w, allowed.h) == (scaled.w, scaled.h) else box

    def learn(self, frame: Frame, box: Box) -> ScaleFilter:
        return self._replace(filter=self.filter.learn(_pyramid(frame, box, self.size, self.samples), RATE))
