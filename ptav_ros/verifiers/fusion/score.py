"""The chance that a candidate is the target: a logistic model in a data file, which `ptav calibrate` fits."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ptav_ros.errors import InputError
from ptav_ros.verifiers.fusion.framing import MOST_PADDING, Framing
from ptav_ros.verifiers.fusion.observation import Observation

VERSION = 1
SHIPPED = Path(__file__).with_name("score.json")
MAX_BYTES = 2**20
#: The weights' names. The bias takes the place of `continues`, which chooses between the two sets of weights.
TERMS = ("bias", *Observation._fields[1:])
KINDS = ("continuing", "returning")


def terms_of(observation: Observation) -> np.ndarray:
    return np.array([1.0, *observation[1:]])


def odds(chance: float) -> float:
    return chance / max(1 - chance, 1e-9)


class Score(NamedTuple):
    continuing: np.ndarray
    returning: np.ndarray
    framing: Framing

    def chance(self, observation: Observation) -> float:
        weights = self.continuing if observation.continues else self.returning
        return float(expit(weights @ terms_of(observation)))


def weights_of(named: dict[str, float]) -> np.ndarray:
    if unknown := sorted(set(named) - set(TERMS)):
        raise InputError(f"{unknown[0]!r} is not one of the terms, which are {', '.join(TERMS)}")
    weights = np.array([named.get(term, 0.0) for term in TERMS], float)
    if not np.isfinite(weights).all():
        raise InputError("a weight is not a finite number")
    return weights


def _framing(named: dict[str, float]) -> Framing:
    framing = Framing(**named)
    if not (all(-1 <= value <= 1 for value in framing[:-1]) and 0 <= framing.padding <= MOST_PADDING):
        raise InputError(f"each number of the framing must be from -1 to 1, but its padding from 0 to {MOST_PADDING}")
    return framing


def read_score(verifier: str, file: str = "") -> Score:
    """From `file`, or the shipped one. A term that it does not name has no weight."""
    path = Path(file).expanduser() if file else SHIPPED
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError("it is larger than 1 MiB")
        content = json.loads(path.read_bytes())
        if not isinstance(content["version"], int):
            raise InputError("its version must be a whole number, and numbers take no quotes")
        if content["version"] > VERSION:
            raise InputError(f"its format is version {content['version']}, which needs a newer ptav_ros")
        continuing, returning = (weights_of(content[verifier][kind]) for kind in KINDS)
        return Score(continuing, returning, _framing(content["framing"]))
    except KeyError as error:
        raise InputError(f"{path} is not a file from `ptav calibrate`: it has no entry {error}") from None
    except (AttributeError, OSError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"cannot use {path} as the verifier's score: {error}") from None


def score_text(scores: dict[str, Score], provenance: dict[str, object]) -> str:
    """The file for each verifier's score, which all have the same framing. `provenance` says how it was fitted."""
    content: dict[str, object] = {"version": VERSION, **provenance}
    for verifier, score in scores.items():
        content[verifier] = {
            kind: {term: round(float(weight), 3) for term, weight in zip(TERMS, weights, strict=True) if weight}
            for kind, weights in zip(KINDS, score[:2], strict=True)
        }
        content["framing"] = {name: round(value, 3) for name, value in score.framing._asdict().items()}
    return json.dumps(content, indent=1) + "\n"
