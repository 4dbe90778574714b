"""The scenarios, the robot that each seed gives them, and the closed loop for the two."""

from __future__ import annotations

import itertools
import random
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ptav_ros.config import Config
from ptav_ros.loop.verifying import Verifier
from ptav_ros.settings import make_config
from ptav_ros.simulation.eyes import Eyes, TrackerEyes
from ptav_ros.simulation.flat import FlatStage
from ptav_ros.simulation.onboard import Onboard
from ptav_ros.simulation.scenarios import SCENARIOS, Fault, Scenario
from ptav_ros.simulation.scripted import ScriptedVerifier
from ptav_ros.simulation.scripted_eyes import ScriptedEyes
from ptav_ros.simulation.spatial.jobs import JOBS
from ptav_ros.simulation.stage import Rig, Stage
from ptav_ros.simulation.stream import StreamLoop
from ptav_ros.trackers import make_tracker
from ptav_ros.trackers.base import Tracker
from ptav_ros.verifiers import make_verifier

SAFETY = {scenario.name: scenario for scenario in SCENARIOS}
RANGES = ("none", "height", "ground", "depth")
HEIGHTS = (0.3, 0.75, 1.2)
ALTITUDES = (15.0, 17.5, 20.0)
PROFILES = ("ground", "drone")
DELAYS = (0.1, 0.4)
_OF_THE_VERIFIER = (Fault.VERIFIER_DEAD, Fault.VERIFIER_BUSY, Fault.LINK_DOWN)
_BEHIND_A_CAR = {
    "gimbal": True,
    "follower.distance": 30.0,
    "follower.max_speed": 18.0,
    "follower.max_acceleration": 4.0,
    "follower.max_reverse": 3.0,
    "localizer.target_height": 1.5,
}


class Case(NamedTuple):
    """One run. If it is `scripted` no network runs: a script gives a job's boxes, and a safety scenario's verdicts."""

    scenario: str
    seed: int
    scripted: bool = True
    parameters: Sequence[tuple[str, Any]] = ()  # the user's, which win over the rig's

    def __str__(self) -> str:
        return f"{self.scenario}, seed {self.seed} ({self.rig})"

    @property
    def rig(self) -> Rig:
        rigs = rigs_for(self.scenario)
        rig = rigs[self.seed % len(rigs)]
        given = dict(self.parameters)
        return rig._replace(
            range=given.get("localizer.range", rig.range),
            profile=given.get("follower.profile", rig.profile),
            delay=None if given.get("verifier") == "none" else rig.delay,
        )

    @property
    def applies(self) -> bool:
        """False if the user's parameters take away the depth camera or the verifier that the scenario breaks."""
        return self.scenario in JOBS or _can_have(SAFETY[self.scenario].fault, self.rig)

    @property
    def config(self) -> Config:
        rig = self.rig
        values: dict[str, Any] = {
            "localizer.range": rig.range,
            "follower.profile": rig.profile,
            **(_BEHIND_A_CAR if rig.gimbal else {}),
            **dict(self.parameters),
        }
        return _configured(values | {"verifier": "none"} if rig.delay is None else values)


def _configured(values: dict[str, Any]) -> Config:
    return make_config({"localizer.fixed_frame": "odom", **values})


def _all_rigs(name: str) -> list[Rig]:
    if name == "car":
        return [Rig("ground", z, "drone", delay, gimbal=True) for z, delay in itertools.product(ALTITUDES, DELAYS)]
    if name in JOBS:
        sensing = [("depth", False), *((source, True) for source in RANGES)]
        choices = itertools.product(sensing, HEIGHTS, DELAYS)
        return [Rig(source, height, delay=delay, scanner=scanner) for (source, scanner), height, delay in choices]
    rigs = itertools.starmap(Rig, itertools.product(RANGES, HEIGHTS, PROFILES, (*DELAYS, None), (True, False)))
    return [rig for rig in rigs if _can_have(SAFETY[name].fault, rig)]


def _can_have(fault: Fault, rig: Rig) -> bool:
    if fault.name.startswith("DEPTH"):
        return rig.range == "depth"
    return fault not in _OF_THE_VERIFIER or rig.delay is not None


@cache
def rigs_for(name: str) -> list[Rig]:
    """All that the scenario means something for. Each is the one whose choices have been used least before it."""
    left = _all_rigs(name)
    random.Random(name).shuffle(left)
    rigs: list[Rig] = []
    uses: dict[tuple[int, object], int] = {}
    while left:
        rig = min(left, key=lambda rig: sum(uses.get(choice, 0) for choice in enumerate(rig)))
        left.remove(rig)
        rigs.append(rig)
        for choice in enumerate(rig):
            uses[choice] = uses.get(choice, 0) + 1
    return rigs


_tracker = cache(make_tracker)


@cache
def _verifier(parameters: Sequence[tuple[str, Any]]) -> Verifier | None:
    return make_verifier(_configured(dict(parameters)))


def loop_for(case: Case, filmed: bool = False) -> StreamLoop:
    """Close its stage when it has run."""
    rig = case.rig
    config = case.config
    scenery, sensing, seeing = np.random.default_rng([zlib.crc32(case.scenario.encode()), case.seed]).spawn(3)
    stage: Stage
    if case.scenario in JOBS:
        from ptav_ros.simulation.spatial.stage import SpatialStage  # which needs MuJoCo

        job = JOBS[case.scenario](scenery)
        scenario = Scenario(case.scenario, job.seconds)
        stage = SpatialStage(job, rig, sensing, colour=filmed or not case.scripted)
    else:
        scenario = SAFETY[case.scenario]
        stage = FlatStage(scenario, rig, sensing)
    return StreamLoop(scenario, rig, stage, _eyes(case, scenario, seeing), Onboard(config))


def _eyes(case: Case, scenario: Scenario, rng: np.random.Generator) -> Eyes:
    config = case.config
    delay = case.rig.delay
    if case.scripted and case.scenario in JOBS:
        return ScriptedEyes(config.loop, delay or 0.0, rng)
    verifier = None
    if delay is not None:
        verifier = ScriptedVerifier(rng) if case.scripted else _verifier(case.parameters)
    return TrackerEyes(config, tracker_for(case), verifier, delay or 0.0, scenario)


def tracker_for(case: Case) -> Tracker[Any]:
    return _tracker(_configured(dict(case.parameters)))
