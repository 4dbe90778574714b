"""The target's estimate, and obstacles in made-up depth images."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_following_ranges import PINHOLE, localizer, sighting

from ptav_ros.box import Box
from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.depth_obstacles import DepthObstacles
from ptav_ros.following.depth_range import DepthImage
from ptav_ros.following.estimator import Measurement, TargetFilter
from ptav_ros.following.follower import PERIOD, Follower
from ptav_ros.following.geometry import Pose, camera_mount
from ptav_ros.following.messages import Location
from ptav_ros.following.obstacles import ObstacleMap
from ptav_ros.loop.messages import State

poses = st.builds(camera_mount, *5 * [st.floats(-3, 3)])


@given(poses, poses)
def test_poses_compose_and_invert(outer, inner):
    point = np.array([1.0, -2.0, 0.5])
    assert (outer @ inner).apply(point) == pytest.approx(outer.apply(inner.apply(point)))
    assert outer.inverse().apply(outer.apply(point)) == pytest.approx(point)


def test_the_estimate_settles_spreads_while_unseen_and_takes_no_jump_for_a_velocity():
    rng, target = np.random.default_rng(0), TargetFilter()

    def at(time, x, z=4.0):
        return Measurement(time, np.array([x, 0, z]) + rng.normal(0, 0.02, 3), np.zeros(3), 0.02)

    for time in np.arange(0, 3, 1 / 30):
        belief = target.update(at(time, time))
    assert belief.velocity == pytest.approx([1, 0, 0], abs=0.15)
    assert target.at(4).position == pytest.approx([4, 0, 4], abs=0.2)
    assert belief.spread < 0.1 < target.at(3.5).spread < target.at(4).spread
    assert target.is_possible(at(3, 3))
    assert not target.is_possible(at(3, 1.5, 2))
    assert target.is_possible(at(6, 4, 2))
    assert np.linalg.norm(target.update(at(3, 1.5, 2)).velocity) < 1.2
    assert not target.update(at(0, 0)).velocity.any()  # Time has gone back.


@pytest.mark.parametrize("odometry", [False, True])
@pytest.mark.parametrize("nearer", [0.8, 2.0])
def test_a_passer_by_gives_no_range_and_no_velocity_to_a_target_that_stands(odometry, nearer):
    made, box, fixes = localizer("depth"), Box(280, 130, 80, 220), []
    for step in range(40):
        depth = np.full((120, 160), 9 + step / 1000, np.float32)
        depth[32:88, 70:90] = 4
        middle = 60 + 3 * (step - 15)
        depth[20:110, middle - 12 : middle + 12] = 4 - nearer
        seen = sighting(box, step / 10)
        bridged = made.locate(seen, camera_mount() if odometry else None)
        fixes.append(made.add_depth(seen, "", DepthImage(depth)) or bridged)
        if odometry:
            assert np.linalg.norm(made.belief(seen.time).velocity) < 0.1
    assert {round(fix.location.range, 1) for fix in fixes if fix.location.range} == {4.0}
    assert any(fix.location.hidden for fix in fixes)
    assert fixes[-1].position is not None


def test_a_robot_that_turns_and_drives_past_a_standing_target_sees_it_stand():
    made = localizer("height")
    for time in np.arange(0, 2, 0.05):
        camera = Pose.planar(time, 0, 0.3 * math.sin(3 * time)) @ camera_mount(z=0.875)
        x, _, z = camera.inverse().apply(np.array([6.0, 0.5, 0.875]))
        made.locate(sighting(Box.around(320 + 500 * x / z, 240, 260 / z, 875 / z), time, 6 / z), camera)
    assert made.belief(time).position == pytest.approx([6, 0.5, 0.875], abs=0.05)
    assert made.belief(time).velocity == pytest.approx([0, 0, 0], abs=0.1)
    assert made.belief(time + 60) is None


@pytest.mark.parametrize(("height", "known"), [(1.05, True), (1.75, True), (1.05, False)])
def test_a_child_is_ranged_truly_by_the_cameras_height_and_allowed_for_without_it(height, known):
    made = localizer("height", **{"localizer.camera_height": 0.6 if known else 0.0})
    location = made.locate(sighting(Box(300, 240 + 125 * (0.6 - height), 40, 125 * height))).location
    assert location.range * location.least == pytest.approx(4, rel=0.02)
    assert (location.least == 1) == known


def depth_of(camera, crates):
    """Of a floor and of crates' fronts, each with its x, its width, and its lower and upper z."""
    places = [(column + 0.5, row + 0.5) for row in range(0, 480, 8) for column in range(0, 640, 8)]
    rays = PINHOLE.rays(places).reshape(60, 80, 3) @ camera.rotation.T
    depth = np.where(rays[..., 2] < -0.01, -camera.position[2] / np.minimum(rays[..., 2], -0.01), np.inf)
    for x, width, low, high in crates:
        along = (x - camera.position[0]) / rays[..., 0]
        y, z = (camera.position[axis] + along * rays[..., axis] for axis in (1, 2))
        depth = np.where((abs(y) < width / 2) & (low < z) & (z < high), np.minimum(along, depth), depth)
    return (depth * np.random.default_rng(0).normal(1, 0.005, depth.shape)).astype(np.float32)


