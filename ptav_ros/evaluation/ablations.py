"""The papers' ablations, and those of the default configuration."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ptav_ros.evaluation.metrics import summarise
from ptav_ros.evaluation.report import Table
from ptav_ros.evaluation.runner import Trial, evaluate
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.offline import Delay
from ptav_ros.settings import make_config

BASES = ("staple", "kcf", "dsst", "fdsst", "struck", "ct")


class Variant(NamedTuple):
    settings: dict[str, Any]
    delay: float = 0.1
    revised: bool = False


def _ptav(tracker: str = "staple", delay: float = 0.1, **siamese: Any) -> Variant:
    return Variant(
        {"tracker": tracker, "verifier": "siamese", **{f"siamese.{k}": v for k, v in siamese.items()}}, delay
    )


def _paced(pacing: str, tracker: str = "kcf", **selector: Any) -> Variant:
    settings = {"tracker": tracker, "verifier": "none", "pacing": pacing}
    return Variant(settings | {f"selector.{name}": value for name, value in selector.items()}, revised=True)


GROUPS: dict[str, dict[str, Variant]] = {
    "default": {
        "agile + fusion": Variant({}),
        "agile + fusion, every frame": Variant({}, delay=0.0),
        "agile + sam2": Variant({"verifier": "sam2"}),
        "agile + siamese": _ptav("agile"),
        "agile alone": Variant({"verifier": "none"}),
    },
    "trackers": {name: Variant({"tracker": name, "verifier": "none"}) for name in BASES},
    "verified": {f"{name} + siamese": _ptav(name) for name in BASES},
    "verifier": {
        "DINOv2, pool, N_int 10": _ptav(),
        "revised trajectory": _ptav()._replace(revised=True),
        "fixed template": _ptav(max_clusters=0),
        "N_int 5": _ptav(interval=5),
        "N_int 15": _ptav(interval=15),
        "one process": _ptav(delay=0.0),
        "VGG16": _ptav(backbone="vgg16"),
    },
    "pacing": {
        "MTS, n 10, τ 25": _paced("mts"),
        **{f"MTS, n {n}, τ {t}": _paced("mts", trackers=n, interval=t) for n, t in ((5, 25), (10, 10), (5, 10))},
        "MTS, live": _paced("mts")._replace(revised=False),
    },
    "features": {
        "MTM, all four": _paced("mtm"),
        **{
            f"MTM, {names}": _paced("mtm", features=names)
            for names in ("hog", "hog,hog+intensity", "hog,hog+lab", "hog,hog+binary")
        },
    },
}


def run_ablations(groups: list[str], sequences: list[Sequence], folder: Path, jobs: int) -> Iterator[tuple[str, Table]]:
    """A table a group. A trial that two groups share, or that an interrupted run finished, is not run again."""
    for group in groups:
        table = {}
        for label, variant in GROUPS[group].items():
            trial = Trial(make_config(variant.settings), Delay(variant.delay), variant.revised)
            outcomes = evaluate(trial, sequences, folder / f"{trial.name}-{trial.digest}", jobs)
            table[label] = summarise(outcomes.values())
        yield group, table
