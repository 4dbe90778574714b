"""Fitting the verifier's score to labelled observations, and checking the fit on videos that it has not seen."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ptav_ros.errors import InputError
from ptav_ros.evaluation.samples import Boxes, Sample
from ptav_ros.verifiers.fusion.framing import MOST_PADDING, Framing
from ptav_ros.verifiers.fusion.phases import KEEP, REGAIN
from ptav_ros.verifiers.fusion.score import KINDS, TERMS, Score, terms_of, weights_of

RIDGE = 5.0  # how firmly a weight is held to its prior. Strangers that fool a tracker are too few to fit it freely.
# The shares of labels that are wrong. A target who returns may be labelled as someone new, and a stranger who
# stands in front of the target overlaps its box.
MISSED_TARGETS, PASSED_STRANGERS = 0.01, 0.02
FOLDS = 10
PLACE = ("surprise", "spread", "unverified", "at_edge", "on_neighbour")
SAME_KIND = 4.0  # the presence from which a wrong mask is of a stranger, not of the background
FEW_STRANGERS = 0.1  # how many `sam2` is expected to meet, against the footage
BAD_LUCK = 0.3  # the share of strangers that are taken to stand where the target is expected
#: Each of these can only speak for the target, or only against it. That keeps a fit sensible on other footage.
FOR = (
    *("presence", "quality", "agreement", "weakest_match", "track_presence"),
    *("likeness", "deep_closeness", "colour_closeness", "deep_margin", "colour_margin", "track_likeness"),
    "lesser_margin",
)
AGAINST = (
    *("shrinking", "growth", "swelling", "waning", "deformation"),
    *("other_colours", "likeness_drop", "alone", "unverified", "surprise", "spread", "on_neighbour"),
)
#: What the `sam2` verifier goes without. With no looks to outweigh it, a surprising place would bar a return for good.
LOOKS = (
    *("likeness", "deep_closeness", "colour_closeness", "deep_margin", "colour_margin", "track_likeness"),
    "lesser_margin",
    *("other_colours", "alone", "likeness_drop", "on_neighbour"),
    "surprise",
)
#: Where a fit starts from nothing: round numbers, by what each term ought to mean.
COMMON_SENSE = Score(
    continuing=weights_of(
        {"bias": -1.5, "presence": 0.35, "quality": 1.5, "agreement": 3, "unverified": -1, "surprise": -0.5}
        | {"shrinking": -2, "swelling": -1, "waning": -0.5, "on_neighbour": -2}
        | {"likeness": 1, "track_likeness": 1, "likeness_drop": -1, "deep_margin": 1, "lesser_margin": 1}
    ),
    returning=weights_of(
        {"bias": -2.5, "presence": 0.35, "quality": 1.5, "track_seconds": 0.5, "surprise": -1, "spread": -0.5}
        | {"shrinking": -1, "growth": -0.5, "on_neighbour": -3, "alone": -1}
        | {"track_likeness": 2, "deep_margin": 1, "lesser_margin": 2, "other_colours": -3}
    ),
    framing=Framing(margin=0.0, drawn_size=0.5, drawn_place=0.5, centre_gain=0.7, growth_gain=0.7, shrink_gain=0.7),
)
FRAMING_RIDGE = 0.03  # the overlap that a change of 1 in a number of the framing must gain, on one video
LEAST_GAIN = 0.65  # A fit sees one correction at a time, and not the lag that a lower gain would build up.
FRAMING_BOUNDS = {
    "margin": (-0.3, 0.3),
    "padding": (0.0, float(MOST_PADDING)),
    **dict.fromkeys(("drawn_size", "drawn_place"), (0.0, 1.0)),
    **dict.fromkeys(("centre_gain", "growth_gain", "shrink_gain"), (LEAST_GAIN, 1.0)),
}
FRAMING_SAMPLES = 60  # of each video, at most


class Table(NamedTuple):
    terms: np.ndarray
    labels: np.ndarray
    videos: np.ndarray
    shares: np.ndarray  # of each row, with a mean of 1

    @classmethod
    def of(cls, samples: list[Sample]) -> Table:
        """A long video's samples are much alike, so a video counts by the root of their number."""
        counts = Counter(sample.video for sample in samples)
        shares = np.array([counts[sample.video] ** -0.5 for sample in samples])
        return cls(
            np.array([terms_of(sample.observation) for sample in samples]).reshape(-1, len(TERMS)),
            np.array([sample.is_target for sample in samples], bool),
            np.array([sample.video for sample in samples]),
            shares * len(shares) / max(shares.sum(), 1e-9),
        )

    def rows(self, chosen: np.ndarray) -> Table:
        return Table(*(column[chosen] for column in self))


