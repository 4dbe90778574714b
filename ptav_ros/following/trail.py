"""The path that the target walked, from the robot onwards."""

from __future__ import annotations

import numpy as np

from ptav_ros.following.geometry import unit

SPACING = 0.3  # metres between places. Smaller moves are noise.
LONGEST = 1000  # places
LAST_STEPS = 4  # places
CAME_BACK = 0.7  # metres


def lengths_along(line: np.ndarray) -> np.ndarray:
    """From the first point of a polyline to each."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))])


def resampled(line: np.ndarray, step: float) -> np.ndarray:
    """Points along a polyline, at most `step` apart, with both ends."""
    lengths = lengths_along(line)
    wanted = np.linspace(0.0, lengths[-1], int(lengths[-1] / step) + 2)
    return np.column_stack([np.interp(wanted, lengths, line[:, 0]), np.interp(wanted, lengths, line[:, 1])])


class Trail:
    """Places are x and y in the fixed frame. It begins with the straight line on which the target was first seen."""

    def __init__(self) -> None:
        self.places: np.ndarray = np.zeros((0, 2))

    @property
    def direction(self) -> np.ndarray:
        """A unit vector along its last steps, or zero if there are none."""
        return unit(self.places[-1] - self.places[-3:][0]) if len(self.places) else np.zeros(2)

    @property
    def last_bend(self) -> float:
        """The metres by which its end is off the line of what came before its last steps."""
        if len(self.places) < 2:
            return 0.0
        along = unit(self.places[max(len(self.places) - 1 - LAST_STEPS, 1)] - self.places[0])
        x, y = self.places[-1] - self.places[0]
        return abs(float(along[0] * y - along[1] * x))

    def clear(self) -> None:
        self.places = np.zeros((0, 2))

    def extend(self, robot: np.ndarray, target: np.ndarray, distance: float) -> None:
        """The target has been seen. One that has come back to within the set `distance` leaves no path to follow."""
        gap = np.linalg.norm(target - robot)
        furthest = np.linalg.norm(self.places - robot, axis=1).max(initial=0.0)
        if not len(self.places) or gap < min(distance, furthest - CAME_BACK):
            self.places = resampled(np.array([robot, target]), SPACING)
            return
        revisited = np.flatnonzero(np.linalg.norm(self.places - target, axis=1) < SPACING)
        if len(revisited):
            self.places = self.places[: revisited[0] + 1]
        else:
            added = resampled(np.array([self.places[-1], target]), 1.5 * SPACING)[1:]
            self.places = np.vstack([self.places, added])[:LONGEST]

    def advance(self, robot: np.ndarray) -> None:
        """Drop what the robot has passed."""
        if len(self.places):
            self.places = self.places[np.linalg.norm(self.places - robot, axis=1).argmin() :]
