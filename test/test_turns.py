"""The shared verifier's order of work, and the tracker node's time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Window
from ptav_ros.loop.messages import Request
from ptav_ros.ros.stream_time import StreamClock
from ptav_ros.ros.turns import Click, Turns

BOX = Box(0, 0, 8, 8)


def request(target_id, frame=0):
    return Request(target_id, frame, BOX, BOX, {})


def click(tracker, number):
    return Click(tracker, number, Window(BOX, np.zeros((8, 8, 3), np.uint8)), 1, 1)


def test_only_the_newest_job_is_done_and_checks_go_before_clicks():
    turns = Turns()
    for job in (click("a", 1), request(1), request(2), click("b", 2), request(1, frame=5), click("a", 3)):
        turns.add(job)
    assert [job[:2] for job in iter(turns.take, None)] == [(1, 5), (2, 0), ("a", 3), ("b", 2)]


def test_checks_go_between_the_steps_of_a_click_until_a_later_one_replaces_it():
    turns = Turns()
    turns.add(click("a", 1))
    begun = turns.take()
    for frame in range(3):
        turns.add(request(1, frame))
        turns.add(click("b", frame))
        assert [job.frame for job in turns.during(begun)] == [frame]
    turns.add(click("a", 2))
    with pytest.raises(InputError, match="later click"):
        list(turns.during(begun))


@given(st.integers(1, 6), st.integers(0, 3))
def test_nobody_starves_when_all_ask_again_at_once(targets, clickers):
    turns = Turns()
    for job in [*map(request, range(targets)), *(click(str(n), n) for n in range(clickers))]:
        turns.add(job)
    order = []
    for _ in range(12 * (targets + bool(clickers))):
        job = turns.take()
        order.append(job[0])
        turns.add(job)
    assert [order.count(target) for target in range(targets)] == [12] * targets
    assert all(order.count(str(n)) == 12 // clickers for n in range(clickers))


@given(st.lists(st.tuples(st.integers(0, 10**10), st.floats(0, 5)), min_size=1))
def test_stream_time_never_goes_back(frames):
    clock, now, times = StreamClock(), 0.0, []
    for stamp, pause in frames:
        now += pause
        times.append(clock.advance(stamp, now))
    assert times == sorted(times)


def test_stream_time_follows_the_stamps_only_where_they_advance():
    clock = StreamClock()
    stamps = [0, 0, 50, 51, 51, 10, 12]  # in seconds, with an image every 5
    assert [clock.advance(s * 10**9, 5.0 * n) for n, s in enumerate(stamps)] == [0, 5, 10, 11, 16, 21, 23]
