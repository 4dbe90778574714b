"""OpenCV's trackers and ours, on the same frames in one run."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from ptav_ros.box import GOOD_ABOVE, Box
from ptav_ros.errors import InputError
from ptav_ros.evaluation.metrics import Outcome, pooled
from ptav_ros.evaluation.runner import Run, Trial, metered
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Estimate, Row, State

HELD = 0.9
PEERS = {"CSRT": "TrackerCSRT", "KCF": "TrackerKCF", "VitTrack": "TrackerVit", "NanoTrack v2": "TrackerNano"}


def _file(folder: Path, pattern: str) -> str:
    for path in folder.glob(pattern):
        return str(path)
    raise InputError(f"{folder} has no {pattern}")


def _factory(name: str, weights: Path) -> Callable[[], Any]:
    kind = getattr(cv2, PEERS[name], None)
    if kind is None:
        raise InputError(f"{name} needs opencv-contrib-python-headless 5.1 or newer, in place of OpenCV's plain build")
    parameters = kind.Params()
    if name == "VitTrack":
        parameters.net = _file(weights, "*vittrack*.onnx")
    elif name == "NanoTrack v2":
        parameters.backbone = _file(weights, "*v2_backbone*.onnx")
        parameters.neckhead = _file(weights, "*v2_head*.onnx")
    return partial(kind.create, parameters)


def opencv_trackers(weights: Path, wanted: list[str] | None = None) -> dict[str, Callable[[], Any]]:
    """A function that makes each peer: all of them, or those whose names start with one of `wanted`."""
    chosen = []
    for word in wanted or PEERS:
        if not (matches := [name for name in PEERS if name.lower().startswith(word.lower())]):
            raise InputError(f"there is no peer {word}. The peers are: {', '.join(PEERS)}")
        chosen += matches
    return {name: _factory(name, weights) for name in chosen}


def _peer_rows(tracker: Any, box: Box, frames: Iterator[Frame]) -> Iterator[Row]:
    """A peer's box counts even where it reports a failure."""
    for number, frame in enumerate(frames):
        image = frame.pixels
        found = True
        started = time.thread_time()
        if number == 0:
            tracker.init(image, tuple(map(round, box)))
        else:
            found, place = tracker.update(image)
            box = Box(*place) if place[2] > 0 else box
        ms = 1000 * (time.thread_time() - started)
        score = tracker.getTrackingScore() if number and hasattr(tracker, "getTrackingScore") else -1.0
        yield Row(frame, Estimate(State.TRACKING, box, score if score >= 0 else float(found)), ms)


def _thresholded(outcomes: list[Outcome]) -> list[Outcome]:
    """A peer is TRACKING above the highest score that still keeps HELD of its good frames so."""
    good = pooled(outcomes, "visible") & (pooled(outcomes, "overlap") > GOOD_ABOVE)
    least = np.quantile(pooled(outcomes, "confidence")[good], 1 - HELD) if good.any() else np.inf
    return [replace(outcome, tracking=outcome.confidence >= least) for outcome in outcomes]


def compare(
    trials: list[Trial], sequences: list[Sequence], peers: dict[str, Callable[[], Any]]
) -> dict[str, list[Outcome]]:
    """All on one thread, taking turns on each sequence."""
    cv2.setNumThreads(1)
    outcomes: dict[str, list[Outcome]] = {}
    for sequence in tqdm(sequences, unit="sequence", disable=None):
        runs: dict[str, Run] = {f"ptav {trial.name}": trial.run(sequence) for trial in trials}
        for name, create in peers.items():
            runs[name] = metered(partial(_peer_rows, create(), sequence.first_box), sequence)
        for name, run in runs.items():
            outcomes.setdefault(name, []).append(Outcome.of(run.results, sequence, run.cpu))
    return {name: _thresholded(group) if name in peers else group for name, group in outcomes.items()}
