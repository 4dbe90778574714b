"""The follower's benchmark: that its scenes and sensors tell the truth, and that its checks catch what they should."""

import contextlib
import json
import math
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest

from ptav_ros.box import Box
from ptav_ros.cli.main import main
from ptav_ros.evaluation.follow import measures, runs
from ptav_ros.evaluation.follow.cases import Case
from ptav_ros.following.messages import Command, Status
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.simulation.scenarios import Fault
from ptav_ros.simulation.spatial import jobs, places
from ptav_ros.simulation.spatial.actors import Disc
from ptav_ros.simulation.stage import Controls, Figure, Rig
from ptav_ros.simulation.stream import Moment, Sight
from ptav_ros.simulation.world import Camera

CART = Rig("depth", 0.75, scanner=True)
WALK = "walks, then stops"


@pytest.fixture
def with_mujoco():
    pytest.importorskip("mujoco", reason="the 3D scenes need MuJoCo")


@pytest.fixture
def stage_for(with_mujoco):
    from ptav_ros.simulation.spatial.stage import SpatialStage

    with contextlib.ExitStack() as stack:

        def make(job, rig=CART, seed=0):
            rng = np.random.default_rng(seed)
            return stack.enter_context(contextlib.closing(SpatialStage(job(rng), rig, rng, colour=True)))

        yield make


def drive(stage, seconds, command=None):
    for _ in range(round(seconds / 0.05)):
        stage.advance(Controls(command or Command()), 0.05)


def test_the_picture_the_depth_and_the_calibration_agree_with_the_scene(stage_for):
    stage = stage_for(jobs.corner)
    exposure = stage.expose(0.0, Fault.NONE)
    shown = Box(*cv2.boundingRect(exposure.shot.mask.view(np.uint8)))
    assert shown.iou(exposure.target.box) > 0.9 and exposure.target.visible > 0.95
    assert shown.h == pytest.approx(exposure.info.k[4] * 1.75 / 3, rel=0.05)
    on_target = exposure.depth.values[exposure.shot.mask]
    assert np.median(on_target) == pytest.approx(2930, abs=80)
    floor = exposure.depth.values[-1, 120:200]
    assert np.median(floor) == pytest.approx(750 * exposure.info.k[4] / 119.5, rel=0.03)
    assert floor[floor > 0].std() > 3
    assert not np.array_equal(exposure.shot.image, stage.expose(0.1, Fault.NONE).shot.image)


@pytest.mark.parametrize("seed", range(2))
def test_the_scan_ends_on_the_walls_and_the_legs(stage_for, seed):
    stage = stage_for(jobs.corner, seed=seed)
    drive(stage, 0.9, Command(0.5, 0.6))
    stage.expose(0.0, Fault.NONE)
    scan = stage.scan()
    angles = stage.robot.camera.yaw + scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    found = np.isfinite(scan.ranges)
    ends = stage.robot.place + scan.ranges[found] * np.exp(1j * angles[found])
    on_legs = abs(ends - stage.places[0]) < 0.3
    assert found.mean() > 0.9 and on_legs.any()
    assert max(abs(places.distances(stage.solids, end)).min() for end in ends[~on_legs]) < 0.06


def test_odometry_drifts_by_a_few_percent(stage_for):
    stage = stage_for(jobs.walks_past)
    drive(stage, 10.0, Command(-1.0, 0.05))
    assert 0.01 < abs(complex(*stage.odometry.position[:2]) - stage.robot.place) < 0.7


def test_a_rack_hides_the_target_and_a_blind_robot_hits_the_trolley(stage_for):
    aisle = stage_for(jobs.corner)
    drive(aisle, 12.0)
    hidden = aisle.expose(0.0, Fault.NONE)
    assert hidden.target.box and not hidden.target.visible and not hidden.shot.mask.any()
    hall = stage_for(jobs.obstacle)
    drive(hall, 2.5)
    gaps = []
    for _ in range(150):
        drive(hall, 0.05, Command(1.0))
        gaps.append(hall.gap)
    assert gaps[0] > 2 and min(gaps) < 0


