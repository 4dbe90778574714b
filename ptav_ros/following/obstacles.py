"""What stands around the robot, by its laser scans and depth images, and by memory where they no longer look."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.following.geometry import Pose

SCAN = "laser scan"
DEPTH = "depth"

CELL = 0.08  # metres: one point is kept for each square of this side
REMEMBERED_WITHIN = 5.0  # metres of the robot
SILENCE = 0.45  # seconds without an observation, after which its sensor has stopped
OLDEST = 0.55  # seconds, the greatest age of an observation to move on
# A walker must not be remembered where they left the view, nor a foot that dropped below it. So what leaves to a side,
# or is as low as a foot, is remembered only if it had stayed in its square.
STAYS = 0.7  # seconds
STAYING_CELL = 0.2  # metres
FOOT_HEIGHT = 0.3  # metres
ERROR_CODES = 0.06  # metres, under which a range may be a scanner's code for an error
VIEW_MARGIN = 0.04  # radians at the edge of a view, where a sensor may miss things


class View(NamedTuple):
    """Where a sensor looks."""

    origin: np.ndarray
    heading: float  # of the middle, in radians to the left
    half_view: float  # radians to either side of that
    lowest: float = -math.inf  # the slopes of the rays, in metres of height for each metre ahead
    highest: float = math.inf

    def moved(self, pose: Pose) -> View:
        return self._replace(origin=pose.apply(self.origin), heading=self.heading + pose.yaw)

    def faces(self, points: np.ndarray) -> np.ndarray:
        """Which points are between its sides."""
        offsets = points[:, :2] - self.origin[:2]
        aside = (np.arctan2(offsets[:, 1], offsets[:, 0]) - self.heading + math.pi) % math.tau - math.pi
        return (np.abs(aside) <= self.half_view - VIEW_MARGIN) | (self.half_view >= math.pi - VIEW_MARGIN)

    def nearest_sight(self, points: np.ndarray) -> np.ndarray:
        """For each point, the distance ahead within which it is above or below the view."""
        rise = points[:, 2] - self.origin[2]
        below = np.minimum(rise, 0.0) / min(self.lowest + VIEW_MARGIN, -VIEW_MARGIN)
        above = np.maximum(rise, 0.0) / max(self.highest - VIEW_MARGIN, VIEW_MARGIN)
        return below + above

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Which points it would see, unless something nearer hid them."""
        if math.isinf(self.lowest):
            return self.faces(points)
        ahead = (points[:, :2] - self.origin[:2]) @ (math.cos(self.heading), math.sin(self.heading))
        return self.faces(points) & (ahead >= self.nearest_sight(points))


class Obstacles(NamedTuple):
    """One observation, in a level frame at the robot's origin."""

    sensor: str
    points: np.ndarray  # one to a row
    view: View
    floor: float = -math.inf  # its z, if that is known
    checksum: int = 0  # of the depth image

    @property
    def reading(self) -> np.ndarray:
        """What repeats if the sensor is stuck. A depth image of a clear way has no points to tell that by."""
        return np.array([self.checksum]) if self.sensor == DEPTH else self.points


def cells_of(points: np.ndarray, side: float = CELL) -> np.ndarray:
    """A number for the square that each point lies over."""
    columns = np.floor(points[:, :2] / side).astype(np.int64)
    return columns[:, 0] * 2**32 + columns[:, 1]


def of_scan(scan: Any, laser: Pose) -> Obstacles:
    """From the fields of a `LaserScan`, and the laser's pose on the robot. A range of -inf is too near to measure."""
    if not (len(scan.ranges) and math.isfinite(scan.angle_min + scan.angle_increment) and scan.range_max > 0):
        raise InputError("it has no ranges, no range_max, or angles that are not numbers")
    ranges = np.array(scan.ranges, float)
    ranges[np.isneginf(ranges) | ((ranges > ERROR_CODES) & (ranges < scan.range_min))] = scan.range_min
    measured = (ranges > 0) & (ranges >= scan.range_min)
    if not measured.any():
        raise InputError("none of its ranges is a measurement, so the scanner may be covered or broken")
    angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    valid = measured & (ranges < scan.range_max)
    rays = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))])
    points = laser.apply(rays[valid] * ranges[valid, None])
    middle = laser @ Pose.planar(yaw=scan.angle_min + scan.angle_increment * (len(ranges) - 1) / 2)
    return Obstacles(SCAN, points, View(laser.position, middle.yaw, abs(scan.angle_increment) * len(ranges) / 2))


class _Layer(NamedTuple):
    """All that one sensor has shown, in the fixed frame."""

    points: np.ndarray  # those of the newest observation come first
    current: int  # how many those are
    stayed: np.ndarray  # for each point, whether it has been in its square for STAYS
    occupied: dict[int, float]  # since when each square has been
    view: View
    heard: float
    taken: float


