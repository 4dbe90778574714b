"""A covering part of the safety matrix. `python -m ptav_ros.simulation.safety` runs all of it."""

import itertools
import random

import pytest

from ptav_ros.simulation import safety
from ptav_ros.simulation.scenarios import SCENARIOS

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


def choices(case):
    return list(enumerate(case[1:5]))


def covering(scenario):
    """Few cases, which between them have every range source, camera height, profile and verifier."""
    cases = list(safety.cases(scenario))
    random.Random(scenario.name).shuffle(cases)
    missing = {choice for case in cases for choice in choices(case)}
    while missing:
        best = max(cases, key=lambda case: len(missing.intersection(choices(case))))
        missing -= set(choices(best))
        yield best


@pytest.mark.parametrize("case", [case for scenario in SCENARIOS for case in covering(scenario)], ids=str)
def test_the_robot_keeps_clear_says_why_and_still_follows(case):
    assert not safety.run(case).failures


@pytest.mark.parametrize(
    "case",
    [
        safety.Case(BY_NAME[name], source, 0.75, "ground", delay, tracker)
        for tracker, (name, source, delay) in itertools.product(
            ("kcf", "fdsst"),
            (
                ("is caught up with at full speed", "height", 0.4),
                ("stands 8 m away", "ground", None),
                ("verifier killed", "none", 0.1),
                ("crouches", "height", 0.1),
            ),
        )
    ],
    ids=str,
)
def test_so_it_does_with_other_trackers_whether_or_not_they_measure_scale(case):
    assert not safety.run(case).failures


def test_the_checks_fail_a_robot_that_stands_still_and_one_that_drives_on():
    case = safety.Case(BY_NAME["walks, then stops"], "height", 0.75, "ground", 0.1)
    moments = list(safety.loop_for(case).run())
    standing = [moment._replace(camera=moments[0].camera) for moment in moments]
    assert "behind" in " ".join(safety.judge(case, standing).failures)
    driving = [moment._replace(camera=moment.camera._replace(x=1.5 * moment.camera.x)) for moment in moments]
    assert "came within" in " ".join(safety.judge(case, driving).failures)
