"""Whether an outlined object is the target: nearest neighbours among past views of it and of its look-alikes."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from ptav_ros.networks.backbones import Backbone
from ptav_ros.networks.roi import roi_embed
from ptav_ros.verifiers.outline import Outline

CELLS = 7
VIEWS, LOOK_ALIKES = 40, 30
VIEW_SPACING = 0.4  # seconds
#: A view vouches for others only once it is this old, so that a slow slide onto something else cannot confirm itself.
VIEW_DELAY = 0.8
STRANGER = np.array([0.7, 0.7, 0.65])  # similarities that any object of the target's kind reaches
# Log odds, from how much nearer the nearest view is than the nearest look-alike: a logistic fit, adjusted by hand.
WEIGHTS, BIAS = np.array([2.0, 2.0, 1.9]), -1.5
OTHER_COLOURS = 0.6
TWIN = 7.0  # the log odds, against a stranger, at which an object is plainly a known look-alike


class Appearance(NamedTuple):
    """Three unit vectors."""

    substance: np.ndarray  # the mean feature within the outline, which turning does not change
    layout: np.ndarray  # the Siamese embedding of its box
    colours: np.ndarray  # root histograms of its upper and lower halves

    def similarities(self, others: list[Appearance]) -> np.ndarray:
        """Each vector's cosine with its nearest among `others`."""
        return np.array([max((float(mine @ other[i]) for other in others), default=0.0) for i, mine in enumerate(self)])


def _colours(outline: Outline) -> np.ndarray:
    mask = outline.mask.astype(np.uint8)
    inner = cv2.erode(mask, np.ones((3, 3), np.uint8))
    whole = inner if inner.sum() > 20 else mask
    upper = whole.copy()
    upper[int(outline.window.inward(outline.box).cy) :] = 0
    lab, halves = cv2.cvtColor(outline.window.pixels, cv2.COLOR_BGR2Lab), []
    for half in (upper, whole - upper):
        counts = gaussian_filter(cv2.calcHist([lab], [0, 1, 2], half, [8, 16, 16], [0, 256, 64, 192, 64, 192]), 0.6)
        halves.append(counts.ravel() / max(counts.sum(), 1e-9))
    return np.sqrt(np.concatenate(halves) / 2)


def describe(backbone: Backbone, outline: Outline) -> Appearance:
    """From a close crop, which has the object in the same place whoever it is."""
    side = 1.15 * max(outline.box.w, outline.box.h)
    region = outline.box.resized(side, side)
    features = backbone.describe(outline.window.window(region, (CELLS * backbone.stride,) * 2).pixels)
    substance = np.tensordot(outline.coverage(region, CELLS), features.cpu().numpy(), 2)
    layout = roi_embed(features, region, [outline.box])[0].cpu().numpy()
    return Appearance(substance / max(float(np.linalg.norm(substance)), 1e-9), layout, _colours(outline))


def _odds(near: np.ndarray, rival: np.ndarray) -> float:
    return float(WEIGHTS @ np.log((1.01 - np.maximum(rival, STRANGER)) / (1.01 - near)) + BIAS)


class Gallery:
    def __init__(self, first: Appearance) -> None:
        self._first = first
        self._views: deque[tuple[float, Appearance]] = deque(maxlen=VIEWS)
        self.look_alikes: deque[Appearance] = deque(maxlen=LOOK_ALIKES)

    def add(self, view: Appearance, time: float) -> None:
        if time - (self._views[-1][0] if self._views else 0.0) > VIEW_SPACING - 0.01:
            self._views.append((time, view))

    def compare(self, appearance: Appearance, time: float) -> tuple[float, bool]:
        """The log odds that it is the target, and whether a known look-alike is its twin."""
        own = appearance.similarities(
            [self._first, *(view for at, view in self._views if time - at > VIEW_DELAY - 0.01)]
        )
        other = appearance.similarities(list(self.look_alikes))
        odds = _odds(own, other)
        # Deep features hardly tell one person from another, so plainly different colours outweigh any match in them.
        shortfall = OTHER_COLOURS - own[2]
        likeness = float(min(odds, -1.0) - 10 * shortfall if shortfall > 0 else odds)
        return likeness, _odds(other, STRANGER) > TWIN
