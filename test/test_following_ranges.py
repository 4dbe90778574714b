"""The localizer, on made-up boxes and depth images."""

import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.following import ranging
from ptav_ros.following.depth_range import DepthImage, find_surface
from ptav_ros.following.geometry import Pose
from ptav_ros.following.localizer import Localizer
from ptav_ros.following.messages import Sighting
from ptav_ros.following.picture_age import PictureAge
from ptav_ros.following.projection import Projection
from ptav_ros.following.ranging import Extent
from ptav_ros.loop.messages import State
from ptav_ros.settings import make_config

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
    assert projection.rays([((u - 200) / 2, (v - 40) / 2)])[0] == pytest.approx(point.ravel(), abs=1e-4)


def test_a_rectified_image_uses_p_and_no_distortion():
    assert Projection.of(info((-0.3, 0, 0, 0, 0)), IMAGE, rectified=True).rays([(520, 240)])[0] == pytest.approx(
        [0.5, 0, 1]
    )


def test_a_calibration_that_is_missing_or_of_another_image_is_not_used():
    assert not Projection.of(info(k=0 * K), IMAGE, rectified=False).calibrated
    with pytest.raises(InputError, match="640x480"):
        Projection.of(info(), Box(0, 0, 1280, 720), rectified=False)


def localizer(source, calibration=None, **settings):
    made = Localizer(make_config({"localizer.range": source, "localizer.fixed_frame": "odom", **settings}))
    made.calibrate(calibration or info(), IMAGE)
    return made


def sighting(box, time=0.0, scale=1.0):
    return Sighting(time, 1, State.TRACKING, box, scale=scale, verified=math.floor(5 * time) / 5)


@pytest.mark.parametrize(
    ("calibration", "reason"),
    [
        (info(k=np.eye(3)), "principal point"),
        (info(k=K * [[2], [2], [1]]), "principal point"),
        (info(k=np.array([[1, 0, 320], [0, 1, 240], [0, 0, 1]])), "focal length"),
        (info((-2, 0.5, 0, 0), "equidistant"), "project back"),
        (info((-0.55, 0, 0, 0), "equidistant"), "project back"),
        (info((-0.9, 0, 0, 0, 0)), "project back"),
    ],
)
def test_a_calibration_that_cannot_be_right_is_named_and_never_turns_the_robot_away(calibration, reason):
    made = localizer("height", calibration)
    for x, side in ((10, 1), (590, -1)):
        fix = made.locate(sighting(Box(x, 150, 40, 150)))
        assert side * fix.location.azimuth > 0.3
        assert fix.position is None
        assert reason in made.calibration_fault


@pytest.mark.parametrize(
    ("kind", "metre", "holes"), [(np.uint16, 1000, [0, 65535]), (np.float32, 1, [0, np.nan, np.inf, -np.inf])]
)
def test_depth_gives_the_target_despite_scattered_holes_and_never_the_background(kind, metre, holes):
    rng, box = np.random.default_rng(0), Box(200, 100, 100, 200)
    depth = np.full((240, 320), 9 * metre, kind)
    depth[50:150, 100:126] = 2 * metre
    missing = rng.random(depth.shape) < 0.5
    assert find_surface(np.where(missing, rng.choice(holes, depth.shape).astype(kind), depth), box, IMAGE).depth == 2
    for hole in holes:
        depth[50:150, 100:126] = hole
        assert find_surface(depth, box, IMAGE) is None
        assert find_surface(np.full_like(depth, hole), box, IMAGE) is None


def test_a_depth_camera_that_freezes_gives_no_range_once_the_target_has_grown():
    made, depth = localizer("depth"), np.full((48, 64), 9, np.float32)
    depth[:, 28:36] = 4
    poses = []
    for step in range(10):
        seen = sighting(Box.around(320, 240, 80, 220).scaled(1.03**step), step / 5)
        doubt = made.locate(seen).location.doubt
        poses.append(made.add_depth(seen, "", DepthImage(depth)) is not None)
    assert poses == 5 * [True] + 5 * [False]
    assert "frozen" in doubt


def test_depth_that_comes_late_cannot_take_back_a_loss():
    made, seen = localizer("depth"), sighting(Box(280, 130, 80, 220))
    made.locate(seen)
    made.locate(seen._replace(time=0.05, state=State.UNCERTAIN))
    assert made.add_depth(seen, "", DepthImage(np.full((48, 64), 4, np.float32))).superseded


def test_a_known_height_gives_the_range_unless_the_box_has_always_been_cut_off():
    assert localizer("height").locate(sighting(Box(295, 100, 50, 175))).position[2] == pytest.approx(5)
    fix = localizer("height").locate(sighting(Box(295, 305, 50, 175)))
    assert (fix.position, fix.location.range) == (None, None)


