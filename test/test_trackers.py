import itertools
import math
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from footage import drifting, patch_at, texture

from ptav_ros.box import Box
from ptav_ros.config import TRACKERS
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import State
from ptav_ros.pipeline import Pipeline
from ptav_ros.settings import make_config
from ptav_ros.simulation import scene
from ptav_ros.simulation.world import Camera, render
from ptav_ros.trackers import make_tracker
from ptav_ros.trackers.camera import camera_shift
from ptav_ros.trackers.classic.haar import HaarFeatures, Shifts
from ptav_ros.trackers.classic.kcf import KERNEL_SIGMA, gaussian_kernel
from ptav_ros.trackers.classic.larank import BUDGET, FREE
from ptav_ros.trackers.correlation import spectrum
from ptav_ros.trackers.fhog import fhog
from ptav_ros.trackers.spatial import correlate

NAMES = [name for name in TRACKERS if name != "nano"]


def alone(name):
    return Pipeline(make_config({"tracker": name, "verifier": "none"}))


@pytest.mark.parametrize("name", NAMES)
def test_it_follows_a_moving_patch(name):
    frames, truth = drifting(60)
    rows = list(alone(name).run(frames, truth[0]))
    assert all(row.estimate.state == State.TRACKING for row in rows)
    assert min(row.estimate.box.iou(box) for row, box in zip(rows, truth, strict=True)) > 0.6


@pytest.mark.parametrize("name", NAMES)
def test_an_erased_target_is_lost_and_never_tracked(name):
    frames, truth = drifting(20)
    rows = list(alone(name).run(frames + [Frame(patch_at(None, None))] * 60, truth[0]))
    assert State.TRACKING not in {row.estimate.state for row in rows[20:]}
    assert rows[-1].estimate == (State.LOST, None, 0.0)


@pytest.mark.parametrize("name", NAMES)
def test_a_state_is_never_changed(name):
    def contents(state):
        return pickle.dumps([value for key, value in vars(state).items() if key != "frame"])

    (frames, truth), tracker = drifting(3), alone(name).tracker
    state = tracker.start(frames[0], truth[0])
    before = contents(state)
    results = [tracker.learn(tracker.locate(state, frames[1]), frames[1]) for _ in range(2)]
    assert contents(state) == before
    assert contents(results[0]) == contents(results[1])


@pytest.mark.parametrize("name", NAMES)
def test_boxes_of_odd_shapes_and_at_every_edge_are_tracked(name):
    frame, pipeline = Frame(texture(3, (640, 480))), alone(name)
    edges = [Box(x, y, 123, 123) for x, y in itertools.product((-115, 200, 632), (-115, 200, 472))]
    for box in [Box(50, 50, 500, 10), Box(50, 50, 4, 4), frame.bounds, Box(50.3, 60.7, 33.3, 20.1), *edges]:
        estimate = list(pipeline.run([frame] * 4, box))[-1].estimate
        visible = box.clipped(frame.bounds)
        honest = box in edges and estimate.state != State.TRACKING
        assert honest or estimate.box.distance(visible) < max(3, 0.15 * visible.size), box


@pytest.mark.parametrize("name", NAMES)
def test_a_blank_image_gives_finite_boxes(name):
    rows = alone(name).run([Frame(np.zeros((48, 64, 3), np.uint8))] * 4, Box(10, 10, 20, 20))
    assert np.isfinite([[*row.estimate.box, row.estimate.confidence] for row in rows]).all()


@pytest.mark.parametrize("name", ["agile", "staple", "dsst", "fdsst"])
def test_the_box_follows_a_zoom(name):
    still, box = Frame(patch_at(140, 96)), Box(140, 96, 40, 48)
    frames = [Frame(still.sample(still.bounds.scaled(1.01**-i), (320, 240))) for i in range(40)]
    assert list(alone(name).run(frames, box))[-1].estimate.box.w == pytest.approx(40 * 1.01**39, rel=0.1)


@pytest.mark.parametrize("name", NAMES)
def test_scale_is_what_the_tracker_measured_and_no_correction(name):
    still = Frame(patch_at(140, 96))
    tracker = alone(name).tracker
    state = tracker.start(still, Box(140, 96, 40, 48))
    for i in range(1, 11):
        frame = Frame(still.sample(still.bounds.scaled(1.02**-i), (320, 240)))
        state = tracker.locate(state, frame)
    assert state.scale == pytest.approx(state.box.w / 40)
    assert state.scale == (pytest.approx(1.02**10, rel=0.05) if tracker.measures_scale else 1)
    moved = tracker.move(state, frame, state.box.scaled(1.3))
    assert moved.scale == state.scale
    # After a correction the loop restores the scale that the frame had, and measuring goes on from there.
    again = tracker.locate(moved, frame).scale / moved.scale
    assert tracker.locate(replace(moved, scale=5.0), frame).scale == pytest.approx(5 * again)