def with_unlucky_strangers(table: Table) -> Table:
    """Adds copies of the strangers, moved to where targets came back.

    Footage seldom has a stranger just where the target was expected, so a plain fit would take anyone who stood there.
    """
    strangers, targets = table.rows(~table.labels), table.terms[table.labels]
    if not len(targets):
        return table
    place = [TERMS.index(term) for term in PLACE]
    terms = strangers.terms.copy()
    terms[:, place] = np.random.default_rng(0).choice(targets, len(terms))[:, place]
    copies = strangers._replace(terms=terms, shares=BAD_LUCK * strangers.shares)
    return Table(*map(np.concatenate, zip(table, copies, strict=True)))


def with_few_strangers(table: Table) -> Table:
    """For `sam2`, which cannot tell people apart, and so suits only scenes with few others of the target's kind."""
    of_its_kind = ~table.labels & (table.terms[:, TERMS.index("presence")] > SAME_KIND)
    return table._replace(shares=np.where(of_its_kind, FEW_STRANGERS, 1.0) * table.shares)


def _bounds(term: str, unobserved: tuple[str, ...]) -> tuple[float | None, float | None]:
    if term in unobserved:
        return 0.0, 0.0
    return (0.0 if term in FOR else None), (0.0 if term in AGAINST else None)


def fit_weights(table: Table, prior: np.ndarray, unobserved: tuple[str, ...] = ()) -> np.ndarray:
    """Logistic regression, held towards `prior`, so that little footage changes the weights little."""
    signs = np.where(table.labels, 1.0, -1.0)
    floors = np.where(table.labels, PASSED_STRANGERS, MISSED_TARGETS)
    clean = 1 - MISSED_TARGETS - PASSED_STRANGERS
    stiffness = np.array([0.1 * RIDGE if term == "bias" else RIDGE for term in TERMS])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        right = expit(signs * (table.terms @ weights))
        likelihood = floors + clean * right
        slopes = table.shares * signs * clean * right * (1 - right) / likelihood
        pull = stiffness * (weights - prior)
        return pull @ (weights - prior) / 2 - table.shares @ np.log(likelihood), pull - slopes @ table.terms

    return minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=[_bounds(term, unobserved) for term in TERMS]).x


def _tables(samples: list[Sample], knows_looks: bool = True) -> list[Table]:
    """In the order of KINDS."""
    continuing = Table.of([sample for sample in samples if sample.observation.continues])
    returning = Table.of([sample for sample in samples if not sample.observation.continues])
    return [continuing, with_unlucky_strangers(returning) if knows_looks else with_few_strangers(returning)]