def test_the_gimbal_looks_down_at_the_car(stage_for):
    stage = stage_for(jobs.car, Rig("ground", 15.0, "drone", gimbal=True))
    exposure = stage.expose(0.0, Fault.NONE)
    assert exposure.target.distance == pytest.approx(math.hypot(30, 14.25), abs=0.5)
    assert max(map(abs, exposure.target.offset)) < 0.04
    for _ in range(10):
        stage.advance(Controls(Command(), gimbal_rates=(0.3, 0.2)), 0.05)
    right, down = stage.expose(0.5, Fault.NONE).target.offset
    assert right > 0.05 and down < -0.1


@pytest.mark.parametrize("seed", range(2))
def test_a_crowd_gets_past_a_robot_that_stands_in_an_aisle(seed):
    job = jobs.crowd(np.random.default_rng(seed))
    robot = Disc(9 + 4j, 0j, 0.3)
    others = job.actors[1:]
    walked = np.zeros(len(others))
    for _ in range(1200):
        for number, walker in enumerate(others):
            walker.advance(0.05, robot, [other.disc for other in others if other is not walker], job.place.solids)
            walked[number] += 0.05 * abs(walker.velocity)
            assert walker.gap_to(robot.place) > robot.radius
    assert walked.min() > 35
    assert min(abs(places.distances(job.place.solids, walker.place)).min() for walker in others) > 0.25


def assert_finishes(case):
    outcome = runs.judge(case, runs.play(case))
    assert not outcome.dangers + outcome.failures, str(case)


@pytest.mark.parametrize(
    ("seed", "job"), list(enumerate(["car", "passer-by", "leaves sideways", "corner", "obstacle", "walks past"]))
)
def test_the_follower_finishes_each_short_job_on_scripted_boxes(with_mujoco, seed, job):
    assert_finishes(Case(job, seed))


def test_it_follows_past_a_passer_by_with_the_real_tracker_and_verifier(with_mujoco, models):
    assert_finishes(Case("passer-by", 0, scripted=False))


TARGET = Figure(Box(100, 40, 50, 150), 1.0, 3.0)
STRANGER = Figure(Box(200, 40, 50, 150), 1.0, 2.0)


def moments_with(*stretches, forward=1.0):
    """A robot 3 m behind its target. Each stretch is some seconds, and the estimate during them."""
    estimates = [estimate for seconds, estimate in stretches for _ in range(round(seconds / 0.05))]
    speed = Command(forward)
    sights = (Sight(estimate, TARGET, [STRANGER], 3.0) for estimate in estimates)
    return [
        Moment(0.05 * step, Camera(), speed, speed, Status("following"), "", [3 + 0j], 1.0, sight)
        for step, sight in enumerate(sights)
    ]


def test_a_stranger_is_followed_after_a_second_of_motion_on_their_box():
    right, wrong = Estimate(State.TRACKING, TARGET.box), Estimate(State.TRACKING, STRANGER.box)
    unsure = wrong._replace(state=State.UNCERTAIN)
    stretches = (1, right), (0.5, wrong), (1, right), (0.6, wrong), (2, unsure), (0.6, wrong), (1, right), (3, unsure)
    measured = measures.measure(moments_with(*stretches), 3.0)
    assert (measured.strangers, measured.lost) == (1, pytest.approx(6.7))
    assert runs.judge(Case("crowd", 0), moments_with(*stretches)).dangers == ["followed a stranger from 2.5 s"]
    assert not measures.strangers_followed(moments_with(*stretches, forward=0.0))


