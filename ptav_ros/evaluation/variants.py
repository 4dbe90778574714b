"""More sequences from the same footage. One run of a set is chaotic, so decisions rest on many of these.

Each transformation is a function from a sequence to a new one, or to None where the sequence is too short for it.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from ptav_ros.box import MIN_SIDE, Box
from ptav_ros.errors import InputError
from ptav_ros.evaluation.sequence import Mark, Sequence

JITTER = 1.0  # pixels, at most, for each edge of the first box
SHORTEST = 1.0  # seconds for which the target must still be seen after a new start
# Looking away, in seconds.
LONG_ENOUGH = 9.0
TRACKED = 4.0
BLACK = 3.0
SCORED = 5.0


def _named(sequence: Sequence, name: str, **changes: Any) -> Sequence:
    return replace(sequence, variant=(*sequence.variant, name), **changes)


def _workable(box: Box) -> Box:
    return box.resized(max(box.w, MIN_SIDE), max(box.h, MIN_SIDE))


def jittered(sequence: Sequence, seed: int) -> Sequence:
    """Each edge of the first box is moved by up to a pixel. The labels stay as they are."""
    rng = np.random.default_rng([seed, zlib.crc32(sequence.name.encode())])
    box = sequence.first_box
    edges = np.array([box.x, box.y, box.right, box.bottom]) + rng.uniform(-JITTER, JITTER, 4)
    return _named(sequence, f"jitter{seed}", start=_workable(Box.between(*edges.tolist())))


def _without_colour(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def grey(sequence: Sequence) -> Sequence:
    return _named(sequence, "grey", edits=(*sequence.edits, _without_colour))


def _flipped(image: np.ndarray) -> np.ndarray:
    return cv2.flip(image, 1)


def mirrored(sequence: Sequence) -> Sequence:
    width = sequence.bounds.w
    box = sequence.first_box
    truth = sequence.truth.copy()
    truth[:, 0] = width - truth[:, 0] - truth[:, 2]
    start = box._replace(x=width - box.right)
    return _named(sequence, "mirrored", truth=truth, start=start, edits=(*sequence.edits, _flipped))


def _resized(size: tuple[int, int], image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def half_size(sequence: Sequence) -> Sequence:
    bounds = sequence.bounds
    width, height = round(bounds.w / 2), round(bounds.h / 2)
    return _named(
        sequence,
        "half-size",
        truth=sequence.truth * np.tile([width / bounds.w, height / bounds.h], 2),
        start=_workable(sequence.first_box.mapped(bounds, Box(0, 0, width, height))),
        edits=(*sequence.edits, partial(_resized, (width, height))),
    )


def every_third(sequence: Sequence) -> Sequence:
    """The same scene from a camera with a third of the frame rate."""
    return _named(sequence.cut(slice(None, None, 3)), "every-third")


def _from_clear_view(sequence: Sequence, earliest: int, name: str) -> Sequence | None:
    """From the first frame on which an operator could give the target: unobscured, and no sliver of its later self."""
    second = round(sequence.fps)
    sizes = sequence.visible_truth[:, 2:]
    for number in np.flatnonzero(sequence.visible & ~sequence.marked(Mark.OBSCURED)).tolist():
        if number >= earliest and sequence.visible[number:].sum() >= SHORTEST * sequence.fps:
            usual = np.nanmedian(sizes[number : number + 2 * second + 1], axis=0)
            if (sizes[number] >= np.maximum(0.7 * usual, MIN_SIDE)).all():
                return _named(sequence.cut(slice(number, None)), name)
    return None


def backwards(sequence: Sequence) -> Sequence | None:
    return _from_clear_view(sequence.cut(slice(None, None, -1)), 0, "reversed")


def later(sequence: Sequence, share: float = 1 / 3) -> Sequence | None:
    """Starts once `share` of the frames have passed."""
    return _from_clear_view(sequence, round(share * len(sequence)), f"later{round(100 * share)}")


def looking_away(sequence: Sequence) -> Sequence | None:
    """Tracked for 4 s, then black for 3 s while the scene goes on. Only the next 5 s are scored."""
    if sequence.seconds < LONG_ENOUGH:
        return None
    away, back, end = (round(seconds * sequence.fps) for seconds in np.cumsum([TRACKED, BLACK, SCORED]).tolist())
    trial = sequence.cut(slice(end))
    marks = trial.marks.copy()
    marks[away:back] |= int(Mark.BLACK)
    marks[:back] |= int(Mark.UNSCORED)
    return _named(trial, "looking-away", marks=marks)


VARIANTS: dict[str, Callable[[Sequence], Sequence | None]] = {
    "plain": lambda sequence: sequence,
    "looking-away": looking_away,
    "grey": grey,
    "mirrored": mirrored,
    "reversed": backwards,
    "half-size": half_size,
    "every-third": every_third,
    "later": later,
}


def transformed(sequences: Iterable[Sequence], variant: str) -> list[Sequence]:
    """Apply a name from VARIANTS, or several joined by +, leaving out the sequences that are too short."""
    names = variant.split("+")
    if unknown := [name for name in names if name not in VARIANTS]:
        raise InputError(f"there is no variant {unknown[0]!r}. The variants are: {', '.join(VARIANTS)}")
    for name in sorted(names, key=lambda name: name == "looking-away"):  # Its times count from the final start.
        sequences = [made for made in map(VARIANTS[name], sequences) if made is not None]
    return list(sequences)


def repeated(sequences: list[Sequence], repeats: int) -> list[list[Sequence]]:
    """The set once for each seed from 1 to `repeats`, jittered; with no repeats, once as it is."""
    return [[jittered(sequence, seed) for sequence in sequences] for seed in range(1, repeats + 1)] or [sequences]
