"""OpenCV's trackers and ours, on the same frames in one run."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.evaluation.datasets import Sequence
from ptav_ros.evaluation.metrics import GOOD_ABOVE, Outcome, pooled
from ptav_ros.evaluation.runner import Trial
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.media.results import Result

HELD = 0.9


def _file(folder: Path, pattern: str) -> str:
    for path in folder.glob(pattern):
        return str(path)
    raise InputError(f"{folder} has no {pattern}")


def opencv_trackers(weights: Path) -> dict[str, Callable[[], Any]]:
    if not all(hasattr(cv2, f"Tracker{name}") for name in ("CSRT", "KCF", "Vit", "Nano")):
        raise InputError("the peers need opencv-contrib-python-headless 5.1 or newer, in place of OpenCV's plain build")
    vit, nano = cv2.TrackerVit.Params(), cv2.TrackerNano.Params()
    vit.net = _file(weights, "*vittrack*.onnx")
    nano.backbone, nano.neckhead = _file(weights, "*v2_backbone*.onnx"), _file(weights, "*v2_head*.onnx")
    return {
        "CSRT": cv2.TrackerCSRT.create,
        "KCF": cv2.TrackerKCF.create,
        "VitTrack": lambda: cv2.TrackerVit.create(vit),
        "NanoTrack v2": lambda: cv2.TrackerNano.create(nano),
    }


def _run_peer(tracker: Any, sequence: Sequence) -> Iterator[Result]:
    """A peer's box counts even where it reports a failure."""
    box = sequence.first_box
    for number, frame in enumerate(sequence.frames()):
        image, found, started = frame.bgr(), True, time.perf_counter()
        if number == 0:
            tracker.init(image, tuple(map(round, box)))
        else:
            found, place = tracker.update(image)
            box = Box(*place) if place[2] > 0 else box
        ms = 1000 * (time.perf_counter() - started)
        score = tracker.getTrackingScore() if number and hasattr(tracker, "getTrackingScore") else -1.0
        yield Result(Estimate(State.TRACKING, box, score if score >= 0 else float(found)), ms)


def _thresholded(outcomes: list[Outcome]) -> list[Outcome]:
    """A peer is TRACKING above the highest score that still keeps HELD of its good frames so."""
    least = np.quantile(pooled(outcomes, "confidence")[pooled(outcomes, "overlap") > GOOD_ABOVE], 1 - HELD)
    return [replace(outcome, tracking=outcome.confidence >= least) for outcome in outcomes]


def compare(trials: list[Trial], sequences: list[Sequence], weights: Path) -> dict[str, list[Outcome]]:
    """All on one thread, taking turns on each sequence."""
    cv2.setNumThreads(1)
    peers = opencv_trackers(weights)
    runs: dict[str, list[Outcome]] = {}
    for sequence in tqdm(sequences, unit="sequence", disable=None):
        streams = {f"ptav {trial.name}": trial.results(sequence) for trial in trials}
        streams |= {name: _run_peer(create(), sequence) for name, create in peers.items()}
        for name, results in streams.items():
            runs.setdefault(name, []).append(Outcome.of(list(results), sequence.truth))
    return {name: _thresholded(outcomes) if name in peers else outcomes for name, outcomes in runs.items()}
