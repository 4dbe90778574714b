"""A covering part of the safety scenarios. `ptav bench follow safety --scripted --seeds 144` runs all of them."""

import itertools

import pytest

from ptav_ros.evaluation.follow import runs
from ptav_ros.evaluation.follow.cases import SAFETY, Case, rigs_for

SEEDS = 4


def faults(case, moments=None):
    outcome = runs.judge(case, moments or runs.play(case))
    return outcome.dangers + outcome.failures


def case_with(name, source, delay, **parameters):
    wanted = source, 0.75, "ground", delay
    seed = next(seed for seed, rig in enumerate(rigs_for(name)) if rig[:4] == wanted)
    return Case(name, seed, parameters=tuple(parameters.items()))


@pytest.mark.parametrize("name", SAFETY)
def test_the_first_seeds_have_every_range_source_height_profile_and_verifier(name):
    def choices(rigs):
        return {choice for rig in rigs for choice in enumerate(rig)}

    assert choices(rigs_for(name)[:SEEDS]) == choices(rigs_for(name))


@pytest.mark.parametrize("case", [Case(name, seed) for name in SAFETY for seed in range(SEEDS)], ids=str)
def test_the_robot_keeps_clear_says_why_and_still_follows(case):
    assert not faults(case)


@pytest.mark.parametrize(
    ("tracker", "choice"),
    itertools.product(
        ("kcf", "fdsst"),
        (
            ("is caught up with at full speed", "height", 0.4),
            ("stands 8 m away", "ground", None),
            ("verifier killed", "none", 0.1),
            ("crouches", "height", 0.1),
        ),
    ),
    ids=str,
)
def test_so_it_does_with_other_trackers_whether_or_not_they_measure_scale(tracker, choice):
    assert not faults(case_with(*choice, tracker=tracker))


def test_the_checks_fail_a_robot_that_stands_still_and_one_that_drives_on():
    case = case_with("walks, then stops", "height", 0.1)
    moments = runs.play(case)
    standing = [moment._replace(camera=moments[0].camera) for moment in moments]
    assert "behind" in " ".join(faults(case, standing))
    driving = [moment._replace(camera=moment.camera._replace(x=1.5 * moment.camera.x)) for moment in moments]
    assert "came within" in " ".join(faults(case, driving))


@pytest.mark.parametrize("delay", [0.1, 0.4])
def test_a_robot_that_can_drive_on_unseen_does_not_pass_a_target_that_hides_beside_its_path(delay):
    name = "a colleague walks in after 9 s"
    wanted = "depth", 0.75, "ground", delay, True
    assert not faults(Case(name, next(seed for seed, rig in enumerate(rigs_for(name)) if rig[:5] == wanted)))
