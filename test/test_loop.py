"""The tracking side, with the replies written out."""

import gc
import itertools
import tracemalloc

import pytest
from footage import drifting, patch_at
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.box import Box
from ptav_ros.config.tracking import LoopConfig
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Feedback, Finding, State, Verdict, View
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import TargetVerifier, Verifier, VerifyingSide
from ptav_ros.offline import live_rows, revised_rows
from ptav_ros.trackers.agile import Agile
from ptav_ros.trackers.classic.staple import Staple

FRAMES, TRUTH = drifting(80)
VIEWS = (View.following(100, 32),)


def held(box=None, interval=1):
    return Finding(Verdict.HELD, box, 0.999, VIEWS, interval)


def unsure(box=None):
    return Finding(Verdict.UNSURE, box, 0.1, VIEWS)


def started(tracker=None, box=TRUTH[0], unverified=False, **config):
    """A side on frame 0 whose verifier has been introduced."""
    side = TrackingSide(tracker or Agile(), LoopConfig(**config), unverified=unverified)
    side.track(FRAMES[0], 0.0)
    side.set_target(box)
    assert side.request().introduces
    side.receive(Feedback(side.target_id, 0, held()))
    return side


def play(side, first, last):
    return [side.track(FRAMES[number], number / 30) for number in range(first, last + 1)]


def test_it_is_idle_without_a_target():
    side = started()
    side.clear_target()
    assert (play(side, 1, 1)[0].state, side.target_id, side.request()) == (State.IDLE, 0, None)


@pytest.mark.parametrize("lag", [0, 3, 25])
@pytest.mark.parametrize("kind", [Staple, Agile])
def test_trace_back_gives_exactly_an_uninterrupted_run_from_the_corrected_box(kind, lag):
    tracker, corrected = kind(), TRUTH[10].shifted(3, -2)
    side = started(tracker, verifier_timeout=10, verified_for=10, replay_frames=8)
    play(side, 1, 10)
    assert side.request().frame == 10
    play(side, 11, 10 + lag)
    side.receive(Feedback(side.target_id, 10, held(corrected)))
    play(side, 11 + lag, 45)

    state, expected = tracker.start(FRAMES[0], TRUTH[0]), []
    for number in range(1, 46):
        frame = FRAMES[number]
        state = tracker.move(state, frame, corrected) if number == 10 else tracker.locate(state, frame)
        state = tracker.learn(state, frame) if number == 10 or tracker.learns_between_checks else state
        expected.append(state.box)
    assert [side.history.get(number).belief.state.box for number in range(1, 46)] == expected


def test_a_target_set_on_a_past_frame_is_tracked_forward_and_is_uncertain_until_it_catches_up():
    side = TrackingSide(Staple(), LoopConfig(replay_frames=8), unverified=True)
    play(side, 0, 40)
    side.set_target(TRUTH[5], frame=5)
    estimates = play(side, 41, 50)
    assert estimates[0].state != State.TRACKING
    assert estimates[-1].state == State.TRACKING
    assert estimates[-1].box == play_from(5, 50)


@pytest.mark.parametrize(("kind", "replayed"), [(Staple, 2), (Agile, 8)])
def test_a_slower_tracker_replays_fewer_frames_at_a_time(kind, replayed):
    side = TrackingSide(kind(), LoopConfig())
    play(side, 0, 40)
    side.set_target(TRUTH[5], frame=5)
    assert [number for number in range(41) if side.history.get(number).belief] == list(range(5, 6 + replayed))


def play_from(first, last):
    side = TrackingSide(Staple(), LoopConfig(), unverified=True)
    play(side, first, first)
    side.set_target(TRUTH[first])
    return play(side, first + 1, last)[-1].box


def test_a_refused_box_leaves_the_target():
    side = started(history=5)
    play(side, 1, 10)
    for box, frame in ((Box(1000, 0, 10, 10), None), (TRUTH[0], 0)):
        with pytest.raises(InputError):
            side.set_target(box, frame)
    assert (side.target_id, play(side, 11, 11)[0].state) == (1, State.TRACKING)


def test_nothing_is_learned_while_unsure_and_doubt_turns_into_loss():
    side = started(Staple(), lost_after=0.5)
    play(side, 1, 5)
    side.request()
    play(side, 6, 8)
    side.receive(Feedback(1, 5, unsure()))
    states = [estimate.state for estimate in play(side, 9, 25)]
    assert states == [State.UNCERTAIN] * 11 + [State.LOST] * 6
    assert side.history.newest.belief.state.filter is side.history.get(4).belief.state.filter
    side.request()
    side.receive(Feedback(1, 25, held(TRUTH[25])))
    assert play(side, 26, 26)[0].state == State.TRACKING


def test_one_request_is_in_flight_until_it_times_out():
    side = started()
    sent = [number for number in range(1, 70) if play(side, number, number) and side.request()]
    assert sent[0] == 1
    assert all(30 <= b - a <= 31 for a, b in itertools.pairwise(sent))
    assert not side.is_verified(69 / 30)


def test_requests_keep_the_verifiers_interval():
    side, sent = started(), []
    for number in range(1, 25):
        if play(side, number, number) and side.request():
            sent.append(number)
            side.receive(Feedback(1, number, held(interval=10)))
    assert sent == [1, 11, 21]


def test_a_rest_is_cut_short_when_the_target_vanishes_but_not_to_nothing():
    side = started()
    play(side, 1, 1)
    side.receive(Feedback(1, side.request().frame, held()._replace(rest=0.5)))
    asked = []
    for number in range(2, 6):
        side.track(Frame(patch_at(None, None)), number / 30)
        asked.append(side.request() is not None)
    assert asked == [False, False, True, False]