class Surroundings(NamedTuple):
    """The obstacles at one moment, in the robot's frame."""

    points: np.ndarray  # x and y, one to a row
    nearest_sight: np.ndarray  # for each, the distance from the robot within which its sensor would lose it
    current: np.ndarray  # for each, whether it is seen, and not just remembered
    views: tuple[View, ...]

    @property
    def looks_all_round(self) -> bool:
        """Whether a sensor sees at least to both sides."""
        return any(view.half_view >= math.pi / 2 for view in self.views)

    def faces(self, place: np.ndarray) -> bool:
        """Whether a sensor looks that way."""
        return any(view.faces(place[None])[0] for view in self.views)


class ObstacleMap:
    """A point is kept until its sensor looks there again: a camera loses a crate just before the robot meets it."""

    def __init__(self) -> None:
        self._layers: dict[str, _Layer] = {}
        self._looks_ahead: dict[str, bool] = {}  # by sensor

    @property
    def sensors(self) -> list[str]:
        """Those that have been heard."""
        return list(self._layers)

    @property
    def looks_ahead(self) -> bool:
        """Whether any of them sees where the robot drives."""
        return any(self._looks_ahead.values())

    def see(self, now: float, taken: float, obstacles: Obstacles, body: Pose) -> None:
        """`body` is the robot's pose when the observation was taken."""
        ahead = obstacles.view.origin + np.array([[1.0, 0.0, 0.0]])
        self._looks_ahead[obstacles.sensor] = bool(obstacles.view.faces(ahead)[0])
        view = obstacles.view.moved(body)
        points = body.apply(obstacles.points)
        last = self._layers.get(obstacles.sensor)
        cells = cells_of(points, STAYING_CELL).tolist()
        occupied = {cell: last.occupied.get(cell, taken) if last else taken for cell in cells}
        stayed = np.array([taken - occupied[cell] >= STAYS for cell in cells], bool)
        feet = ~stayed & (points[:, 2] < body.position[2] + obstacles.floor + FOOT_HEIGHT)
        points[feet, 2] = view.origin[2]
        kept = _remembered(last, view, points) if last else np.zeros((0, 3))
        stayed = np.concatenate([stayed, np.ones(len(kept), bool)])
        self._layers[obstacles.sensor] = _Layer(
            np.vstack([points, kept]), len(points), stayed, occupied, view, now, taken
        )

    def forget(self) -> None:
        """All but the newest observations."""
        for sensor, layer in self._layers.items():
            newest = slice(layer.current)
            self._layers[sensor] = layer._replace(points=layer.points[newest], stayed=layer.stayed[newest])

    def move(self, change: Pose) -> None:
        """Into a new fixed frame, in which the old one has the pose `change`."""
        for sensor, layer in self._layers.items():
            self._layers[sensor] = layer._replace(points=change.apply(layer.points), view=layer.view.moved(change))

    def stale_sensor(self, now: float) -> str:
        """The name of one that has stopped, lags or is on another clock, if there is one."""
        for sensor, layer in self._layers.items():
            if now - layer.heard > SILENCE or abs(now - layer.taken) > OLDEST:
                return sensor
        return ""

    def around(self, body: Pose, reach: float, only: str = "") -> Surroundings:
        """Within `reach` metres of the robot, by every sensor or `only` one."""
        to_body = body.inverse()
        points: list[np.ndarray] = [np.zeros((0, 2))]
        sights = [np.zeros(0)]
        current: list[np.ndarray] = [np.zeros(0, bool)]
        views = []
        for layer in (layer for sensor, layer in self._layers.items() if only in ("", sensor)):
            view = layer.view.moved(to_body)
            local = to_body.apply(layer.points)
            near = np.flatnonzero(np.hypot(local[:, 0], local[:, 1]) <= reach)
            points.append(local[near, :2])
            sights.append(view.nearest_sight(local[near]) + view.origin[0])
            current.append(near < layer.current)
            views.append(view)
        return Surroundings(np.vstack(points), np.concatenate(sights), np.concatenate(current), tuple(views))


def _remembered(last: _Layer, view: View, seen: np.ndarray) -> np.ndarray:
    """The points of a layer that a new view cannot speak for, one to a square."""
    near = np.linalg.norm(last.points - view.origin, axis=1) < REMEMBERED_WITHIN
    kept = last.points[near & ~view.covers(last.points) & (last.stayed | view.faces(last.points))]
    kept = kept[~np.isin(cells_of(kept), cells_of(seen))]
    return kept[np.unique(cells_of(kept), return_index=True)[1]]
