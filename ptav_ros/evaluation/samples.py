"""The verifier's observations on annotated footage, each labelled by whether its box was on the target."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ptav_ros.box import MISSED_BELOW, Box
from ptav_ros.errors import InputError
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.verifiers.fusion.observation import Observation
from ptav_ros.verifiers.fusion.phases import HOLD

SAME_OBJECT = 0.4  # the overlap from which a box is the target, and not someone in front of it
PART_OF_IT = 0.8  # the share of a smaller box that must be inside the label for it to be a visible part of the target
LEAVING = 1.0  # seconds
SPOILT_AFTER = 1.0  # seconds of holding a stranger, after which the verifier's memory is the stranger's


class Boxes(NamedTuple):
    """What the framing is fitted to."""

    tracked: Box
    tight: Box
    drawn: Box
    labelled: Box  # all NaN where there is no label


COLUMNS = ["video", "is_target", *(f"{box}_{side}" for box in Boxes._fields for side in "xywh"), *Observation._fields]


class Seen(NamedTuple):
    frame: int
    box: Box
    observation: Observation
    chance: float
    tracked: Box
    tight: Box
    drawn: Box


class Sample(NamedTuple):
    video: str
    is_target: bool
    boxes: Boxes
    observation: Observation


def _label(box: Box, truth: np.ndarray, visible: bool) -> bool | None:
    """None where the boxes cannot tell."""
    if not visible:
        return False
    target = Box(*truth.tolist())
    if box.iou(target) < MISSED_BELOW:
        return False
    return True if box.iou(target) >= SAME_OBJECT or box.share_in(target) >= PART_OF_IT else None


def _has_just_left(sequence: Sequence, seen: Seen) -> bool:
    """Labels often end while some of the target is still in view, so a box at its last place may well be on it."""
    recent = sequence.truth[max(0, seen.frame - round(LEAVING * sequence.fps)) : seen.frame + 1]
    boxes = recent[~np.isnan(recent[:, 0])]
    return bool(np.isnan(recent[-1, 0]) and len(boxes) and seen.box.iou(Box(*boxes[-1].tolist()).scaled(2)))


def labelled(sequence: Sequence, run: Iterable[Seen]) -> list[Sample]:
    """Up to where the run took a stranger for good: no observation after that could show the mistake."""
    samples = []
    visible, fps = sequence.visible, sequence.fps
    wrong_since: int | None = None
    for seen in run:
        if _has_just_left(sequence, seen):
            continue
        label = _label(seen.box, sequence.truth[seen.frame], visible[seen.frame])
        if seen.observation.continues and seen.chance >= HOLD:
            wrong_since = (wrong_since or seen.frame) if label is False else None
            if wrong_since and seen.frame - wrong_since > SPOILT_AFTER * fps:
                break
        if label is not None:
            boxes = Boxes(seen.tracked, seen.tight, seen.drawn, Box(*sequence.truth[seen.frame].tolist()))
            samples.append(Sample(sequence.video, label, boxes, seen.observation))
    return samples


def _row(sample: Sample) -> list[str]:
    """The video's name has a word before it, so that a spreadsheet cannot take it for a formula."""
    numbers = [sample.is_target, *itertools.chain(*sample.boxes), *sample.observation]
    return [f"video {sample.video}", *(f"{number:.5g}" for number in numbers)]


def _sample(row: list[str]) -> Sample:
    if len(row) != len(COLUMNS):
        raise ValueError("a row is cut short")
    numbers = map(float, row[1:])
    is_target = bool(next(numbers))
    boxes = Boxes(*(Box(*itertools.islice(numbers, 4)) for _ in Boxes._fields))
    return Sample(row[0].removeprefix("video "), is_target, boxes, Observation(bool(next(numbers)), *numbers))


def write_samples(path: Path, samples: Iterable[Sample]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *map(_row, samples)])


def read_samples(path: Path) -> list[Sample]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            heading, *rows = csv.reader(file)
        if heading != COLUMNS:
            raise ValueError("its columns are not those of this version")
        return [_sample(row) for row in rows]
    except ValueError as error:
        raise InputError(f"{path} does not hold observations from `ptav calibrate` ({error}): delete it") from None