def _framed(samples: list[Sample]) -> dict[str, list[Boxes]]:
    """By video, evenly spaced samples in which a held mask was of the target."""
    by_video: dict[str, list[Boxes]] = {}
    for sample in samples:
        if sample.is_target and sample.observation.continues:
            by_video.setdefault(sample.video, []).append(sample.boxes)
    return {video: boxes[:: 1 + len(boxes) // FRAMING_SAMPLES] for video, boxes in by_video.items()}


def _overlap(framing: Framing, videos: Collection[list[Boxes]], blended: bool) -> float:
    """Summed over the videos."""

    def overlap(boxes: Boxes) -> float:
        seen = framing.around(boxes.tight, boxes.drawn)
        return boxes.labelled.iou(framing.blend(boxes.tracked, seen) if blended else seen)

    return sum(statistics.fmean(map(overlap, video)) for video in videos)


def fit_framing(videos: Collection[list[Boxes]], prior: Framing) -> Framing:
    """First the mask's box, then its blend with the tracker's. Fitted at once, one would make up for the other."""

    def fitted(framing: Framing, names: tuple[str, ...], blended: bool) -> Framing:
        start = np.array([getattr(framing, name) for name in names])
        units = np.array([max(FRAMING_BOUNDS[name][1], 1.0) for name in names])

        def changed(values: np.ndarray) -> Framing:
            return framing._replace(**dict(zip(names, values.tolist(), strict=True)))

        def loss(values: np.ndarray) -> float:
            return FRAMING_RIDGE * float(np.square((values - start) / units).sum()) - _overlap(
                changed(values), videos, blended
            )

        bounds = [FRAMING_BOUNDS[name] for name in names]
        return changed(minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-3, "maxiter": 25}).x)

    around = fitted(prior, ("margin", "padding", "drawn_size", "drawn_place"), blended=False)
    return fitted(around, ("centre_gain", "growth_gain", "shrink_gain"), blended=True)


def fit(samples: list[Sample], priors: dict[str, Score]) -> dict[str, Score]:
    """The scores of the `fusion` and `sam2` verifiers."""
    if not samples:
        raise InputError("the footage gave the verifier nothing to observe: it needs sequences of a few seconds")
    framing = fit_framing(_framed(samples).values(), priors["fusion"].framing)
    scores = {}
    for name, prior in priors.items():
        unobserved = LOOKS if name == "sam2" else ()
        tables = _tables(samples, knows_looks=not unobserved)
        continuing, returning = (fit_weights(table, w, unobserved) for table, w in zip(tables, prior[:2], strict=True))
        scores[name] = Score(continuing, returning, framing)
    return scores


def held_out_overlaps(samples: list[Sample], present: Framing, prior: Framing) -> tuple[float, float]:
    """The mean overlap with the labels: of the present framing, and of one fitted to the other half of the videos."""
    videos = [boxes for _, boxes in sorted(_framed(samples).items())]
    halves = videos[::2], videos[1::2]
    refitted = sum(_overlap(fit_framing(one, prior), other, blended=True) for one, other in (halves, halves[::-1]))
    return _overlap(present, videos, blended=True) / max(len(videos), 1), refitted / max(len(videos), 1)


def held_out_chances(table: Table, prior: np.ndarray) -> np.ndarray:
    """Each row's chance by weights that were fitted without its video."""
    folds = np.unique(table.videos, return_inverse=True)[1] % FOLDS
    chances = np.zeros(len(folds))
    for fold in np.unique(folds):
        weights = fit_weights(table.rows(folds != fold), prior)
        chances[folds == fold] = expit(table.terms[folds == fold] @ weights)
    return chances


def figures(table: Table, chances: np.ndarray, level: float) -> dict[str, float]:
    def mean(values: np.ndarray, rows: np.ndarray) -> float:
        return float(np.average(values[rows], weights=table.shares[rows])) if rows.any() else np.nan

    right = np.where(table.labels, chances, 1 - chances).clip(1e-4)
    return {
        "targets": int(table.labels.sum()),
        "others": int((~table.labels).sum()),
        "log_loss": mean(-np.log(right), np.ones(len(right), bool)),
        "targets_passed": mean(chances >= level, table.labels),
        "others_passed": mean(chances >= level, ~table.labels),
    }


def validate(samples: list[Sample], present: Score, prior: Score) -> dict[str, dict[str, float]]:
    """The present weights beside refitted ones on held-out videos, at the levels at which the phases act."""
    rows = {}
    for kind, table, before, start, level in zip(
        KINDS, _tables(samples), present[:2], prior[:2], (KEEP, REGAIN), strict=True
    ):
        rows[f"{kind}, before"] = figures(table, expit(table.terms @ before), level)
        rows[f"{kind}, refitted"] = figures(table, held_out_chances(table, start), level)
    return rows
