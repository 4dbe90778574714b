"""The default tracker's model of its target: a spatial filter on fHOG and colour, and a colour histogram."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.compiled import compiled
from ptav_ros.frame import Frame, Window
from ptav_ros.trackers.colour import ColourModel
from ptav_ros.trackers.correlation import gaussian, peak
from ptav_ros.trackers.fhog import CELL, CHANNELS, fhog_stack
from ptav_ros.trackers.spatial import correlate, train

TAPS = 8  # cells along each side of the filter
CONTEXT = 5  # cells each way that are trained against
LEAST_REACH, MOST_REACH = 6, 14  # cells each way that are searched
LABEL_SIGMA = 0.9  # in cells
INERTIA = 4.0  # how strongly learning holds the filter to what it was
COLOUR_RATE = 0.2
COLOUR_WEIGHT = 0.45  # of the colour likelihood beside the filter's score, in choosing a place
PRIOR_WEIGHT = 0.55  # the share of its score that a place far from the prediction loses
USUAL_CONTRAST = 0.3  # by which a target's colour likelihood exceeds its surroundings'
CONTRAST_WEIGHT = 0.3  # More contrast than usual adds to a match's score, and less takes from it.

# The filter's rim, which is mostly background, is held towards zero more strongly than its middle.
_RIM = np.linspace(-1, 1, TAPS) ** 4
_RIDGE = np.repeat(3 + 3 * np.add.outer(_RIM, _RIM)[..., None], CHANNELS, 2).astype(np.float32)
_gaussian = lru_cache(maxsize=256)(gaussian)


def _window(frame: Frame, box: Box, reach: int) -> Window:
    """The filter's cells stretched over the box, and about `reach` more each way, as far across as down."""
    margin = 0.1 * box.size + 4
    cell_w, cell_h = (box.w + margin) / TAPS, (box.h + margin) / TAPS
    stretch = min(max(math.sqrt(cell_h / cell_w), 0.6), 1 / 0.6)
    columns, rows = TAPS + 2 * round(reach * stretch), TAPS + 2 * round(reach / stretch)
    region = box.resized(columns * cell_w, rows * cell_h)
    return Window(region, frame.sample(region, (columns * CELL, rows * CELL)))


@compiled
def _assemble(features: np.ndarray, colours: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """Put colour in the place of three of fHOG's energy channels, and centre every channel."""
    cells = features.reshape(-1, CHANNELS)
    cell_colours = colours.reshape(-1, 3)
    cell_likelihoods = likelihood.reshape(-1)
    mean = np.zeros(CHANNELS, np.float32)
    for i in range(len(cells)):
        cell = cells[i]
        cell[28] = np.float32(2) * (cell_colours[i, 2] - cell_colours[i, 1])  # red against green
        cell[29] = np.float32(2) * (cell_colours[i, 0] - cell_colours[i, 1])  # blue against green
        cell[30] = cell_likelihoods[i]
        for k in range(CHANNELS):
            mean[k] += cell[k]
    mean /= np.float32(len(cells))
    for i in range(len(cells)):
        cell = cells[i]
        for k in range(CHANNELS):
            cell[k] -= mean[k]
    return features


def _features(window: Window, colours: ColourModel) -> tuple[np.ndarray, np.ndarray]:
    """The filter's features, and the colour likelihood alone, by cell."""
    (features,), (means,) = fhog_stack(window.pixels[None])
    likelihood = cv2.resize(colours.likelihood(window.pixels), features.shape[1::-1], interpolation=cv2.INTER_AREA)
    return _assemble(features, means, likelihood), likelihood


class Match(NamedTuple):
    box: Box
    score: float  # about 0.5 on the target, and under 0.2 on the background


class Appearance(NamedTuple):
    weights: np.ndarray
    colours: ColourModel

    @classmethod
    def of(cls, frame: Frame, box: Box) -> Appearance:
        blank = cls(np.zeros((TAPS, TAPS, CHANNELS), np.float32), ColourModel.empty(bits=4))
        return blank._trained(frame, box, colour_rate=1.0, inertia=0.0, steps=8)

    def learn(self, frame: Frame, box: Box) -> Appearance:
        return self._trained(frame, box, COLOUR_RATE, INERTIA, steps=2)

    def search(self, frame: Frame, expected: Box, spread: float) -> Match:
        """The best place under a Gaussian prior on `expected`, whose deviation is `spread` of the target's sizes."""
        sigma = round(2 * TAPS * spread) / 2  # in cells, in steps that let the priors be cached
        window = _window(frame, expected, min(max(round(2 * sigma), LEAST_REACH), MOST_REACH))
        features, likelihood = _features(window, self.colours)
        scores = correlate(features, self.weights)
        rows, columns = scores.shape
        colour = cv2.blur(likelihood, (TAPS - 2, TAPS - 2))[TAPS // 2 :, TAPS // 2 :][:rows, :columns]
        prior = 1 - PRIOR_WEIGHT + PRIOR_WEIGHT * _gaussian(rows, columns, sigma)
        x, y, _ = peak((scores + COLOUR_WEIGHT * colour) * prior)
        best = round(y) + rows // 2, round(x) + columns // 2
        contrast = float(colour[best]) - cv2.mean(colour)[0]
        box = window.outward(window.inward(expected).shifted(x * CELL, y * CELL))
        return Match(box, float(scores[best]) + CONTRAST_WEIGHT * (contrast - USUAL_CONTRAST))

    def _trained(self, frame: Frame, box: Box, colour_rate: float, inertia: float, steps: int) -> Appearance:
        window = _window(frame, box, CONTEXT)
        target = window.inward(box)
        colours = self.colours.learn(window.pixels, target.scaled(0.8), target, colour_rate)
        features, _ = _features(window, colours)
        label = _gaussian(features.shape[0] - TAPS + 1, features.shape[1] - TAPS + 1, LABEL_SIGMA)
        return Appearance(train(self.weights, features, label, _RIDGE, inertia, steps), colours)
