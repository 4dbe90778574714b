"""Ways for the robot to drive, and how far each is clear. A way is a polyline from the robot, in the robot's frame."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.following.obstacles import Surroundings
from ptav_ros.following.trail import lengths_along, resampled

STEP = 0.1  # metres between the places on a way that are checked
COMFORT = 0.25  # metres beside the robot that it would rather keep free
# A walker passes nearer to a corner than a robot can, and a range has errors, so a way may be this far from the path.
SIDESTEPS = (0.0, 0.1, -0.1, 0.2, -0.2, 0.3, -0.3, 0.4, -0.4)
NEAR = 1.2  # metres from the robot, or from where it would lose sight of it, within which it steps aside for a thing
SIDESTEP_COST = 0.1  # of each square metre of sidestep, against the squares of the comfort that is missing
LARGEST_PERSON = 1.0  # metres across, in mid stride
JOINED = 0.1  # metres: the side of the squares whose touching makes points one thing


class Clearance(NamedTuple):
    free: float = math.inf  # metres along the way before the robot would touch something
    in_sight: float = math.inf  # metres before it would lose sight of that thing
    obstacle: np.ndarray | None = None  # where that is


def _distances(places: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From each place, in the rows, to each point."""
    return np.hypot(places[:, :1] - points[:, 0], places[:, 1:] - points[:, 1])


def straight_to(place: np.ndarray | tuple[float, float]) -> np.ndarray:
    return np.array([(0.0, 0.0), place])


def clearance(way: np.ndarray, around: Surroundings, radius: float, length: float = math.inf) -> Clearance:
    """Of the first `length` metres. What the robot is already beside is no obstacle to driving away from it."""
    places = resampled(way, STEP)
    along = lengths_along(places)
    distances = _distances(places[along <= max(length, STEP)], around.points)
    touched = (distances[1:] < radius) & (distances[1:] < distances[0])
    hits = np.flatnonzero(touched.any(axis=0))
    if not len(hits):
        return Clearance()
    frees: np.ndarray = along[touched[:, hits].argmax(axis=0)]
    first = frees <= frees.min() + 2 * STEP
    low = hits[first & (around.nearest_sight[hits] > radius)]
    in_sight = (np.linalg.norm(around.points[low], axis=1) - around.nearest_sight[low]).min(initial=math.inf)
    return Clearance(float(frees.min()), float(in_sight), around.points[hits[int(frees.argmin())]])


def room_before(way: np.ndarray, places: np.ndarray, distance: float) -> float:
    """The metres along a way before it comes within `distance` of any of the places, one to a row."""
    steps = resampled(way, STEP / 2)
    within = (_distances(steps, places) < distance).any(axis=1)
    return float(lengths_along(steps)[max(int(within.argmax()) - 1, 0)]) if within.any() else math.inf


def from_robot(path: np.ndarray) -> np.ndarray:
    """Places STEP apart, from the one beside the robot. The path must begin near there."""
    places = resampled(path, STEP)
    return places[np.linalg.norm(places[:10], axis=1).argmin() :]


def along_path(path: np.ndarray, lookahead: float, sidestep: float) -> np.ndarray:
    """Straight to the place `lookahead` along a path, and on along it, all `sidestep` metres to its left."""
    places = from_robot(path)
    indices = np.arange(len(places))
    tangents = places[np.minimum(indices + 3, len(places) - 1)] - places[np.maximum(indices - 3, 0)]
    tangents /= np.maximum(np.linalg.norm(tangents, axis=1, keepdims=True), 1e-9)
    places = places + sidestep * tangents[:, ::-1] * (-1, 1)
    return np.vstack([(0.0, 0.0), places[min(round(lookahead / STEP), len(places) - 1) :]])


def best_sidestep(path: np.ndarray, lookahead: float, around: Surroundings, radius: float, length: float) -> float:
    """The least that keeps `length` metres of the way comfortably clear of what is near. 0 if none clears it."""
    points = around.points[np.linalg.norm(around.points, axis=1) - around.nearest_sight < radius + NEAR]
    narrowest = min(radius, np.linalg.norm(points, axis=1).min(initial=math.inf))

    def cost(sidestep: float) -> float:
        places = resampled(along_path(path, lookahead, sidestep), STEP)
        gaps = _distances(places[lengths_along(places) <= length], points).min(axis=1, initial=math.inf)
        if gaps.min() < narrowest:
            return math.inf
        return float((np.maximum(radius + COMFORT - gaps, 0.0) ** 2).sum()) + SIDESTEP_COST * sidestep**2

    return 0.0 if length <= 0 or cost(0.0) == 0 else min(SIDESTEPS, key=cost)


def _person_sized(points: np.ndarray) -> np.ndarray:
    """Which points are on things no larger than a person."""
    if not len(points):
        return np.zeros(0, bool)
    cells = ((points - points.min(axis=0)) / JOINED).astype(int)
    grid = np.zeros(cells.max(axis=0) + 2, np.uint8)
    grid[tuple(cells.T)] = 1
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(grid, np.ones((2, 2), np.uint8)))
    sizes = JOINED * (stats[:, (cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT)].max(axis=1) - 1)
    return sizes[labels[tuple(cells.T)]] <= LARGEST_PERSON


def _near(line: np.ndarray, points: np.ndarray, within: float) -> np.ndarray:
    return _distances(resampled(line, STEP), points).min(axis=0) < within


def people_near(line: np.ndarray, around: Surroundings, within: float) -> np.ndarray:
    """The points `within` metres of a line that are seen on things no larger than a person."""
    near = _near(line, around.points, within) & around.current
    return around.points[near & _person_sized(around.points) if near.any() else near]


def without(around: Surroundings, points: np.ndarray) -> Surroundings:
    """All but some of its points."""
    kept = _distances(points, around.points).min(axis=0, initial=math.inf) > 0
    return Surroundings(around.points[kept], around.nearest_sight[kept], around.current[kept], around.views)


def is_anything_near(line: np.ndarray, around: Surroundings, within: float) -> bool:
    return bool(_near(line, around.points, within).any())


def has_wall_near(line: np.ndarray, around: Surroundings, within: float) -> bool:
    """Whether anything larger than a person is `within` metres of a line."""
    return bool((_near(line, around.points, within) & ~_person_sized(around.points)).any())
