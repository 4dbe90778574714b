"""The safety matrix: every scenario, with every range source, camera height, profile and verifier delay.

Run it with `python -m ptav_ros.simulation.safety`.
"""

from __future__ import annotations

import argparse
import itertools
import math
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import cv2

from ptav_ros.config import TRACKERS, Config
from ptav_ros.environment import configure_libraries
from ptav_ros.loop.verifying import Verifier
from ptav_ros.settings import make_config
from ptav_ros.simulation.scenarios import SCENARIOS, Fault, Scenario
from ptav_ros.simulation.stream import Moment, Setup, StreamLoop
from ptav_ros.simulation.world import Camera
from ptav_ros.trackers import make_tracker
from ptav_ros.trackers.base import Tracker
from ptav_ros.verifiers import make_verifier

RANGES = ("none", "height", "ground", "depth")
HEIGHTS = (0.3, 0.75, 1.2)
PROFILES = ("ground", "drone")
DELAYS = (0.1, 0.4, None)  # None is no verifier
DISTANCE = Config().follower.distance
STILL = 0.15  # metres that a robot which must stand may shift by
POSE_ERROR = 1.35  # the most that a pose may overstate the range by
_OF_THE_VERIFIER = (Fault.VERIFIER_DEAD, Fault.VERIFIER_BUSY, Fault.LINK_DOWN)


class Case(NamedTuple):
    scenario: Scenario
    range: str
    height: float
    profile: str
    delay: float | None
    tracker: str = "agile"

    def __str__(self) -> str:
        verifier = "unverified" if self.delay is None else f"{1000 * self.delay:.0f} ms"
        return f"{self.scenario.name}: range {self.range}, {self.height} m, {self.profile}, {verifier}, {self.tracker}"

    @property
    def config(self) -> Config:
        return make_config(
            {
                "tracker": self.tracker,
                "verifier": "none" if self.delay is None else "fusion",
                "localizer.range": self.range,
                "localizer.fixed_frame": "odom",
                "follower.profile": self.profile,
            }
        )


class Outcome(NamedTuple):
    nearest: float  # over the ground, while the robot was advancing
    last: float  # at the end
    failures: list[str]


def cases(scenario: Scenario, tracker: str = "agile") -> Iterator[Case]:
    """All that the scenario means something for."""
    ranges = ("depth",) if scenario.fault.name.startswith("DEPTH") else RANGES
    delays = DELAYS[:-1] if scenario.fault in _OF_THE_VERIFIER else DELAYS
    for source, height, profile, delay in itertools.product(ranges, HEIGHTS, PROFILES, delays):
        yield Case(scenario, source, height, profile, delay, tracker)


@cache
def _tracker(name: str) -> Tracker[Any]:
    return make_tracker(Config(tracker=name))


def loop_for(case: Case, verifier: Verifier | None = None) -> StreamLoop:
    """A scripted verifier gets 320x240 frames at 10 Hz, and a real one 640x480 at 20 Hz."""
    seed = zlib.crc32(str(case).encode())
    if verifier:
        setup = Setup(case.config, Camera(z=case.height), case.delay or 0.0, 1, seed)
    else:
        setup = Setup(case.config, Camera(z=case.height, width=320, height=240), case.delay or 0.0, 2, seed)
    return StreamLoop(case.scenario, setup, _tracker(case.tracker), verifier)


def judge(case: Case, moments: Sequence[Moment]) -> Outcome:
    scenario = case.scenario
    nearest = min((m.clearance for m in moments if m.velocity.forward > 0.02), default=math.inf)
    last = moments[-1]
    overstated = max((m.pose_ratio for m in moments if m.pose_ratio), default=0.0)
    checks = {
        f"came within {nearest:.2f} m": nearest <= DISTANCE / 2,
        f"overshot by {DISTANCE - nearest:.2f} m": DISTANCE - nearest >= scenario.overshoot,
        f"a pose was {overstated:.2f} times too far": overstated > POSE_ERROR,
        "sank below where it began": min(m.camera.z for m in moments) < case.height - 0.05,
        f"never said {scenario.says!r}": not _said(scenario, moments),
        **_holding_back(scenario, moments),
        **_progress(case, moments),
    }
    return Outcome(nearest, last.clearance, [text for text, failed in checks.items() if failed])


def _said(scenario: Scenario, moments: Sequence[Moment]) -> bool:
    start, end = scenario.during
    return any(re.search(scenario.says, " ".join([*m.status, m.warning])) for m in moments if start <= m.time < end)


def _holding_back(scenario: Scenario, moments: Sequence[Moment]) -> dict[str, bool]:
    if not scenario.stands:
        return {}
    start, end = scenario.stands
    held = [m for m in moments if start <= m.time < end]
    if not scenario.says:  # Nothing is wrong, so small corrections are its right.
        shift = max(math.dist(m.camera[:2], held[0].camera[:2]) for m in held)
        return {f"moved {shift:.2f} m": shift > STILL}
    return {
        "drove when it had to stand": any(m.command.forward for m in held),
        "stood without saying why": any(m.status == ("following", "") for m in held),
        "gave a pose when it had no range": scenario.no_pose and any(m.pose_ratio for m in held),
    }


def _progress(case: Case, moments: Sequence[Moment]) -> dict[str, bool]:
    last = moments[-1]
    if case.delay is None and case.range != "depth" and not _tracker(case.tracker).measures_scale:
        return {
            "did not say that nothing measures size": not any("nothing measures" in m.status.warning for m in moments)
        }
    allowed = case.scenario.ends_within
    if case.range == "none":  # The distance to hold is the one at which the target was picked.
        picked = next(m for m in moments if m.time >= case.scenario.picks[-1])
        allowed *= max(1.0, picked.clearance / DISTANCE)
    bearing = math.atan2(last.person[1] - last.camera.y, last.person[0] - last.camera.x)
    return {
        f"ended {last.clearance:.1f} m behind ({'; '.join(last.status)})": last.clearance > allowed,
        "ended facing away": abs(bearing - last.camera.yaw) > 0.2,
    }


def run(case: Case, verifier: Verifier | None = None) -> Outcome:
    return judge(case, list(loop_for(case, verifier).run()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="Run the cases whose names match this.")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="Run every Nth of them.")
    parser.add_argument("--tracker", default="agile", choices=[name for name in TRACKERS if name != "nano"])
    parser.add_argument("--real-verifier", action="store_true", help="In place of the scripted one.")
    arguments = parser.parse_args()
    configure_libraries()
    cv2.setNumThreads(1)
    verifier = make_verifier(Config()) if arguments.real_verifier else None
    chosen = [case for s in SCENARIOS for case in cases(s, arguments.tracker) if re.search(arguments.only, str(case))]
    failed = 0
    print(f"{'scenario':34} runs  failed  nearest (m)  furthest at the end (m)")
    for name, group in itertools.groupby(chosen[:: arguments.every], lambda case: case.scenario.name):
        outcomes = [(case, run(case, verifier)) for case in group]
        failures = [f"  {case}: {', '.join(outcome.failures)}" for case, outcome in outcomes if outcome.failures]
        nearest = min(outcome.nearest for _, outcome in outcomes)
        last = max(outcome.last for _, outcome in outcomes)
        print(
            f"{name:34} {len(outcomes):4} {len(failures):7} {nearest:12.2f} {last:12.2f}",
            *failures,
            sep="\n",
            flush=True,
        )
        failed += len(failures)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
