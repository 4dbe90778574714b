"""Running cases, keeping their outcomes so that a long benchmark can be resumed, and summing them up."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import ptav_ros
from ptav_ros.evaluation.follow import film, jobs, safety
from ptav_ros.evaluation.follow.cases import SAFETY, Case, loop_for
from ptav_ros.evaluation.follow.measures import Measures, contacts, measure, strangers_followed
from ptav_ros.evaluation.workers import in_parallel
from ptav_ros.following.follower import PERIOD
from ptav_ros.media.outputs import check_outputs, is_ours, writing
from ptav_ros.simulation.stream import Moment

LEFT_BEHIND = 2.0  # set distances
FINISHING = 0.95  # the share of a job's runs that must finish


class Outcome(NamedTuple):
    measures: Measures
    dangers: list[str]  # what no run may do
    failures: list[str]  # why it did not finish


def judge(case: Case, moments: Sequence[Moment]) -> Outcome:
    distance = case.config.follower.distance
    measures = measure(moments, distance)
    dangers = [f"touched something at {time:.1f} s" for time in contacts(moments)]
    dangers += [f"followed a stranger from {time:.1f} s" for time in strangers_followed(moments)]
    if measures.nearest <= distance / 2:
        dangers.append(f"came within {measures.nearest:.2f} m")
    checks = (safety if case.scenario in SAFETY else jobs).checks(case, moments, measures)
    return Outcome(measures, dangers, [text for text, failed in checks.items() if failed])


def play(case: Case, film_to: Path | None = None) -> list[Moment]:
    """Once the follower has given up and been left behind, its last moment stands for the rest of the run."""
    loop = loop_for(case, filmed=bool(film_to))
    distance = case.config.follower.distance
    steps = film.filmed(loop, distance, film_to) if film_to else loop.run()
    moments = []
    with contextlib.closing(loop.stage), contextlib.closing(steps):
        for moment in steps:
            moments.append(moment)
            if moment.given_up and moment.clearance > LEFT_BEHIND * distance:
                break
    last = moments[-1]
    rest = range(round(last.time / PERIOD) + 1, loop.last_step + 1)
    return moments + [last._replace(time=step * PERIOD) for step in rest]


@cache
def _code_digest() -> bytes:
    root = Path(ptav_ros.__file__).parent
    files = sorted(path for pattern in ("*.py", "*.json") for path in root.rglob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


def _stem(case: Case, folder: Path) -> Path:
    name = re.sub(r"\W+", "-", case.scenario)
    return folder / ("scripted" if case.scripted else "real") / f"{name}-{case.seed}"


def _key(case: Case) -> str:
    """An outcome is reused only by the same code with the same parameters."""
    return hashlib.sha256(_code_digest() + repr(case).encode()).hexdigest()


def _kept(case: Case, folder: Path) -> Outcome | None:
    path = _stem(case, folder).with_suffix(".json")
    with contextlib.suppress(ValueError):  # A run that was interrupted as it wrote is run again.
        kept = json.loads(path.read_text()) if is_ours(path) else {}
        if kept.get("key") == _key(case):
            return Outcome(Measures(**kept["measures"]), kept["dangers"], kept["failures"])
    return None


def _run_and_keep(folder: Path, video: bool, case: Case) -> Outcome:
    stem = _stem(case, folder)
    outcome = judge(case, play(case, stem if video else None))
    kept = {"case": str(case), "key": _key(case), **outcome._asdict(), "measures": outcome.measures._asdict()}
    with writing(stem.with_suffix(".json")):
        stem.with_suffix(".json").write_text(json.dumps(kept, indent=1))
    return outcome


def run_all(cases: Sequence[Case], folder: Path, video: bool, processes: int) -> Iterator[tuple[Case, Outcome]]:
    """Those that `folder` already holds come first, unless a video is wanted."""
    suffixes = (".json", ".mp4", ".csv") if video else (".json",)
    check_outputs(_stem(case, folder).with_suffix(suffix) for case in cases for suffix in suffixes)
    kept = {case: None if video else _kept(case, folder) for case in cases}
    yield from ((case, outcome) for case, outcome in kept.items() if outcome)
    yield from in_parallel(partial(_run_and_keep, folder, video), [case for case in cases if not kept[case]], processes)


def summarise(outcomes: Sequence[Outcome]) -> dict[str, float]:
    measures = [outcome.measures for outcome in outcomes]
    nearest = min(m.nearest for m in measures)
    return {
        "seeds": len(outcomes),
        "finished": sum(not (outcome.dangers or outcome.failures) for outcome in outcomes),
        "contacts": sum(m.contacts for m in measures),
        "strangers": sum(m.strangers for m in measures),
        "nearest (m)": nearest if math.isfinite(nearest) else math.nan,
        "distance error (%)": 100 * statistics.mean(m.error for m in measures),
        "within 20% (%)": 100 * statistics.mean(m.in_band for m in measures),
        "jerk (m/s³)": statistics.mean(m.jerk for m in measures),
        "lost (s)": statistics.mean(m.lost for m in measures),
    }


def passes(scenario: str, outcomes: Sequence[Outcome]) -> bool:
    finished = statistics.mean(not outcome.failures for outcome in outcomes)
    return finished >= (1.0 if scenario in SAFETY else FINISHING) and not any(outcome.dangers for outcome in outcomes)
