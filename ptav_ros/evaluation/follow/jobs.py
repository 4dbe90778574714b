"""What it takes to finish each job. Each check is a failure's description, and whether it happened."""

from __future__ import annotations

import cmath
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from ptav_ros.config.following import FollowerConfig
from ptav_ros.evaluation.follow.cases import Case
from ptav_ros.evaluation.follow.measures import BAND, MOVING, Measures, accelerations, is_on_target
from ptav_ros.following.follower import PERIOD
from ptav_ros.simulation.stream import Moment, Sight

ENDS_WITHIN = 4 / 3  # of the set distance
REGAINED_WITHIN = 2.0  # seconds after a passer-by has cleared the target
REGAINED = 0.1  # of the set distance, by which the gap may then exceed what it was
SAME_PATH = 0.5  # metres
SHORT_OF = 0.1  # metres that must be left to an obstacle
IN_BAND = 0.85  # of the time
ROUNDING = 1.02  # by which a limit may seem to be passed, in differences from step to step

Checks = dict[str, bool]


def _caught_up(config: FollowerConfig, moments: Sequence[Moment]) -> Checks:
    last = moments[-1]
    status = "; ".join(filter(None, last.status))
    return {
        f"ended {last.clearance:.1f} m behind ({status})": last.clearance > ENDS_WITHIN * config.distance,
        "ended without the target": not any(is_on_target(m.sight) for m in moments if m.time > last.time - 1),
    }


def _is_crossed(sight: Sight) -> bool:
    box = sight.target.box
    return any(box and other.box and box.iou(other.box) for other in sight.strangers)


def _has_their_range(sight: Sight) -> bool:
    """The range is nearer to the passer-by's than to the target's."""
    theirs = sight.strangers[0].distance
    return sight.range is not None and abs(sight.range - theirs) < abs(sight.range - sight.target.distance)


def _passer_by(config: FollowerConfig, moments: Sequence[Moment]) -> Checks:
    braking = max(before.command.forward - now.command.forward for before, now in itertools.pairwise(moments)) / PERIOD
    crossed = [m for m in moments if _is_crossed(m.sight)]
    if not crossed:
        return {"was not behind the target when the passer-by crossed": True}
    before = max((m for m in moments if m.time <= crossed[0].time - 1), key=lambda m: m.time, default=moments[0])
    after = next((m for m in moments if m.time >= crossed[-1].time + REGAINED_WITHIN), moments[-1])
    behind = after.clearance - max(before.clearance, config.distance)
    return {
        f"braked at {braking:.1f} m/s²": braking > ROUNDING * config.max_acceleration,
        "used the passer-by's range": any(_has_their_range(m.sight) for m in crossed),
        f"was still {behind:.2f} m further back after {REGAINED_WITHIN:g} s": behind > REGAINED * config.distance,
    }


def _faces_target(config: FollowerConfig, moments: Sequence[Moment]) -> Checks:
    return {"ended facing away": abs(cmath.phase(moments[-1].to_target)) > 0.2}


def _corner(config: FollowerConfig, moments: Sequence[Moment]) -> Checks:
    lead_in = np.linspace(moments[0].place, moments[0].places[0], 60)
    path = np.array([*lead_in, *(m.places[0] for m in moments)])
    strayed = max(abs(path - m.place).min() for m in moments)
    return {f"left the target's path by {strayed:.2f} m": strayed > SAME_PATH}


def _obstacle(config: FollowerConfig, moments: Sequence[Moment]) -> Checks:
    gap = min(m.gap for m in moments)
    return {f"left only {gap:.2f} m to the obstacle": gap < SHORT_OF}


def _walks_past(config: FollowerConfig, moments: Sequence[Moment]) -> Checks:
    reverse = -min(m.command.forward for m in moments)
    gave_way = any(m.velocity.forward < -MOVING and m.clearance < (1 - BAND) * config.distance for m in moments)
    return {
        "did not give way": not gave_way and config.max_reverse > MOVING,
        f"reversed at {reverse:.2f} m/s": reverse > config.max_reverse + 1e-6,
        **_faces_target(config, moments),
    }


def _car(config: FollowerConfig, moments: Sequence[Moment]) -> Checks:
    offset, when = max((max(map(abs, m.sight.target.offset)), m.time) for m in moments)
    hardest = abs(accelerations(moments)).max()
    return {
        f"the car left the middle third, by {offset - 1 / 6:.0%} of the image at {when:.1f} s": offset > 1 / 6,
        f"accelerated at {hardest:.1f} m/s²": hardest > ROUNDING * config.max_acceleration,
    }


_OF_JOB: dict[str, Callable[[FollowerConfig, Sequence[Moment]], Checks]] = {
    "passer-by": _passer_by,
    "leaves sideways": _faces_target,
    "corner": _corner,
    "obstacle": _obstacle,
    "walks past": _walks_past,
    "car": _car,
}


def checks(case: Case, moments: Sequence[Moment], measures: Measures) -> Checks:
    config = case.config.follower
    if case.scenario == "crowd":
        return {f"within {BAND:.0%} of the distance for {measures.in_band:.0%} of the time": measures.in_band < IN_BAND}
    return _OF_JOB[case.scenario](config, moments) | _caught_up(config, moments)
