"""The follower, on made-up locations."""

import math
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.controller import HARD_STOP, Goal, approach, next_command
from ptav_ros.following.follower import PERIOD, Follower
from ptav_ros.following.messages import Command, Location
from ptav_ros.loop.messages import State

AHEAD = Location(1, State.TRACKING, range=5.0)
UNVERIFIED = Location(1, State.UNCERTAIN, unverified=True)
goals = st.builds(Goal, st.floats(-1.5, 1.5), st.floats(-9, 9), st.floats(-9, 1e3), st.floats(0, 1), st.floats(0, 2))


@given(st.sampled_from(["ground", "drone"]), st.lists(st.tuples(goals, st.floats(0, 5), st.integers(1, 30))))
def test_commands_keep_their_limits_and_leave_room_to_stop(profile, steps):
    config, last = FollowerConfig(profile=profile), Command()
    for goal, seconds, repeats in steps:
        for _ in range(repeats):
            command = next_command(config, approach(config, goal, goal.gap, last.forward), last, seconds)
            assert -config.max_reverse <= command.forward <= config.max_speed
            assert abs(command.yaw) <= config.max_yaw_rate
            assert abs(command.climb) <= (config.max_climb if profile == "drone" else 0)
            assert abs(command.forward) <= abs(last.forward) + config.max_acceleration * min(seconds, 0.1) + 1e-9
            if command.forward > 0:
                braking = command.forward**2 / (2 * config.max_acceleration)
                assert goal.gap - braking >= HARD_STOP * config.distance - 1e-9
            last = command


class Bench:
    """An enabled follower, which has been told that there is no target yet."""

    def __init__(self, unverified=False, **settings):
        self.follower = Follower(FollowerConfig(**settings), unverified)
        self.now = 0.0
        self.show(Location(0, State.IDLE), 1)
        self.enable()

    def enable(self):
        self.follower.enable(self.now, True)

    def show(self, location, seconds, age=0.02):
        """Every command in that time."""
        commands = []
        for _ in range(round(seconds / PERIOD)):
            self.now += PERIOD
            if location:
                self.follower.see(self.now, self.now - age, location)
            commands.append(self.follower.step(self.now))
        return commands

    def speed(self, location, seconds=1.5):
        return self.show(location, seconds)[-1].forward

    @property
    def says(self):
        return " ".join(self.follower.status)


@pytest.mark.parametrize("fault", [None, UNVERIFIED, AHEAD._replace(repeated=True)])
def test_silence_a_silent_verifier_and_a_frozen_picture_stop_it_within_half_a_second_until_they_end(fault):
    bench = Bench()
    assert bench.speed(AHEAD) > 1
    assert set(bench.show(fault, 3)[9:]) == {Command()}
    assert bench.says.startswith("stopped")
    assert bench.speed(AHEAD) > 0.5


def test_a_location_that_is_not_a_number_is_no_licence_to_move():
    for field in ("range", "azimuth", "elevation"):
        bench = Bench()
        assert bench.speed(AHEAD) > 1
        assert set(bench.show(AHEAD._replace(**{field: math.nan}), 1)[9:]) == {Command()}
        assert bench.speed(AHEAD) > 0.5


def test_a_still_scene_may_repeat_while_the_robot_stands_and_it_then_tries_only_a_few_centimetres():
    bench = Bench()
    still = AHEAD._replace(range=3.0, repeated=True)
    assert set(bench.show(still, 20)) == {Command()}
    assert bench.follower.status == ("following", "")
    assert 0.02 < PERIOD * sum(command.forward for command in bench.show(still._replace(range=5.0), 5)) < 0.25
    assert "frozen" in bench.says


def test_with_no_range_it_turns_and_does_not_advance():
    bench = Bench()
    command = bench.show(AHEAD._replace(range=None, azimuth=0.3, doubt="no depth"), 1)[-1]
    assert command.forward == 0 < command.yaw
    assert "no depth" in bench.says


@pytest.mark.parametrize(("seconds", "unverified", "resumes"), [(4, False, True), (9, False, False), (1, True, False)])
def test_after_a_long_loss_or_any_with_no_verifier_it_waits_to_be_enabled(seconds, unverified, resumes):
    bench = Bench(unverified)
    bench.show(AHEAD, 1)
    bench.show(Location(1, State.LOST), seconds)
    assert (bench.speed(AHEAD) > 0) == resumes
    bench.enable()
    assert bench.speed(AHEAD) > 0


def test_a_new_target_needs_a_new_enabling_even_one_that_overtakes_its_first_frame():
    bench = Bench()
    assert bench.speed(AHEAD) > 0
    bench.enable()  # It already is, so this says nothing of the next target.
    assert bench.speed(AHEAD._replace(target_id=2)) == 0
    bench.enable()
    assert bench.speed(AHEAD._replace(target_id=3)) > 0
    bench.show(Location(0, State.IDLE), 1)
    assert bench.speed(AHEAD._replace(target_id=4)) == 0


def test_a_lag_that_comes_and_goes_makes_few_starts_and_a_warning():
    bench, speeds = Bench(), []
    for _ in range(20):
        speeds += [command.forward for command in bench.show(AHEAD, 0.7, age=0.3) + bench.show(AHEAD, 0.05, age=0.4)]
    assert sum(before == 0 < after for before, after in pairwise([0, *speeds])) <= 2
    assert "the images lag" in bench.follower.status.warning


def test_a_steady_lag_under_the_timeout_is_followed_steadily():
    assert all(command.forward > 0 for command in Bench().show(AHEAD, 10, age=0.3))


@pytest.mark.parametrize(("distance", "first", "held"), [(3, 8, 8), (3, 1.5, 3), (1, 1.5, 1.5), (30, 13, 13)])
def test_with_no_range_source_the_first_size_stands_for_the_distance_unless_a_person_would_be_too_near(
    distance, first, held
):
    def speed(share):
        return Bench(distance=distance).speed(AHEAD._replace(range=share * held, first_range=first, rough=True))

    assert speed(1.0) == 0 < speed(1.2)


def test_it_backs_away_from_one_who_comes_nearer_or_when_asked_for_room_but_not_from_a_box_drawn_too_large():
    bench, near = Bench(), AHEAD._replace(range=2.0, rough=True)
    assert bench.speed(near) == 0
    assert bench.speed(near._replace(range=1.5)) < 0
    assert bench.speed(near._replace(range=1.5, doubt="one cue alone")) == 0
    assert bench.speed(near._replace(rough=False)) < 0
    bench.follower.config = replace(bench.follower.config, distance=4.0)
    assert bench.speed(near) < 0


@pytest.mark.parametrize("allowed", [0.0, 1.0])
def test_a_drone_sinks_no_further_than_it_may(allowed):
    bench = Bench(profile="drone", max_descent=allowed)
    bench.show(AHEAD, 1)
    commands = bench.show(AHEAD._replace(elevation=0.1), 2) + bench.show(AHEAD._replace(elevation=-0.3), 15)
    assert max(command.climb for command in commands) > 0.2
    assert PERIOD * sum(command.climb for command in commands) == pytest.approx(-allowed, abs=0.01)


def test_a_range_that_suddenly_rests_on_an_old_size_brakes_it_within_its_limit():
    bench, near = Bench(), AHEAD._replace(range=3.4)
    speeds = [bench.speed(near, 3), *(command.forward for command in bench.show(near._replace(range_age=1.2), 0.3))]
    assert speeds[0] > 0.8
    assert max(before - after for before, after in pairwise(speeds)) <= 1.5 * PERIOD + 1e-9