def scale_errors(shots, learns):
    """Agile's `scale` over the true one, on each (camera, walker) after the first, with sensor noise."""
    tracker = alone("agile").tracker
    noise = np.random.default_rng(0).normal(0, 4, (7, 240, 320, 3))
    state, errors = None, []
    for number, (camera, walker) in enumerate(shots):
        frame = Frame(np.clip(render(camera, [walker]).image + noise[number % 7], 0, 255).astype(np.uint8))
        box = walker.seen_from(camera)[1]
        if state is None:
            first_height = box.h
            state = tracker.start(frame, box.clipped(frame.bounds))
            continue
        state = tracker.locate(state, frame)
        state = tracker.learn(state, frame) if learns else state
        errors.append(state.scale * first_height / box.h)
    return np.array(errors)


@pytest.mark.parametrize(
    ("start", "camera_height", "fps", "learns"), [(7, 1.2, 30, False), (7, 0.3, 10, True), (1.8, 0.5, 30, True)]
)
def test_agile_measures_an_approach_until_the_image_cuts_the_person(start, camera_height, fps, learns):
    times = np.arange(0, (start - 1.1) / 1.5, 1 / fps).tolist()
    cameras = [Camera(x=1.5 * t, z=camera_height, width=320, height=240) for t in times]
    walkers = [scene.walker(scene.TARGET, start, 0.2, t) for t in times]
    assert scale_errors(zip(cameras, walkers, strict=True), learns) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("speed", "drift"), [(0, 0.01), (1, 0.05)])
def test_agile_keeps_the_size_of_a_person_at_a_constant_distance(speed, drift):
    walked = [speed * number / 15 for number in range(150)]
    cameras = [Camera(x=x, width=320, height=240) for x in walked]
    walkers = [scene.walker(scene.TARGET, x + 3, 0.6 * math.sin(x), time=x) for x in walked]
    assert scale_errors(zip(cameras, walkers, strict=True), learns=True) == pytest.approx(1, abs=drift)


def test_agile_holds_on_through_a_jolt_of_the_camera():
    world, box = Frame(patch_at(300, 200, (640, 480))), Box(140, 80, 40, 48)
    frames = [Frame(world.sample(Box(160 + jolt, 120, 320, 240), (320, 240))) for jolt in (0, 0, 90)]
    assert list(alone("agile").run(frames, box))[-1].estimate.box.iou(box.shifted(-90, 0)) > 0.8


def located(frames, box):
    """Agile's state on each frame after the first, with nothing learned."""
    tracker = alone("agile").tracker
    return list(itertools.accumulate(frames[1:], tracker.locate, initial=tracker.start(frames[0], box)))[1:]


def test_agile_follows_a_target_that_is_fast_from_the_first_frame_and_bounces():
    boxes = [Box(x, 96, 40, 48) for x in (20, 80, 140, 200, 260, 200, 140, 80)]
    states = located([Frame(patch_at(box.x, box.y)) for box in boxes], boxes[0])
    assert min(state.box.iou(box) for state, box in zip(states, boxes[1:], strict=True)) > 0.8


def test_agile_doubts_at_once_behind_a_passer_by_and_stays_with_its_own_walker():
    camera = Camera(width=320, height=240)
    shots = []
    for t in np.arange(0, 3, 1 / 30).tolist():
        walkers = [scene.walker(scene.TARGET, 6, 0.3 * t - 0.5, t), scene.walker(scene.LOOK_ALIKE, 5, 1.5 - t, t)]
        shots.append(render(camera, walkers))
    states = located([Frame(shot.image) for shot in shots], shots[0].box)
    pairs = list(zip(states, shots[1:], strict=True))
    assert max(state.confidence for state, shot in pairs if shot.visible < 0.5) < 0.9
    assert max(state.confidence for state, shot in pairs if shot.visible < 0.05) < 0.8
    assert min(state.confidence for state, shot in pairs if shot.visible > 0.95) > 0.9
    assert states[-1].box.iou(shots[-1].box) > 0.8
    assert states[-1].scale == pytest.approx(1, abs=0.05)


def test_agile_stays_finite_and_in_the_image_whatever_it_is_shown():
    rng = np.random.default_rng(0)
    tracker = alone("agile").tracker
    for _ in range(30):
        width, height = rng.integers(8, 200, 2).tolist()
        noise = [rng.integers(0, top, (height, width, 3), np.uint8) for top in (1, 3, 256)]
        frames = [Frame(image) for image in (*noise, texture(4, (width, height)))]
        boxes = [Box(*rng.uniform((-99, -99, 1, 1), 300).tolist()).confined(frames[0].bounds) for _ in range(2)]
        state = tracker.start(frames[rng.integers(4)], boxes[0])
        for step, number in enumerate(rng.integers(4, size=8)):
            state = (
                tracker.move(state, frames[number], boxes[1]) if step == 4 else tracker.locate(state, frames[number])
            )
            assert state.box == pytest.approx(state.box.confined(frames[0].bounds))
            assert 0 <= state.confidence <= 1
            assert 0.5 < state.scale < 2


def test_agile_takes_no_change_of_exposure_for_a_change_of_size():
    image = patch_at(140, 96)
    frames = [Frame((image * gain).astype(np.uint8)) for gain in np.linspace(1, 0.4, 12)]
    assert [state.scale for state in located(frames, Box(140, 96, 40, 48))] == pytest.approx([1] * 11, abs=0.01)