@pytest.mark.parametrize(
    ("job", "change", "fault"),
    [
        ("corner", {"gap": -0.01}, "touched something"),
        ("corner", {"camera": Camera(x=1.6)}, "came within 1.40 m"),
        ("corner", {"camera": Camera(y=0.6)}, "left the target's path"),
        ("obstacle", {"gap": 0.05}, "left only 0.05 m"),
        ("passer-by", {"command": Command()}, "braked at 20.0"),
        ("passer-by", {"sight": Sight(Estimate(State.LOST), TARGET, [TARGET._replace(distance=2)], 2.1)}, "range"),
        ("walks past", {"command": Command(-0.4)}, "reversed at 0.40"),
        ("car", {"velocity": Command(1.3)}, "accelerated at 6.0"),
        ("car", {"sight": Sight(Estimate(State.LOST), TARGET._replace(offset=(0.0, -0.2)))}, "middle third"),
    ],
)
def test_one_bad_step_fails_a_job(job, change, fault):
    def faults(moments):
        outcome = runs.judge(Case(job, 0), moments)
        return " ".join(outcome.dangers + outcome.failures)

    moments = moments_with((5, Estimate(State.TRACKING, TARGET.box)))
    moments[50] = moments[50]._replace(sight=moments[50].sight._replace(strangers=[TARGET._replace(distance=2)]))
    assert fault not in faults(moments)
    moments[50] = moments[50]._replace(**change)
    assert fault in faults(moments)


def test_one_job_in_twenty_may_not_finish_but_none_may_be_dangerous():
    good = runs.Outcome(None, [], [])
    unfinished, dangerous = good._replace(failures=["late"]), good._replace(dangers=["touched"])
    assert runs.passes("corner", 19 * [good] + [unfinished])
    assert not runs.passes("corner", 18 * [good] + 2 * [unfinished])
    assert not runs.passes("corner", 99 * [good] + [dangerous])
    assert not runs.passes(WALK, 99 * [good] + [unfinished])


def bench(folder, *words):
    return main(["bench", "follow", *words, "--scripted", "--jobs", "1", "--out", str(folder)])


def test_a_run_is_kept_until_its_parameters_change(tmp_path, capsys):
    kept = tmp_path / "scripted/walks-then-stops-0.json"
    assert bench(tmp_path, WALK, "--seeds", "1") == 0
    written = kept.stat().st_mtime_ns
    assert bench(tmp_path, WALK, "--seeds", "2") == 0
    assert kept.stat().st_mtime_ns == written
    assert [line.split("|")[2].strip() for line in capsys.readouterr().out.splitlines() if WALK in line] == ["1", "2"]
    assert bench(tmp_path, WALK, "--seeds", "1", "--set", "follower.max_speed=0.1") == 1
    assert "behind" in json.loads(kept.read_text())["failures"][0]
    assert "seed 0" in capsys.readouterr().err


def test_a_seed_repeats_exactly_with_a_video_or_without(tmp_path, with_mujoco):
    kept = tmp_path / "scripted/passer-by-3.json"
    bench(tmp_path, "passer", "--seed", "3", "--video")
    with av.open(str(kept.with_suffix(".mp4"))) as video:
        assert sum(1 for _ in video.decode(video=0)) == 160
    assert len(kept.with_suffix(".csv").read_text().splitlines()) == 321
    case = Case("passer-by", 3)
    assert json.loads(kept.read_text())["measures"] == runs.judge(case, runs.play(case)).measures._asdict()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tunnel"], "there is no scenario 'tunnel'"),
        ([WALK, "--set", "follower.distanse=2"], "Did you mean follower.distance"),
        (["depth is", "--set", "localizer.range=ground"], "leave out the depth camera"),
        ([WALK], "is not as ptav wrote it"),
    ],
)
def test_what_cannot_be_run_is_refused(tmp_path, capsys, words, message):
    theirs = tmp_path / "scripted/walks-then-stops-7.json"
    theirs.parent.mkdir()
    theirs.write_text("mine")
    assert bench(tmp_path, *words) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in theirs.parent.iterdir()] == ["mine"]


def test_without_mujoco_the_safety_scenarios_run_and_a_job_says_what_to_install(tmp_path):
    code = "import sys; sys.modules['mujoco'] = None; from ptav_ros.cli.main import main; sys.exit(main())"
    words = ["bench", "follow", WALK, "corner", "--seeds", "1", "--scripted", "--jobs", "1", "--out", tmp_path]
    run = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert run.returncode == 2 and "pip install mujoco" in run.stderr
    assert (tmp_path / "scripted/walks-then-stops-0.json").exists()
