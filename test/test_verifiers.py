import itertools

import numpy as np
import pytest
from footage import patch_at, person_at, write_sequence

from ptav_ros.box import Box
from ptav_ros.cli.main import main
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import State
from ptav_ros.loop.requests import introduce
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import VerifyingSide
from ptav_ros.pipeline import Pipeline
from ptav_ros.settings import make_config
from ptav_ros.simulation import scene
from ptav_ros.verifiers.fusion.score import read_score
from ptav_ros.verifiers.search import sweep, tiles


@pytest.fixture(scope="module")
def fusion(models):
    return Pipeline()


def run(pipeline, shots, delay=0.1):
    """The estimates at 10 frames a second."""
    return [row.estimate for row in pipeline.run((Frame(shot.image) for shot in shots), shots[0].box, 10, delay)]


def is_on(estimate, shot):
    return estimate.state == State.TRACKING and estimate.box.iou(shot.box) > 0.5


@pytest.mark.parametrize("side", [30, 100, 5000])
def test_tiles_cover_the_image_and_the_sweep_starts_near(side):
    bounds, last = Box(0, 0, 640, 360), Box(600, 300, 20, 20)
    corners = [Box(x, y, 1, 1) for x, y in itertools.product(range(0, 640, 9), range(0, 360, 9))]
    assert all(any(corner.share_in(tile) > 0.99 for tile in tiles(bounds, side)) for corner in corners[::7])
    assert last.share_in(next(sweep(last, bounds, side))) > 0.5


@pytest.mark.parametrize("verifier", ["fusion", "sam2", "siamese"])
def test_a_target_that_goes_is_lost_and_is_found_again_elsewhere(models, verifier):
    shots = (
        [person_at(2 - 0.02 * i) for i in range(8)]
        + [person_at(50)] * 30
        + [person_at(-2 + 0.02 * i) for i in range(20)]
    )
    estimates = run(Pipeline(make_config({"verifier": verifier})), shots)
    assert is_on(estimates[7], shots[7])
    assert State.TRACKING not in {estimate.state for estimate in estimates[10:38]}
    assert estimates[37].state == State.LOST
    assert is_on(estimates[-1], shots[-1])


@pytest.mark.parametrize(
    ("other", "frames"),
    [(scene.LOOK_ALIKE, 27), (scene.TARGET, 27), (scene.TARGET, 29)],
    ids=["similar", "identical", "identical, and their masks merge"],
)
def test_a_look_alike_that_crosses_is_not_taken_when_the_target_hides(fusion, other, frames):
    places = np.linspace(1.3, -1.3, frames)
    crossing = [person_at(y, [(other, 5.8, -y)]) for y in places]
    estimates = run(fusion, crossing + [person_at(50, [(other, 5.8, 1.3)])] * 25)
    assert estimates[frames - 1].box.iou(crossing[-1].box) > 0.5
    assert State.TRACKING not in {estimate.state for estimate in estimates[frames + 1 :]}


def test_a_look_alike_that_first_appears_while_the_target_is_hidden_is_refused(fusion):
    shots = [scene.shot(number) for number in range(0, 135, 3)]
    estimates = run(fusion, shots)
    assert all(
        e.state != State.TRACKING or (s.box and e.box.iou(s.box) > 0.1)
        for e, s in zip(estimates[18:], shots[18:], strict=True)
    )
    assert is_on(estimates[-1], shots[-1])


def test_a_slow_verifier_does_not_confirm_a_look_alike_that_crossed_between_its_replies(fusion):
    shots = [scene.shot(number) for number in range(0, 234, 3)]
    pairs = zip(run(fusion, shots, delay=0.3), shots, strict=True)
    overlaps = [e.box.iou(s.box) for e, s in pairs if e.state == State.TRACKING and s.visible > 0.75]
    assert len(overlaps) > 25
    assert min(overlaps) > 0.1


@pytest.mark.parametrize("seen", [5, 8])
def test_an_erased_target_is_lost_and_a_run_repeats_exactly(fusion, seen):
    frames = [Frame(patch_at(140, 100))] * seen + [Frame(patch_at(None, None))] * 22
    first, second = ([row.estimate for row in fusion.run(frames, Box(140, 100, 40, 48), fps=10)] for _ in range(2))
    assert State.TRACKING not in {estimate.state for estimate in first[seen:]}
    assert first[-1].state == State.LOST
    assert first == second


@pytest.mark.parametrize(
    "box", [Box(10, 50, 300, 5), Box(150, 110, 4, 4), Box(0, 0, 320, 240), Box(-100, -100, 110, 110)], ids=str
)
def test_a_box_of_an_odd_shape_can_be_verified(fusion, box):
    rows = list(fusion.run([Frame(patch_at(140, 100))] * 5, box, fps=10))
    assert all(np.isfinite(row.estimate.box).all() for row in rows)