@pytest.mark.parametrize("partly_hidden", [False, True])
def test_the_tracker_does_not_learn_from_a_half_hidden_target(partly_hidden):
    side = started()
    play(side, 1, 1)
    before = side.history.newest.belief.state.appearance
    side.receive(Feedback(1, side.request().frame, held(TRUTH[1])._replace(partly_hidden=partly_hidden)))
    assert (side.history.newest.belief.state.appearance is before) == partly_hidden


def test_a_restarted_verifier_is_given_the_first_frame_again():
    side = started()
    play(side, 1, 1)
    side.receive(Feedback(1, side.request().frame, Finding(Verdict.UNKNOWN_TARGET)))
    assert play(side, 2, 2)[0].state == State.TRACKING
    again = side.request()
    assert (again.introduces, again.box) == (True, TRUTH[0])


@given(
    st.lists(st.tuples(st.integers(1, 20), st.integers(0, 40), st.sampled_from([0, 1, 2]), st.sampled_from(Verdict)))
)
def test_late_repeated_and_foreign_replies_change_nothing(noise):
    def run(noise):
        side, estimates, answered = started(), [], 0
        for number in range(1, 21):
            estimates += play(side, number, number)
            if number % 4 == 0:
                answered = side.request().frame
                side.receive(Feedback(1, answered, held(TRUTH[number])))
            for when, frame, target, verdict in noise:
                if when == number and (target != 1 or not answered < frame <= number):
                    side.receive(Feedback(target, frame, Finding(verdict, Box(5, 5, 20, 20), 0.9, VIEWS)))
        return estimates

    assert run(noise) == run([])


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["frame", "frame", "reply", "doubt", "set", "clear", "cut", "resize"]), st.integers(0, 9)
        )
    )
)
def test_any_order_of_events_leaves_an_honest_estimate(events):
    side, asked, number = started(history=6, replay_frames=2), [], 0
    for event, n in events:
        if event in ("frame", "resize"):
            number += 1
            frame = FRAMES[number % 80] if event == "frame" else Frame(FRAMES[0].sample(FRAMES[0].bounds, (160, 120)))
            side.track(frame, number / 3)
            asked += filter(None, [side.request()])
        elif event in ("reply", "doubt") and asked:
            request = asked[-1 - n % len(asked)]
            side.receive(
                Feedback(request.target_id, request.frame, held(Box(20, 20, 30, 30)) if event == "reply" else unsure())
            )
        elif event == "set" and side.history.get(number - n):
            side.set_target(Box(30, 30, 40, 40), number - n)
        elif event in ("clear", "cut"):
            side.clear_target() if event == "clear" else side.cut()
        state, box, confidence = side.estimate
        assert (state == State.IDLE) == (side.target_id == 0)
        assert (box is not None) == (state in (State.TRACKING, State.UNCERTAIN))
        assert 0 <= confidence <= 1


def test_a_new_resolution_rescales_the_box_and_discards_pending_replies():
    side = started()
    play(side, 1, 5)
    request, large = side.request(), Box(0, 0, 640, 480)
    side.track(Frame(FRAMES[6].sample(FRAMES[6].bounds, (640, 480))), 6 / 30)
    side.receive(Feedback(1, request.frame, held(Box(5, 5, 20, 20))))
    assert side.estimate.state == State.TRACKING
    assert side.estimate.box.iou(TRUTH[6].mapped(FRAMES[0].bounds, large)) > 0.8
    assert side.track(Frame(patch_at(0, 0, (640, 360))), 7 / 30).state == State.IDLE


def test_a_selection_is_adopted_unless_the_verifier_holds_the_target():
    elsewhere = Box(10, 10, 40, 48)
    alone, verified, doubted = started(unverified=True), started(), started()
    for side, finding in ((alone, None), (verified, held()), (doubted, unsure())):
        play(side, 1, 5)
        side.request()
        if finding:
            side.receive(Feedback(1, 5, finding))
        side.adopt(1, 5, elsewhere)
    assert alone.estimate[:2] == (State.TRACKING, elsewhere)
    assert verified.estimate.box.iou(TRUTH[5]) > 0.8
    assert doubted.estimate[:2] == (State.UNCERTAIN, elsewhere)


class Oracle(Verifier, TargetVerifier):
    welcome = held()

    def introduce(self, request):
        return self

    def verify(self, request):
        return held(TRUTH[request.frame])


@pytest.mark.parametrize(
    ("delay", "revised", "exact"), [(0, False, range(1, 13)), (0.1, False, []), (0.1, True, [3, 6, 9])]
)
def test_offline_replies_come_after_the_delay(delay, revised, exact):
    side = TrackingSide(Agile(), LoopConfig(history=5))
    rows = live_rows(side, VerifyingSide(Oracle()), FRAMES[:13], TRUTH[0], 30, delay)
    boxes = [row.estimate.box for row in (revised_rows(side, rows) if revised else rows)]
    assert [number for number in range(1, 13) if boxes[number] == TRUTH[number]] == list(exact)


def test_memory_is_flat_while_the_verifier_is_stalled():
    side, sizes = started(history=20), []
    for number in range(1, 20_001):
        if number == 19_000:
            tracemalloc.start()
        side.track(Frame(FRAMES[0].pixels), number / 30)
        side.request()
        if number in (19_200, 20_000):
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(side.history) == 20
    assert sizes[1] < 1.02 * sizes[0]
