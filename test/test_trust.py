"""Less evidence never gives a better state."""

import pytest
from footage import drifting, patch_at
from hypothesis import given, settings
from hypothesis import strategies as st
from test_loop import FRAMES, TRUTH, held, play, started, unsure

from ptav_ros.box import Box
from ptav_ros.config.tracking import LoopConfig
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Feedback, State
from ptav_ros.loop.trust import Evidence, judge

chances = st.floats(0, 1) | st.sampled_from([0.5, 0.8, 0.9, 0.99, 0.9999])
seconds = st.floats(0, 4)
evidence = st.builds(Evidence, chances, chances, st.booleans(), seconds, seconds, st.booleans())
configs = st.builds(LoopConfig, sure=st.floats(0.5, 0.999), verified_for=st.floats(0.1, 3), lost_after=seconds)


@settings(max_examples=600)
@given(evidence, evidence, configs, st.floats(0.5, 0.9), st.booleans())
def test_less_evidence_never_gives_a_better_state_or_confidence(a, b, config, chance_match, unverified):
    more = Evidence(*map(max, a[:3], b[:3]), *map(min, a[3:5], b[3:5]), a.recognised or b.recognised)
    best, other = (judge(evidence, config, chance_match, unverified) for evidence in (more, a))
    assert best.state <= other.state
    assert best.confidence >= other.confidence


@given(evidence, configs)
def test_with_a_verifier_tracking_needs_a_recent_word_for_an_unbroken_track(evidence, config):
    if judge(evidence, config, 0.5, unverified=False).state == State.TRACKING:
        assert evidence.vouched
        assert evidence.word_age <= config.verified_for


def test_a_verifier_that_falls_silent_lowers_the_state_for_good():
    side = started()
    play(side, 1, 3)
    side.receive(Feedback(1, side.request().frame, held()))
    frames, boxes = drifting(200)
    estimates = [side.track(frames[number], number / 30) for number in range(4, 200)]
    assert {estimate.state for estimate in estimates[:29]} == {State.TRACKING}
    assert {estimate.state for estimate in estimates[31:]} == {State.UNCERTAIN}
    assert estimates[-1].box.iou(boxes[-1]) > 0.5


@pytest.mark.parametrize("cut", [False, True], ids=["a gap", "a jump back"])
def test_after_a_break_nothing_is_tracking_or_learned_until_a_later_frame_is_verified(cut):
    side = started(verified_for=10)
    play(side, 1, 3)
    earlier = side.request()
    learned = side.history.newest.belief.state.appearance
    if cut:
        side.cut()
    start = 0.2 if cut else 1.2
    side.track(FRAMES[4], start)
    side.receive(Feedback(1, earlier.frame, held()))
    assert side.track(FRAMES[5], start + 0.03).state == State.UNCERTAIN
    assert side.history.newest.belief.state.appearance is learned
    later = side.request()
    assert (later.lost, later.unverified_for) == (True, float("inf"))
    side.receive(Feedback(1, later.frame, held(TRUTH[5])))
    assert side.track(FRAMES[6], start + 0.06).state == State.TRACKING


def test_with_no_verifier_only_the_same_picture_is_tracking_after_a_gap():
    same, other = started(unverified=True), started(unverified=True)
    assert same.track(FRAMES[0], 5.0).state == State.TRACKING
    blurred = Frame(FRAMES[0].pixels // 2 + patch_at(None, None) // 2 // 3 + patch_at(150, 90) // 3)
    assert State.TRACKING not in {other.track(blurred, 5.0 + number / 30).state for number in range(5)}


@pytest.mark.parametrize(
    ("finding", "state"),
    [(unsure(), State.UNCERTAIN), (held(Box(10, 10, 40, 48)), State.UNCERTAIN), (held(TRUTH[1]), State.TRACKING)],
    ids=["not the target", "the target is elsewhere", "the target"],
)
def test_a_reply_counts_after_its_frame_has_left_the_history(finding, state):
    side = started(history=4)
    play(side, 1, 1)
    request = side.request()
    play(side, 2, 20)
    side.receive(Feedback(1, request.frame, finding))
    assert play(side, 21, 21)[0].state == state


def test_the_operator_confirms_only_a_candidate_that_they_can_have_seen():
    side = started(lost_after=10)
    with pytest.raises(InputError, match="TRACKING"):
        side.confirm()
    play(side, 1, 2)
    side.receive(Feedback(1, side.request().frame, unsure(Box(10, 10, 40, 48))))
    play(side, 3, 3)
    side.receive(Feedback(1, side.request().frame, unsure(TRUTH[3])))
    with pytest.raises(InputError, match="only just"):
        side.confirm()
    play(side, 4, 40)
    superseded = side.request()
    side.confirm()
    side.receive(Feedback(1, superseded.frame, unsure()))
    assert play(side, 41, 41)[0].state == State.TRACKING
    assert side.request().confirmed
    assert side.regains == 1
    play(side, 42, 79)
    assert not side.request().confirmed


def test_a_repeated_picture_is_noticed():
    side = started()
    facts = []
    for number, frame in enumerate([FRAMES[1], Frame(FRAMES[1].pixels.copy()), FRAMES[2]], 1):
        side.track(frame, number / 30)
        facts.append(side.facts.repeated)
    assert facts == [False, True, False]
