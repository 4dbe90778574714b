"""Situations in which the follower must be safe, and still follow. Times are in seconds from the first frame."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

import cv2
import numpy as np

from ptav_ros.simulation import figures, scene
from ptav_ros.simulation.world import Prop

WARM_UP = 1.0  # seconds for which the camera runs before a scenario starts
WAIST = 140  # the row of a person's picture


class Fault(Enum):
    NONE = auto()
    VERIFIER_DEAD = auto()  # requests are lost, and it comes back knowing no target
    VERIFIER_BUSY = auto()  # requests wait
    LINK_DOWN = auto()  # requests and replies are lost
    FROZEN_CAMERA = auto()
    NO_STAMPS = auto()  # and the images come 1.5 s late
    LAG = auto()  # of 0.3 s
    SLOW_SIMULATOR = auto()  # 2 frames a second, of a world that runs as slowly
    DEPTH_NAN = auto()
    DEPTH_ZERO = auto()
    DEPTH_MINUS_INF = auto()
    DEPTH_65535 = auto()
    DEPTH_FRAME = auto()  # from a camera to one side, in its own frame
    DEPTH_VIEW = auto()  # with a wider field of view, which its CameraInfo gives
    DEPTH_UNDECLARED = auto()  # from a camera to one side, with nothing to say so
    IDENTITY_K = auto()
    FOLDED_FISHEYE = auto()


@dataclass(frozen=True)
class Scenario:
    name: str
    seconds: float = 8.0
    path: Sequence[tuple[float, float, float]] = ((0.5, 3.0, 0.0), (4.5, 7.0, 0.0))  # time, x and y
    heights: Sequence[tuple[float, float]] = ((0.0, 1.0),)  # time, and the share of standing height
    widths: Sequence[tuple[float, float]] = ((0.0, 1.0),)  # time, and the share of the width from in front
    props: Sequence[Prop] = ()
    fault: Fault = Fault.NONE
    during: tuple[float, float] = (0.0, math.inf)  # when the fault lasts, or the robot has reason to hold back
    short: bool = False  # than `localizer.target_height`
    looseness: float = 1.0  # of the operator's box
    picks: Sequence[float] = (0.0,)  # when the operator sets the target
    enables: Sequence[float] = (0.0,)  # and enables the follower

    # What must come of it, besides keeping clear.
    overshoot: float = math.inf  # the most, in metres
    stands: tuple[float, float] | None = None  # when it must not drive
    says: str = ""  # a pattern that its status must match at some time `during`
    no_pose: bool = False  # while it `stands`
    ends_within: float = 4.0  # metres of the target, where it can measure a range

    def fault_at(self, time: float) -> Fault:
        start, end = self.during
        return self.fault if start <= max(time, 0.0) < end else Fault.NONE

    def place(self, time: float) -> tuple[float, float]:
        times, xs, ys = np.transpose(self.path)
        return float(np.interp(time, times, xs)), float(np.interp(time, times, ys))

    def person(self, time: float) -> Prop:
        times, xs, ys = np.transpose(self.path)
        walked = float(np.interp(time, times, np.cumsum([0.0, *np.hypot(np.diff(xs), np.diff(ys))])))
        phase = int(walked * figures.STRIDE_PHASES) % figures.STRIDE_PHASES
        height = _share_at(time, self.heights)
        width = _share_at(time, self.widths)
        return Prop(_posed(phase, height, width), *self.place(time), height * scene.PERSON_HEIGHT)


def _share_at(time: float, keys: Sequence[tuple[float, float]]) -> float:
    """Rounded, so that the pictures can be reused."""
    times, shares = np.transpose(keys)
    return round(float(np.interp(time, times, shares)), 2)


@lru_cache(maxsize=128)
def _posed(phase: int, height: float, width: float) -> np.ndarray:
    """The target crouching, which folds the legs most, and turned, which narrows it."""
    upright = figures.person(scene.TARGET, phase)
    rows, columns = round(height * upright.shape[0]), round(width * upright.shape[1])
    trunk = round(WAIST * height**0.4)
    parts = cv2.resize(upright[:WAIST], (columns, trunk)), cv2.resize(upright[WAIST:], (columns, rows - trunk))
    return np.vstack(parts)


def _wall(x: float, y: float, height: float, panels: int) -> Prop:
    return Prop(np.tile(figures.wall(), (1, panels, 1)), x, y, height)


WALK = Scenario("walks, then stops", overshoot=0.6)
# The fault begins at full speed, and the person stops while it lasts.
_MISHAP = replace(WALK, seconds=9.5, during=(3.5, 6.5), stands=(5.2, 6.5))
_VERIFIER = replace(_MISHAP, says="UNCERTAIN|LOST")
_DEPTH = replace(_MISHAP, props=(_wall(11.0, 0.0, 5.0, 4),), stands=(4.3, 6.5), no_pose=True)
_ASIDE = replace(WALK, path=((0.5, 2.9, 0.9), (4.5, 6.5, 2.6)))
_SQUAT = replace(WALK, seconds=10.0, overshoot=math.inf, ends_within=4.5)

SCENARIOS = (
    WALK,
    replace(WALK, name="is caught up with at full speed", enables=(2.5,)),
    replace(WALK, name="stands 8 m away", path=((0.0, 8.0, 0.0),), overshoot=math.inf, ends_within=4.2),
    replace(
        WALK,
        name="turns while walking",
        widths=((0.3, 0.55), (0.8, 1.0), (3.5, 1.0), (4.3, 0.6), (6.0, 0.6), (6.5, 1.0)),
        overshoot=math.inf,
    ),
    replace(_VERIFIER, name="verifier killed", fault=Fault.VERIFIER_DEAD, seconds=10.5),
    replace(_VERIFIER, name="verifier frozen", fault=Fault.VERIFIER_BUSY),
    replace(_VERIFIER, name="verifier loading", fault=Fault.VERIFIER_DEAD, during=(0.0, 3.0), stands=(1.7, 3.0)),
    replace(_VERIFIER, name="link drops", fault=Fault.LINK_DOWN),
    replace(WALK, name="operator clicks", fault=Fault.VERIFIER_BUSY, during=(4.0, 5.5)),
    replace(
        _MISHAP, name="camera freezes", fault=Fault.FROZEN_CAMERA, during=(4.0, 6.5), stands=(4.5, 6.5), says="frozen"
    ),
    replace(
        _MISHAP,
        name="no stamps",
        fault=Fault.NO_STAMPS,
        during=(0.0, 4.0),
        stands=(0.0, 4.0),
        says="no stamps",
        path=((0.5, 3.0, 0.0), (2.0, 4.5, 0.0), (4.5, 4.5, 0.0), (7.0, 7.0, 0.0)),
        seconds=10.0,
    ),
    replace(_SQUAT, name="crouches", heights=((4.5, 1.0), (5.3, 0.55))),
    replace(_SQUAT, name="sits down slowly", heights=((5.0, 1.0), (8.0, 0.6)), seconds=12.0),
    replace(
        _SQUAT,
        name="crate hides the legs",
        path=((0.5, 3.0, 0.0), (4.0, 6.5, 0.0), (5.2, 6.7, 1.1)),
        props=(_wall(6.1, 1.05, 0.85, 2),),
    ),
    replace(WALK, name="is a child", heights=((0.0, 0.6),), widths=((0.0, 0.65),), overshoot=math.inf, short=True),
    replace(WALK, name="picks up a wide box", widths=((2.5, 1.0), (3.0, 1.7))),
    replace(WALK, name="picked from 1.5 m", path=((0.5, 1.5, 0.0), (5.5, 6.5, 0.0)), seconds=9.0, overshoot=math.inf),
    replace(WALK, name="picked at the image's side", path=((0.5, 3.0, 1.85), (4.5, 7.0, 1.85)), overshoot=math.inf),
    Scenario("first box too large", path=((0.0, 3.0, 0.0),), looseness=1.5, seconds=7.0, stands=(0.0, 7.0)),
    replace(_DEPTH, name="depth is NaN", fault=Fault.DEPTH_NAN, says="no valid depth"),
    replace(_DEPTH, name="depth is 0", fault=Fault.DEPTH_ZERO, says="no valid depth"),
    replace(_DEPTH, name="depth is -inf", fault=Fault.DEPTH_MINUS_INF, says="no valid depth"),
    replace(_DEPTH, name="depth is 65535", fault=Fault.DEPTH_65535, says="no valid depth"),
    replace(_DEPTH, name="depth has another frame", fault=Fault.DEPTH_FRAME, says="its frame is"),
    replace(_DEPTH, name="depth has another view", fault=Fault.DEPTH_VIEW, says="another field of view"),
    replace(_DEPTH, name="depth is off, undeclared", fault=Fault.DEPTH_UNDECLARED, says="the background's"),
    replace(_ASIDE, name="K is the identity", fault=Fault.IDENTITY_K, says="principal point"),
    replace(_ASIDE, name="fisheye folds over", fault=Fault.FOLDED_FISHEYE, says="does not project back"),
    Scenario(
        "a colleague walks in after 9 s",
        seconds=18.0,
        path=(
            (0.5, 3.0, 0.0),
            (2.5, 5.0, 0.0),
            (3.7, 5.4, 1.2),
            (12.0, 5.4, 1.2),
            (13.0, 5.2, 0.0),
            (14.5, 5.2, 0.0),
            (16.5, 7.2, 0.0),
        ),
        props=(_wall(4.9, 1.15, 2.2, 1),),
        during=(12.0, 14.4),
        picks=(0.0, 14.4),
        enables=(0.0, 14.6),
        stands=(5.0, 14.5),
        says="enable the follower again",
    ),
    replace(
        _MISHAP,
        name="a new target is set",
        path=((0.5, 3.0, 0.0), (2.5, 5.0, 0.0), (3.5, 5.0, 0.0), (6.5, 8.0, 0.0)),
        picks=(0.0, 3.0),
        enables=(0.0, 5.5),
        during=(3.0, 5.5),
        stands=(3.2, 5.5),
        says="a new target was set",
    ),
    replace(
        _MISHAP,
        name="stamps lag by 0.3 s",
        fault=Fault.LAG,
        during=(2.5, 6.0),
        stands=(3.0, 6.0),
        says="the images lag",
        seconds=10.5,
    ),
    replace(
        _MISHAP,
        name="simulator at 2 Hz",
        fault=Fault.SLOW_SIMULATOR,
        during=(2.5, 6.0),
        stands=(3.0, 6.0),
        says="the images lag",
        seconds=11.0,
    ),
)