@pytest.mark.parametrize("step", [0.0, 0.3, 1.7, 25.0])
def test_camera_shifts_sum_to_the_pan_past_a_target_that_keeps_its_place(step):
    world = Frame(texture(5, (900, 400), 10))
    images = [world.sample(Box(step * i, step * i / 4, 320, 240), (320, 240)) for i in range(21)]
    for image in images:
        image[80:180, 140:190] = texture(2, (50, 100))
    shifts = [camera_shift(*pair) for pair in itertools.pairwise(map(Frame, images))]
    assert np.sum(shifts, axis=0) == pytest.approx([-20 * step, -5 * step], rel=0.02, abs=0.7)


def test_unrelated_pictures_give_no_camera_shift():
    assert camera_shift(Frame(texture(1, (320, 240))), Frame(texture(2, (320, 240)))) == (0, 0)


@pytest.mark.parametrize(("slope", "signed"), [((2, 0), 0), ((-2, 0), 9), ((1, 2), 3), ((1, -2), 15)])
def test_fhog_of_a_ramp_by_hand(slope, signed):
    """One orientation has all the energy, so each of its four normalised values is clipped to 0.2."""
    y, x = np.mgrid[:32, :32]
    cell = fhog(np.dstack([100 + slope[0] * x + slope[1] * y] * 3).astype(np.uint8))[4, 4]
    expected = np.zeros(27)
    expected[[signed, 18 + signed % 9]] = 0.5 * 4 * 0.2
    assert cell[:27] == pytest.approx(expected)
    assert cell[28:] == pytest.approx([0.2357 * 0.2] * 4)


@pytest.mark.parametrize("shape", [(6, 8), (5, 7)])
def test_the_gaussian_kernel_equals_its_definition(shape):
    x, z = np.random.default_rng(0).random((2, *shape, 3), np.float32)
    distances = [((x - np.roll(z, (-r, -c), (0, 1))) ** 2).mean() for r, c in np.ndindex(shape)]
    kernel = np.fft.irfft2(gaussian_kernel(spectrum(x), spectrum(z), shape), shape)
    assert kernel.ravel() == pytest.approx(np.exp(-np.array(distances) / KERNEL_SIGMA**2), abs=1e-4)


def test_spatial_correlation_equals_its_definition():
    rng = np.random.default_rng(0)
    features, weights = rng.random((10, 11, 32), np.float32), rng.random((8, 8, 32), np.float32)
    expected = [(features[r : r + 8, c : c + 8] * weights).sum() for r, c in np.ndindex(3, 4)]
    assert correlate(features, weights).ravel() == pytest.approx(expected, rel=1e-4)


def test_haar_features_are_weighted_means():
    image, box = np.zeros((80, 80, 3), np.uint8), Box(20, 20, 40, 40)
    image[:, 40:] = 100
    halves = HaarFeatures.of(box, 40, [[(Box(0, 0, 0.5, 1), -1), (Box(0.5, 0, 0.5, 1), 1)]])
    shifts = Shifts.of(np.array([(0, 0), (1, 0), (5, 3)]))
    assert halves.measure(Frame(image), box, shifts)[0] == pytest.approx([100, 95, 75])


def test_struck_keeps_its_budget_and_its_constraints():
    (frames, truth), tracker = drifting(60), alone("struck").tracker
    state = tracker.start(frames[0], truth[0])
    for frame in frames[1:]:
        state = tracker.learn(tracker.locate(state, frame), frame)
    supports = state.svm.supports
    used = supports.pattern != FREE
    assert 10 < used.sum() <= BUDGET
    assert ((supports.beta[used] > 0) == (supports.sample[used] == 0)).all()
    assert np.bincount(supports.pattern[used], supports.beta[used]) == pytest.approx(0, abs=1e-6)


def test_nano_names_the_files_that_it_needs(tmp_path):
    with pytest.raises(InputError, match="nano_weights"):
        make_tracker(make_config({"tracker": "nano", "nano_weights": tmp_path}))


def test_nano_follows_a_moving_patch():
    if "PTAV_NANO_WEIGHTS" not in os.environ:
        pytest.skip("set PTAV_NANO_WEIGHTS to a folder with NanoTrack's weights")
    frames, truth = drifting(40)
    config = make_config({"tracker": "nano", "verifier": "none", "nano_weights": os.environ["PTAV_NANO_WEIGHTS"]})
    assert list(Pipeline(config).run(frames, truth[0]))[-1].estimate.box.iou(truth[-1]) > 0.6


def test_it_compiles_where_no_cache_can_be_written():
    code = (
        "import numba.core.caching as c\n"
        "for kind in vars(c).values():\n"
        "    if hasattr(kind, 'ensure_cache_path'): kind.ensure_cache_path = lambda self: open('/')\n"
        "import numpy\n"
        "from ptav_ros.trackers.correlation import peak\n"
        "print(peak(numpy.eye(3))[2], peak.stats.cache_path)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1.0", "None"]
