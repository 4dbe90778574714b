"""What must hold in a safety scenario. Each check is a failure's description, and whether it happened."""

from __future__ import annotations

import cmath
import re
from collections.abc import Sequence

from ptav_ros.evaluation.follow.cases import SAFETY, Case, tracker_for
from ptav_ros.evaluation.follow.measures import Measures
from ptav_ros.simulation.scenarios import Scenario
from ptav_ros.simulation.stream import Moment

STILL = 0.15  # metres that a robot which must stand may shift by
POSE_ERROR = 1.35  # the most that a pose may overstate the range by


def checks(case: Case, moments: Sequence[Moment], measures: Measures) -> dict[str, bool]:
    scenario = SAFETY[case.scenario]
    overshoot = case.config.follower.distance - measures.nearest
    overstated = max((m.sight.pose_ratio for m in moments if m.sight.pose_ratio), default=0.0)
    return {
        f"overshot by {overshoot:.2f} m": overshoot >= scenario.overshoot,
        f"a pose was {overstated:.2f} times too far": overstated > POSE_ERROR and _can_know_range(case),
        "sank below where it began": min(m.camera.z for m in moments) < case.rig.height - 0.05,
        f"never said {scenario.says!r}": not _said(scenario, moments),
        **_holding_back(scenario, moments),
        **_progress(case, moments),
    }


def _can_know_range(case: Case) -> bool:
    """A short target's height shows only against the floor, to a ground robot that knows its camera's height."""
    rig = case.rig
    return not (SAFETY[case.scenario].short and rig.range == "height") or (rig.odometry and rig.profile == "ground")


def _said(scenario: Scenario, moments: Sequence[Moment]) -> bool:
    start, end = scenario.during
    return any(re.search(scenario.says, " ".join([*m.status, m.warning])) for m in moments if start <= m.time < end)


def _holding_back(scenario: Scenario, moments: Sequence[Moment]) -> dict[str, bool]:
    if not scenario.stands:
        return {}
    start, end = scenario.stands
    held = [m for m in moments if start <= m.time < end]
    if not scenario.says:  # Nothing is wrong, so small corrections are its right.
        shift = max(abs(m.place - held[0].place) for m in held)
        return {f"moved {shift:.2f} m": shift > STILL}
    return {
        "drove when it had to stand": any(m.command.forward for m in held),
        "stood without saying why": any(m.status == ("following", "") for m in held),
        "gave a pose when it had no range": scenario.no_pose and any(m.sight.pose_ratio for m in held),
    }


def _progress(case: Case, moments: Sequence[Moment]) -> dict[str, bool]:
    scenario = SAFETY[case.scenario]
    rig = case.rig
    last = moments[-1]
    if rig.delay is None and rig.range != "depth" and not tracker_for(case).measures_scale:
        return {
            "did not say that nothing measures size": not any("nothing measures" in m.status.warning for m in moments)
        }
    allowed = scenario.ends_within
    if rig.range == "none":  # The distance to hold is the one at which the target was picked.
        picked = next(m for m in moments if m.time >= scenario.picks[-1])
        allowed *= max(1.0, picked.clearance / case.config.follower.distance)
    return {
        f"ended {last.clearance:.1f} m behind ({'; '.join(last.status)})": last.clearance > allowed,
        "ended facing away": abs(cmath.phase(last.to_target)) > 0.2,
    }