def test_a_stored_target_is_lost_until_it_is_found(fusion):
    before, now = person_at(2), person_at(-1.5, [(scene.LOOK_ALIKE, 5.0, 2)])
    side, verifying, states = TrackingSide(fusion.tracker, fusion.config.loop), VerifyingSide(fusion.verifier), []
    side.track(Frame(now.image), 0.0)
    side.search_for(introduce(Frame(before.image), before.box))
    for number in range(1, 20):
        estimate = side.track(Frame(now.image), number / 10)
        assert estimate.state != State.TRACKING or is_on(estimate, now)
        states.append(estimate.state)
        if request := side.request():
            side.receive(verifying.answer(request))
    assert (states[0], states[-1]) == (State.LOST, State.TRACKING)


def sides(fusion, count=1):
    return [TrackingSide(fusion.tracker, fusion.config.loop, first_id=100 * n + 1) for n in range(count)]


def show(side, verifying, shot, number):
    estimate = side.track(Frame(shot.image), number / 10)
    if request := side.request():
        side.receive(verifying.answer(request))
    return estimate


def test_one_verifier_holds_two_targets_apart(fusion):
    verifying, both = VerifyingSide(fusion.verifier), sides(fusion, 2)
    shots = [person_at(1 - 0.02 * n, [(scene.LOOK_ALIKE, 5.0, -1.5)]) for n in range(14)]
    other = person_at(-1.5, outfit=scene.LOOK_ALIKE)
    for side, box in zip(both, (shots[0].box, other.box), strict=True):
        side.track(Frame(shots[0].image), 0.0)
        side.set_target(box)
    for number, shot in enumerate(shots[1:], 1):
        first, second = (show(side, verifying, shot, number) for side in both)
    assert is_on(first, shots[-1])
    assert is_on(second, other)


def after_standing_beside_a_twin(fusion):
    (side,), verifying = sides(fusion), VerifyingSide(fusion.verifier)
    together, alone = person_at(0.8, [(scene.TARGET, 5.0, -0.8)]), person_at(-0.8)
    side.track(Frame(together.image), 0.0)
    side.set_target(together.box)
    for number in range(1, 15):
        show(side, verifying, together, number)
    return side, verifying, together, alone


def test_a_twin_who_stood_beside_the_target_is_not_taken_even_by_a_restarted_verifier_until_it_is_confirmed(fusion):
    side, _, _, alone = after_standing_beside_a_twin(fusion)
    assert any(neighbour.box.iou(alone.box) > 0.5 for neighbour in side.neighbours.all)
    assert side.introduction.lessons

    # After a gap there are no tracks, so only what was learned of the twin stands against it.
    restarted = VerifyingSide(fusion.verifier)
    estimates = [show(side, restarted, alone, number) for number in range(100, 130)]
    assert State.TRACKING not in {estimate.state for estimate in estimates}
    assert estimates[-1].box.iou(alone.box) > 0.5

    side.confirm()
    assert all(is_on(show(side, restarted, alone, number), alone) for number in range(130, 145))
    assert side.regains == 1


def test_a_refused_twin_is_lost_at_once_and_never_taken(fusion):
    side, verifying, together, alone = after_standing_beside_a_twin(fusion)
    corners = np.concatenate(side.outline)
    assert Box.between(*corners.min(0), *corners.max(0)).iou(together.box) > 0.7

    for number in range(100, 125):
        show(side, verifying, alone, number)
    side.refuse()
    assert (side.estimate.state, side.outline) == (State.LOST, [])
    assert State.TRACKING not in {show(side, verifying, alone, number).state for number in range(125, 140)}
    assert any(box.iou(alone.box) > 0.5 for box in side.neighbours.boxes.values())


def test_the_verifier_rests_while_the_track_is_plain(fusion):
    shots = [person_at(0.004 * number) for number in range(60)]
    rows = list(fusion.run((Frame(shot.image) for shot in shots), shots[0].box, fps=30))
    assert all(is_on(row.estimate, shot) for row, shot in zip(rows, shots, strict=True))
    assert sum(row.verifier_ms > 0 for row in rows) < 12


def test_calibrating_writes_weights_that_track(models, tmp_path, capsys):
    write_sequence(tmp_path / "set" / "a", 12)
    out = tmp_path / "mine.json"
    assert main(["calibrate", str(tmp_path / "set"), "--out", str(out), "--jobs", "1"]) == 0
    assert "continuing, refitted" in capsys.readouterr().out
    pipeline = Pipeline(make_config({"fusion.weights": out}))
    assert pipeline.verifier.score.framing != read_score("fusion").framing
    shots = [person_at(0)] * 3
    assert is_on(run(pipeline, shots)[-1], shots[0])
