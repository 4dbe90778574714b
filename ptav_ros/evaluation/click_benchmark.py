"""How often a click gives the annotated object, how long it takes, and the fit of the score that chooses it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ptav_ros.evaluation.report import Table
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.loop.messages import View
from ptav_ros.networks.interfaces import Segmenter
from ptav_ros.verifiers import picking

#: How far from the box's centre a click may fall, as shares of its width and height. Some miss the object itself.
AIMS = {"at the middle": np.array([0.15, 0.25]), "careless": np.array([0.25, 0.4])}
FOLDS = 5
RIDGE = 0.03


class Trial(NamedTuple):
    """One click."""

    video: str
    aim: str
    features: np.ndarray  # a row for each candidate
    right: np.ndarray  # whether each overlaps the annotated box by more than half
    seconds: float  # of CPU time

    def succeeds(self, weights: np.ndarray) -> bool:
        return bool(self.right.any() and self.right[(self.features @ weights).argmax()])


def run_trials(segmenter: Segmenter, sequences: Iterable[Sequence], count: int, seed: int) -> Iterator[Trial]:
    """`count` clicks with each aim, on each sequence's first frame as the tracker node would send it."""
    rng = np.random.default_rng(seed)
    for sequence in sequences:
        frame = next(sequence.frames())
        image = frame.window(frame.bounds, View.of(frame.bounds, picking.PIXELS).size)
        truth = sequence.first_box.clipped(frame.bounds)
        for aim, scatter in AIMS.items():
            for x, y in (truth.cx, truth.cy) + rng.uniform(-scatter, scatter, (count, 2)) * (truth.w, truth.h):
                started = time.process_time()
                found = list(picking.candidates(segmenter, image, x, y))
                features = picking.features(found, x, y)
                right = np.array([candidate.box.iou(truth) > 0.5 for candidate in found], bool)
                yield Trial(sequence.video, aim, features, right, time.process_time() - started)


def fit(trials: list[Trial]) -> np.ndarray:
    """The weights under which a softmax over each click's candidates most likely gives a right one."""
    winnable = [trial for trial in trials if trial.right.any()]
    features = np.vstack([trial.features for trial in winnable])
    right = np.concatenate([trial.right for trial in winnable])
    owners = np.repeat(np.arange(len(winnable)), [len(trial.right) for trial in winnable])

    def loss(weights: np.ndarray) -> float:
        odds = np.exp(features @ weights)
        chances = np.bincount(owners, odds * right) / np.bincount(owners, odds)
        return float(RIDGE * weights @ weights - np.log(chances).sum())

    return np.asarray(minimize(loss, np.zeros(features.shape[1])).x)


def summarise(trials: list[Trial], refit: bool) -> Table:
    """With `refit`, each click is scored by weights that were fitted on other videos, not by the package's own."""
    videos = sorted({trial.video for trial in trials})
    weights = dict.fromkeys(videos, np.array(list(picking.WEIGHTS.values())))
    if refit:
        for fold in range(FOLDS):
            left_out = videos[fold::FOLDS]
            weights |= dict.fromkeys(left_out, fit([trial for trial in trials if trial.video not in left_out]))
    table = {}
    for aim in AIMS:
        own = [trial for trial in trials if trial.aim == aim]
        table[aim] = {
            "clicks": len(own),
            "whole object": float(np.mean([trial.succeeds(weights[trial.video]) for trial in own])),
            "among the candidates": float(np.mean([trial.right.any() for trial in own])),
            "ms": 1000 * float(np.median([trial.seconds for trial in own])),
        }
    return table
