"""The figures of one run, all from the simulator's truth."""

from __future__ import annotations

import cmath
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ptav_ros.box import GOOD_ABOVE, MISSED_BELOW, Box
from ptav_ros.following.follower import PERIOD
from ptav_ros.loop.messages import State
from ptav_ros.simulation.stage import Figure
from ptav_ros.simulation.stream import Moment, Sight

MOVING = 0.02  # m/s
BAND = 0.2  # of the set distance
FOLLOWING_A_STRANGER = 1.0  # seconds of motion on a stranger's box, with no right box between


class Measures(NamedTuple):
    nearest: float  # metres to the target, while the robot's own motion closed the gap
    contacts: int
    error: float  # the mean of the distance's, as a share of the set distance
    in_band: float  # the share of the time within BAND of the set distance
    jerk: float  # root mean square, in m/s³
    lost: float  # seconds not TRACKING the target
    strangers: int  # how often one was followed


def _overlap(box: Box | None, figure: Figure) -> float:
    return box.iou(figure.box) if box and figure.box else 0.0


def is_on_stranger(sight: Sight) -> bool:
    """TRACKING, with a box that fits someone who shows better than it fits the target, hidden or not."""
    box = sight.estimate.box
    best = max((_overlap(box, other) for other in sight.strangers if other.visible > 0.25), default=0.0)
    return sight.estimate.state == State.TRACKING and best > max(GOOD_ABOVE, _overlap(box, sight.target))


def is_on_target(sight: Sight) -> bool:
    tracking = sight.estimate.state == State.TRACKING
    return tracking and _overlap(sight.estimate.box, sight.target) >= MISSED_BELOW and not is_on_stranger(sight)


def strangers_followed(moments: Sequence[Moment]) -> list[float]:
    """When each began."""
    starts = []
    for right, stretch in itertools.groupby(moments, lambda moment: is_on_target(moment.sight)):
        wrong = [] if right else [m.time for m in stretch if is_on_stranger(m.sight) and any(m.command)]
        if len(wrong) >= round(FOLLOWING_A_STRANGER / PERIOD):
            starts.append(wrong[0])
    return starts


def contacts(moments: Sequence[Moment]) -> list[float]:
    """When each began."""
    return [now.time for before, now in itertools.pairwise(moments) if now.gap <= 0 < before.gap]


def accelerations(moments: Sequence[Moment]) -> np.ndarray:
    """Over the ground, as x + iy."""
    courses = [complex(m.velocity.forward, m.velocity.left) * cmath.rect(1, m.camera.yaw) for m in moments]
    return np.diff(courses) / PERIOD


def _closes_in(moment: Moment) -> bool:
    velocity = complex(moment.velocity.forward, moment.velocity.left)
    return (velocity * moment.to_target.conjugate()).real > MOVING * moment.clearance


def measure(moments: Sequence[Moment], distance: float) -> Measures:
    """From when the target was first picked. `distance` is the set one."""
    moments = list(itertools.dropwhile(lambda moment: moment.sight.estimate.state == State.IDLE, moments)) or moments
    errors = np.array([abs(moment.clearance / distance - 1) for moment in moments])
    return Measures(
        nearest=min((moment.clearance for moment in moments if _closes_in(moment)), default=math.inf),
        contacts=len(contacts(moments)),
        error=float(errors.mean()),
        in_band=float(np.mean(errors <= BAND)),
        jerk=float(np.sqrt(np.mean(abs(np.diff(accelerations(moments)) / PERIOD) ** 2))),
        lost=PERIOD * sum(not is_on_target(moment.sight) for moment in moments),
        strangers=len(strangers_followed(moments)),
    )