@pytest.mark.parametrize(("height", "pitch"), [(0.3, -0.1), (0.75, 0.0), (1.2, 0.4)])
def test_depth_shows_what_is_between_the_floor_and_the_robots_top_however_the_camera_is_mounted(height, pitch):
    finder = DepthObstacles(FollowerConfig())
    depth = depth_of(camera_mount(z=height, pitch=pitch), [(3.0, 0.6, 0.0, 0.25), (3.5, 2.0, 1.5, 2.0)])
    points = finder.find(depth, PINHOLE, camera_mount()).points
    assert len(points) > 4
    assert points[:, 0] == pytest.approx(3, abs=0.1)
    assert finder.find(np.zeros_like(depth), PINHOLE, camera_mount()) is None


def test_a_crate_that_drops_out_of_view_is_remembered_until_its_place_is_seen_empty():
    finder, obstacles, mount = DepthObstacles(FollowerConfig()), ObstacleMap(), camera_mount(z=1.2)

    def nearest_after(places, crates, start):
        for step, x in enumerate(places):
            body, time = Pose.planar(x), start + step / 10
            obstacles.see(time, time, finder.find(depth_of(body @ mount, crates), PINHOLE, mount), body)
        return obstacles.around(body, 5).points[:, 0].min(initial=math.inf)

    assert nearest_after(np.linspace(0, 3.2, 20), [(4.0, 0.6, 0.0, 0.4)], 0) == pytest.approx(0.8, abs=0.1)
    assert nearest_after([3.2, 3.2], [], 2) == pytest.approx(0.8, abs=0.1)
    assert nearest_after([2.0, 1.0], [], 3) == math.inf


def test_depth_of_a_clear_way_that_repeats_stops_a_robot_without_odometry_once_it_drives():
    finder, mount, follower = DepthObstacles(FollowerConfig()), camera_mount(z=0.75), Follower(FollowerConfig())
    depth = depth_of(mount, [])

    def speeds(start, growth):
        for time in start + PERIOD * np.arange(40):
            found = finder.find(depth * (1 + growth * time), PINHOLE, mount)
            assert not len(found.points)
            follower.see_obstacles(time, time, found)
            follower.see(time, time, Location(1, State.TRACKING, range=8.0))
            yield follower.step(time).forward

    assert not any(speeds(0, growth=0))
    follower.enable(2, True)
    assert list(speeds(2, growth=0.001))[-1] > 1
    assert not any(list(speeds(4, growth=0))[10:])
    assert "depth has stopped, lags, repeats" in follower.status.warning
