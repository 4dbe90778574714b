import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.box import Box
from ptav_ros.config.following import FollowerConfig
from ptav_ros.errors import InputError
from ptav_ros.following import ranging
from ptav_ros.following.controller import Command, Controller, Sighting
from ptav_ros.following.projection import Projection
from ptav_ros.following.senses import Senses
from ptav_ros.following.velocity import VelocityFilter
from ptav_ros.loop.messages import Estimate, State

IMAGE = Box(0, 0, 640, 480)
K = np.array([[500, 0, 319.5], [0, 500, 239.5], [0, 0, 1]])


def info(d=(), model="plumb_bob", binning=0, roi=(0, 0, 0, 0), k=K):
    roi = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True)))
    p = [400, 0, 319.5, 0, 0, 400, 239.5, 0, 0, 0, 1, 0]
    return SimpleNamespace(
        width=640,
        height=480,
        k=k.ravel(),
        p=p,
        d=d,
        distortion_model=model,
        binning_x=binning,
        binning_y=binning,
        roi=roi,
    )


PINHOLE = Projection.of(info(), IMAGE, rectified=False)


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", (-0.3, 0.1, 0.001, 0.002, 0)),
        ("rational_polynomial", (0.4, 0.1, 0, 0, 0, 0.7, 0.1, 0)),
        ("equidistant", (0.05, -0.01, 0, 0)),
    ],
)
def test_a_ray_undoes_distortion_binning_and_roi(model, d):
    point, zero = np.array([[[0.4, -0.25, 1.0]]]), np.zeros(3)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    u, v = project(point, zero, zero, K, np.array(d, float))[0].ravel() + 0.5
    projection = Projection.of(info(d, model, binning=2, roi=(200, 40, 400, 300)), Box(0, 0, 200, 150), rectified=False)
    assert projection.ray((u - 200) / 2, (v - 40) / 2) == pytest.approx(point.ravel(), abs=1e-4)


def test_a_rectified_image_uses_p_and_no_distortion():
    assert Projection.of(info((-0.3, 0, 0, 0, 0)), IMAGE, rectified=True).ray(520, 240) == pytest.approx([0.5, 0, 1])


def test_a_calibration_that_is_missing_or_of_another_image_is_not_used():
    assert not Projection.of(info(k=0 * K), IMAGE, rectified=False).calibrated
    with pytest.raises(InputError, match="640x480"):
        Projection.of(info(), Box(0, 0, 1280, 720), rectified=False)


@pytest.mark.parametrize(
    ("kind", "metre", "holes"), [(np.uint16, 1000, [0]), (np.float32, 1, [0, np.nan, np.inf, -np.inf])]
)
def test_depth_gives_the_target_despite_holes_and_background(kind, metre, holes):
    rng, box = np.random.default_rng(0), Box(200, 100, 100, 200)
    depth = np.full((240, 320), 9 * metre, kind)
    depth[50:150, 100:126] = 2 * metre
    missing = rng.random(depth.shape) < 0.5
    depth[missing] = rng.choice(holes, missing.sum())
    assert ranging.from_depth(depth, box, IMAGE) == 2
    assert ranging.from_depth(np.full_like(depth, holes[-1]), box, IMAGE) is None


def test_a_known_height_gives_the_range_unless_the_box_is_cut_off():
    assert ranging.from_height(PINHOLE, Box(100, 100, 50, 175), 1.75) == pytest.approx(5)
    assert ranging.from_height(PINHOLE, Box(100, 305, 50, 175), 1.75) is None


@pytest.mark.parametrize("pitch", [0, 0.3])
def test_the_ground_gives_the_range(pitch):
    cos, sin, camera = math.cos(pitch), math.sin(pitch), np.array([0, 0, 2.0])
    rotation = np.array([[0, -sin, cos], [-1, 0, 0], [0, -cos, -sin]])
    head, foot = (rotation.T @ ([6, 0, z] - camera) for z in (1.8, 0))
    box = Box.between(300, 240 + 500 * head[1] / head[2], 340, 240 + 500 * foot[1] / foot[2])
    depth = ranging.from_ground(PINHOLE, box, rotation, camera)
    assert (rotation @ (depth * PINHOLE.ray(box.cx, box.cy)))[0] == pytest.approx(6)
    assert ranging.from_ground(PINHOLE, Box(300, 0, 40, 50), rotation, camera) is None


def test_the_velocity_settles_and_starts_again_when_time_goes_back():
    rng, estimator = np.random.default_rng(0), VelocityFilter()
    for time in np.arange(0, 3, 1 / 30):
        velocity = estimator.update(time, np.array([time, 0, 4]) + rng.normal(0, 0.02, 3), 4)
    assert velocity == pytest.approx([1, 0, 0], abs=0.1)
    assert not estimator.update(0.0, np.zeros(3), 4).any()


sightings = st.builds(
    Sighting, st.floats(-1.5, 1.5), st.floats(-1, 1), st.none() | st.floats(0, 1e3) | st.just(math.nan)
)


@given(
    st.sampled_from(["ground", "drone"]),
    st.lists(st.tuples(st.none() | sightings, st.floats(0, 5), st.integers(1, 30))),
)
def test_commands_keep_their_limits_and_are_zero_without_a_sighting(profile, steps):
    config = FollowerConfig(profile=profile)
    controller, last = Controller(config), Command()
    for sighting, seconds, repeats in steps:
        for _ in range(repeats):
            command = controller.step(sighting, seconds)
            assert -config.max_reverse <= command.forward <= config.max_speed
            assert abs(command.yaw) <= config.max_yaw_rate
            assert abs(command.climb) <= (config.max_climb if profile == "drone" else 0)
            assert abs(command.forward) <= abs(last.forward) + config.max_acceleration * min(seconds, 0.1) + 1e-9
            assert sighting or command == Command()
            assert (sighting and sighting.distance is not None) or command.forward == 0
            last = command


def senses(ranged=False):
    made = Senses(FollowerConfig(), ranged)
    made.image = IMAGE
    return made


def see(senses, time, height, state=State.TRACKING, target_id=1):
    senses.see_box(time, target_id, Estimate(state, Box.around(320, 240, 50, height), 1.0))
    senses.see_bearing(time, (-0.1, 0, 1))
    return senses.sighting(time)


def test_with_no_range_the_first_size_stands_for_the_distance():
    eyes = senses()
    assert see(eyes, 0, 100) == pytest.approx((math.atan(0.1), 0, 3))
    assert see(eyes, 1, 50).distance == pytest.approx(6)
    assert see(eyes, 2, 50, target_id=2).distance == pytest.approx(3)


def test_doubt_and_stale_input_give_no_sighting():
    eyes = senses(ranged=True)
    assert see(eyes, 0, 100, State.UNCERTAIN) is None
    see(eyes, 1, 100)
    eyes.see_position(1, (0, 3, 4))
    assert (eyes.sighting(1.3).distance, eyes.sighting(1.4)) == (5, None)
    assert see(eyes, 2, 100).distance is None
