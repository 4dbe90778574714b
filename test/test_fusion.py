"""The default verifier's reasoning, with no network."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.evaluation import calibration
from ptav_ros.evaluation.samples import Boxes, Sample, Seen, labelled, read_samples, write_samples
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.loop.messages import Lesson
from ptav_ros.verifiers.fusion import phases
from ptav_ros.verifiers.fusion.appearance import Appearance
from ptav_ros.verifiers.fusion.crossing import Outcome, decide
from ptav_ros.verifiers.fusion.learning import merit
from ptav_ros.verifiers.fusion.memory import IdentityMemory
from ptav_ros.verifiers.fusion.motion import Motion
from ptav_ros.verifiers.fusion.observation import Observation
from ptav_ros.verifiers.fusion.phases import Check, Phase, Progress, advance
from ptav_ros.verifiers.fusion.score import TERMS, read_score, score_text
from ptav_ros.verifiers.fusion.size import ExpectedSize

BOUNDS, PERSON = Box(0, 0, 640, 480), Box(0, 0, 30, 80)


def walk(chances, phase=Phase.HOLDING, step=0.25):
    progress, names = Progress(phase, 0.0), []
    for number, chance in enumerate(chances, 1):
        progress = advance(progress, number * step, Check(chance))
        names.append(progress.phase.name[:4])
    return " ".join(names)


def test_the_verifiers_reasoning_needs_no_network_library():
    code = "import sys, ptav_ros.verifiers.fusion.verifier; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_one_bad_check_is_a_doubt_and_several_are_a_loss():
    assert walk([1, 0, 1]) == "HOLD DOUB HOLD"
    assert walk([0, 0, 0, 0, 0], step=phases.DOUBT_SECONDS / 2.5) == "DOUB DOUB DOUB SEAR SEAR"


def test_a_return_takes_two_sightings_and_then_a_probation():
    assert walk([1] * 5, Phase.SEARCHING, phases.PROBATION_SECONDS / 2) == "CONF PROB PROB HOLD HOLD"
    assert walk([1, 1, 0.2, 0], Phase.SEARCHING) == "CONF PROB CONF SEAR"


def test_a_crossing_lasts_while_it_is_contested_and_is_otherwise_decided_in_time():
    crossing = advance(Progress(Phase.HOLDING, 0.0), 1.0, Check(0.99, suspect=True))
    assert crossing == (Phase.CROSSING, 1.0)
    assert advance(crossing, 1.2, Check(0.99, suspect=True)) == crossing
    assert advance(crossing, 3.5, Check(0.99, contested=True)) == crossing
    assert advance(crossing, 9.0, Check(0.99, contested=True)).phase == Phase.CONFIRMING
    assert advance(crossing, 9.0, Check(0.99, suspect=True)).phase == Phase.HOLDING
    assert advance(crossing, 1.2, Check(0.99, elsewhere=True)).phase == Phase.CONFIRMING


@pytest.mark.parametrize("event", phases.Event)
def test_only_the_operator_makes_a_target_held_with_no_check(event):
    assert phases.AFTER[event].is_held == (event == phases.Event.CONFIRMED)


def test_a_mask_is_learned_only_as_far_as_it_deserves():
    plain = Observation(True, presence=8, quality=0.9)
    assert merit(plain, 0.99) == (True, True, True)
    assert merit(plain, 0.85) == (True, False, False)
    assert merit(plain._replace(waning=0.6, deformation=0.5), 0.99) == (True, True, False)
    assert not any(merit(plain._replace(swelling=0.8), 0.99))


def test_a_crossing_is_decided_by_looks_and_course_for_both():
    score = read_score("fusion")
    target = Observation(True, 8, 0.9, likeness=0.9, deep_margin=0.8, colour_margin=1.0, spread=1.0)
    stranger = target._replace(likeness=-0.5, deep_margin=-0.3, colour_margin=-0.8, likeness_drop=1.0)
    twin = target._replace(likeness=0.1, deep_margin=0.0, colour_margin=0.0)
    assert decide(target, stranger, score) == Outcome.KEPT
    assert decide(stranger, target, score) == Outcome.SWAPPED
    assert decide(twin, twin._replace(surprise=2.0), score) == Outcome.KEPT
    assert decide(twin._replace(surprise=2.0), twin, score) == Outcome.SWAPPED
    assert decide(twin._replace(surprise=0.3), twin, score) == Outcome.UNDECIDED


def test_a_candidate_that_it_cannot_tell_is_followed_but_never_held():
    assert set(walk([0.7] * 100, Phase.SEARCHING).split()) == {"CONF"}


@given(st.sampled_from(Phase), st.floats(0, 5), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_a_lower_score_never_holds_where_a_higher_one_does_not(phase, age, a, b, elsewhere):
    low, high = (advance(Progress(phase, 0.0), age, Check(chance, elsewhere)).phase for chance in sorted((a, b)))
    assert high.is_held >= low.is_held
    assert not (elsewhere and high.is_held)


def looks(person, side=0, seed=0):
    """People share a part of their looks, and each side of one shares a further part."""

    def vector(kind):
        parts = [
            (3.0, [kind]),
            (1.2, [kind, 1, person]),
            (1.0, [kind, 2, person, side]),
            (0.4, [kind, 3, seed, person]),
        ]
        return sum(8 * share * np.random.default_rng(key).normal(size=256) for share, key in parts).astype(np.int8)

    return Appearance(vector(1), vector(2))


def test_the_target_is_told_from_everyone_seen_beside_it():
    memory = IdentityMemory(looks(0))
    alone = memory.compare(looks(1, seed=9)).likeness
    for person in (1, 2, 3):
        memory.add_distractor(looks(person))
    assert memory.compare(looks(0, seed=9)).likeness > 0.5
    assert memory.compare(looks(1, seed=9)).likeness < -0.5 < 0 < alone
    assert memory.compare(looks(7)).likeness < 0.1


def test_a_side_that_was_seen_once_is_still_known_after_minutes_of_another():
    memory = IdentityMemory(looks(0))
    for number in range(600):
        memory.offer_view(looks(0, side=1 if number == 2 else 0, seed=number), number / 2)
    assert memory.compare(looks(0, 1, seed=999)).deep_closeness > memory.compare(looks(0, 2)).deep_closeness + 1


def test_the_views_just_before_a_loss_are_not_learned():
    memory = IdentityMemory(looks(0))
    memory.offer_view(looks(1), 0.0)
    memory.withdraw_views()
    memory.offer_view(looks(0), 10.0)
    assert memory.take_lessons() == ()


@given(st.lists(st.tuples(st.sampled_from(["view", "distractor", "confirm"]), st.integers(0, 5)), max_size=30))
def test_its_lessons_rebuild_the_same_memory(events):
    memory, kept = IdentityMemory(looks(0)), {}
    for number, (event, person) in enumerate(events):
        appearance = looks(person, seed=number)
        if event == "view":
            memory.offer_view(appearance, number)
        else:
            (memory.add_distractor if event == "distractor" else memory.confirm_view)(appearance)
        kept.update(memory.take_lessons())
    rebuilt = IdentityMemory(looks(0), [Lesson(*item) for item in kept.items()])
    assert rebuilt.compare(looks(2, 1)) == memory.compare(looks(2, 1))


def test_a_confirmed_view_overrules_a_distractor_that_was_the_target():
    memory = IdentityMemory(looks(0))
    memory.add_distractor(looks(0, side=1))
    memory.add_distractor(looks(1))
    memory.confirm_view(looks(0, side=1, seed=5))
    assert memory.distractors == 1
    assert memory.compare(looks(0, side=1, seed=6)).likeness > 0.5


def walked(speed, pan=0.0):
    motion = Motion()
    for time in np.arange(0, 2.01, 0.25):
        motion.see(PERSON.shifted(200 + (speed + pan) * time, 200), (pan * time, 0.0), time)
    return motion


def test_a_place_that_the_target_could_not_have_reached_surprises_until_time_has_passed():
    ahead, far = PERSON.shifted(300, 200), PERSON.shifted(20, 20)
    near_soon, far_soon, far_later = (
        walked(40).reach(box, PERSON, (0.0, 0.0), time, BOUNDS) for box, time in ((ahead, 2.5), (far, 2.5), (far, 30))
    )
    assert near_soon.surprise < 0.1 < far_later.surprise < 1.5 < 3 < far_soon.surprise
    assert far_later.spread > far_soon.spread


def test_the_cameras_movement_is_not_the_targets():
    expected, _ = walked(0, pan=50).predict(PERSON, (-100.0, 0.0), 4.0, BOUNDS)
    assert expected == pytest.approx(PERSON.shifted(100, 200))


def test_one_who_left_is_expected_at_the_edge_that_they_left_by():
    assert walked(200).predict(PERSON, (0.0, 0.0), 8.0, BOUNDS)[0].cx == BOUNDS.right


@pytest.mark.parametrize(("zoom", "swollen"), [(1.0, True), (1.1, False)], ids=["creeping", "coming nearer"])
def test_slow_growth_is_swelling_unless_the_fast_tracker_measured_it(zoom, swollen):
    size, box = ExpectedSize(PERSON, PERSON.area), PERSON
    for _ in range(12):
        box = box.scaled(1.1)
        size.zoom(zoom)
        size.follow(box, box.area, 1.0, 0.25)
    assert (size.swelling(box.area) > 0.8) == swollen


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Expecting value"),
        ("[]", "cannot use"),
        ('{"version": 2}', "newer"),
        ('{"version": "1"}', "no quotes"),
        ('{"version": 1, "fusion": {"continuing": []}}', "cannot use"),
        ('{"version": 1}', "no entry 'fusion'"),
        ('{"version": 1, "fusion": {"continuing": {"bais": 1}}}', "'bais' is not one of"),
        ('{"version": 1, "fusion": {"continuing": {"bias": NaN}}}', "finite"),
        ('{"version": 1, "fusion": {"continuing": 3}}', "cannot use"),
    ],
)
def test_a_score_file_that_cannot_be_used_says_why(tmp_path, text, cause):
    (tmp_path / "score.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_score("fusion", str(tmp_path / "score.json"))


def test_version_1_of_score_files(tmp_path):
    weights = {"continuing": {"bias": -1, "presence": 0.5}, "returning": {"bias": -3}}
    names = "margin", "drawn_size", "drawn_place", "centre_gain", "growth_gain", "shrink_gain"
    content = {"version": 1, "fusion": weights, "framing": dict.fromkeys(names, 0.5)}
    (tmp_path / "score.json").write_text(json.dumps(content), encoding="utf-8-sig")
    score = read_score("fusion", str(tmp_path / "score.json"))
    assert score.chance(Observation(True, presence=2)) == 0.5
    assert score.chance(Observation(False, presence=2)) < 0.05


def made_up_samples(count):
    """The labels are drawn a tenth larger than the masks."""
    boxes = Boxes(PERSON, PERSON, PERSON, PERSON.scaled(1.1))
    rng, samples = np.random.default_rng(0), []
    for number in range(count):
        presence, quality = rng.normal(size=2)
        is_target = rng.random() < 1 / (1 + np.exp(1 - 2 * presence + quality))
        samples.append(
            Sample(f"video{number % 5}", bool(is_target), boxes, Observation(number % 2 == 0, presence, quality))
        )
    return samples


def test_a_fit_finds_the_weights_keeps_their_signs_and_survives_its_files(tmp_path):
    write_samples(tmp_path / "samples.csv", made_up_samples(4000))
    zero = calibration.COMMON_SENSE._replace(continuing=np.zeros(len(TERMS)), returning=np.zeros(len(TERMS)))
    samples = read_samples(tmp_path / "samples.csv")
    (tmp_path / "score.json").write_text(score_text(calibration.fit(samples, {"fusion": zero}), {}))
    fitted = read_score("fusion", str(tmp_path / "score.json"))
    weights = dict(zip(TERMS, fitted.continuing, strict=True))
    assert weights["presence"] == pytest.approx(1.7, abs=0.25)
    assert weights["quality"] == 0
    assert fitted.framing.margin == pytest.approx(np.log(1.1), abs=0.01)
    figures = calibration.validate(samples, zero, zero)
    assert figures["continuing, refitted"]["log_loss"] < 0.5 < figures["continuing, before"]["log_loss"]


def test_footage_with_no_loss_leaves_the_weights_for_a_return_alone():
    shipped = read_score("fusion")
    refitted = calibration.fit([s for s in made_up_samples(200) if s.observation.continues], {"fusion": shipped})[
        "fusion"
    ]
    assert refitted.returning == pytest.approx(shipped.returning)
    assert refitted.continuing != pytest.approx(shipped.continuing)


def test_observations_are_labelled_until_a_stranger_has_been_held_for_a_second():
    sequence = Sequence("walk", (), np.tile(PERSON, (60, 1)).astype(float), stated_fps=10)
    boxes = [PERSON, PERSON.shifted(18, 0), Box(0, 50, 30, 30)] + [PERSON.shifted(100, 0)] * 50
    samples = labelled(
        sequence, [Seen(frame, box, Observation(True), 0.99, box, box, box) for frame, box in enumerate(boxes)]
    )
    assert [sample.is_target for sample in samples] == [True, True] + [False] * 11