@pytest.mark.parametrize("pitch", [0, 0.3])
def test_the_ground_gives_the_range(pitch):
    cos, sin = math.cos(pitch), math.sin(pitch)
    camera = Pose(np.array([[0, -sin, cos], [-1, 0, 0], [0, -cos, -sin]]), np.array([0, 0, 2.0]))
    head, foot = (camera.rotation.T @ ([6, 0, z] - camera.position) for z in (1.8, 0))
    box = Box.between(300, 240 + 500 * head[1] / head[2], 340, 240 + 500 * foot[1] / foot[2])
    assert (camera.rotation @ localizer("ground").locate(sighting(box), camera).position)[0] == pytest.approx(6)
    assert not ranging.from_ground(Extent.of(Box(300, 0, 40, 50), PINHOLE), camera, 1.75).exact


def watch(shape, seconds, scale_follows=0.0, **settings):
    """Each frame's true depth and fix, for a target whose `shape` gives its depth, width and height at a time.

    Its box jitters, and the tracker's scale reads 0.6 of any change in depth, and `scale_follows` of one in height.
    """
    rng, made = np.random.default_rng(0), localizer("height", **settings)
    first_depth, _, first_height = shape(0)
    for time in np.arange(0, seconds, 0.05):
        depth, width, height = shape(time)
        w, h = 500 / depth * np.array([width, height]) * rng.normal(1, 0.025, 2)
        scale = (first_depth / depth) ** 0.6 * (height / first_height) ** scale_follows * rng.normal(1, 0.01)
        yield depth, made.locate(sighting(Box(320 - w / 2, 240 + 400 / depth - h, w, h), time, scale))


def test_a_walker_who_strides_and_turns_keeps_a_true_pose_for_minutes():
    def walker(time):
        side_on = math.sin(time / 5) ** 2
        width = (1 - side_on) * 0.52 + side_on * (0.5 + 0.22 * math.sin(12 * time))
        return 3.5 + 0.7 * math.sin(time / 2), width, 1.75

    fixes = list(watch(walker, 120))
    errors = [abs(fix.position[2] / depth - 1) for depth, fix in fixes if fix.position is not None]
    assert len(errors) > 0.97 * len(fixes)
    assert np.percentile(errors, 95) < 0.1


@pytest.mark.parametrize("start", [0.5, 6])
@pytest.mark.parametrize("seconds", [0.7, 20])
@pytest.mark.parametrize("scale_follows", [0, 1])
def test_one_who_sits_for_minutes_is_never_taken_to_be_much_further(start, seconds, scale_follows):
    def sitter(time):
        return np.interp(time, (start, start + 2), (4, 3)), 0.52, np.interp(time - start, (0, seconds), (1.75, 0.8))

    fixes = list(watch(sitter, 100, scale_follows))
    assert max(fix.location.range / depth for depth, fix in fixes) < 1.4
    assert fixes[-1][1].position is None
    assert "its width" in fixes[-1][1].location.doubt


def test_one_who_sits_and_then_looks_ever_narrower_is_held_where_they_were_until_they_walk_on():
    def sitter(time):
        width = np.interp(time, (8, 20, 30, 31), (0.52, 0.25, 0.25, 0.52))
        return np.interp(time, (32, 34), (3, 5)), width, np.interp(time, (5, 6, 30, 31), (1.75, 0.9, 0.9, 1.75))

    fixes = list(watch(sitter, 40))
    assert max(fix.location.range / depth for depth, fix in fixes) < 1.3
    assert fixes[-1][1].position[2] == pytest.approx(5, rel=0.1)


def test_a_car_that_turns_side_on_keeps_its_range():
    def car(time):
        return 20, np.interp(time, (5, 8, 12, 15), (1.8, 4.5, 4.5, 1.8)), 1.5

    fixes = list(watch(car, 20, **{"localizer.target_height": 1.5}))
    assert [fix.location.range for _, fix in fixes] == pytest.approx([20] * len(fixes), rel=0.2)


def test_a_repeated_picture_is_current_only_where_the_camera_is_known_to_stand_or_is_simulated():
    here, there = (Pose(np.eye(3), np.array([x, 0, 1])) for x in (0, 0.1))
    for simulated in (False, True):
        age = PictureAge(simulated)
        assert [age.is_current(repeated, None) for repeated in (False, True)] == [True, simulated]
        frames = (False, here), (True, here), (True, there), (True, here), (False, there)
        assert [age.is_current(*frame) for frame in frames] == [True, True, False, False, True]


@pytest.mark.parametrize("seconds", [0.3, 1.5])
def test_one_who_carries_something_wide_keeps_a_true_pose_and_is_still_seen_to_crouch_with_it(seconds):
    def carrier(time):
        width = np.interp(time, (5, 5 + seconds), (0.52, 0.95))
        return 3.5 + 0.7 * math.sin(time / 2), width, np.interp(time, (25, 26), (1.75, 1.0))

    fixes = list(watch(carrier, 30))
    errors = [abs(fix.position[2] / depth - 1) for depth, fix in fixes[:500] if fix.position is not None]
    assert len(errors) > 0.97 * 500
    assert max(errors) < 0.2
    assert max(fix.location.range / depth for depth, fix in fixes) < 1.4
    assert fixes[-1][1].position is None
