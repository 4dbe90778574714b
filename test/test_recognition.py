"""With no verifier, the fast tracker must not vouch for what it has learned in the target's place."""

import cv2
import numpy as np
import pytest

from ptav_ros.config.tracking import LoopConfig
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import State
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.simulation import figures, scene
from ptav_ros.simulation.world import Camera, Prop, render
from ptav_ros.trackers.agile import Agile

FPS = 10
SHOT = render(Camera(width=320, height=240), [Prop(figures.person(scene.TARGET, 0), 4.0, 0.0, 1.75)])
WALL = cv2.resize(figures.wall()[..., :3], (320, 240))


def covered(share):
    """The wall has risen over that share of the person."""
    top = round(SHOT.box.bottom - share * 1.1 * SHOT.box.h)
    return Frame(np.vstack([SHOT.image[:top], WALL[top:]]) if share else SHOT.image)


def play(side, shares):
    start = side.history.newest.time if side.history.newest else 0.0
    return [side.track(covered(share), start + n / FPS).state for n, share in enumerate(shares, 1)]


def hidden_in(seconds):
    side = TrackingSide(Agile(), LoopConfig(), unverified=True)
    play(side, [0])
    side.set_target(SHOT.box)
    assert set(play(side, [0] * 5 * FPS)) == {State.TRACKING}
    play(side, np.linspace(0, 1, seconds * FPS))
    return side


@pytest.mark.parametrize("seconds", [1, 3])
def test_a_wall_that_slowly_covers_the_target_is_never_tracking(seconds):
    assert State.TRACKING not in play(hidden_in(seconds), [1] * 8 * FPS)


def test_the_operator_can_end_the_doubt():
    side = hidden_in(3)
    play(side, [1] * 2 * FPS)
    side.confirm()
    assert set(play(side, [1] * 2 * FPS)) == {State.TRACKING}
