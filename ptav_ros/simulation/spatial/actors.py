"""What moves: walkers, who avoid walls and each other, and vehicles, which keep to a timetable. Places are x + iy."""

from __future__ import annotations

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ptav_ros.following.geometry import wrapped
from ptav_ros.simulation.spatial import people
from ptav_ros.simulation.spatial.meshes import Part
from ptav_ros.simulation.spatial.places import distances

RADIUS = 0.25  # of a person
PERSONAL_SPACE = 0.6  # metres of gap at which a walker begins to step aside
ELBOW_ROOM = 0.1  # the gap at which a walker goes no nearer
FORESIGHT = 1.5  # seconds ahead that a walker looks for a collision
ARRIVED = 0.35  # metres from a waypoint
TURN_RATE = 5.0  # rad/s
STUCK = 0.8  # seconds without headway, after which a walker tries a way round
DETOURS = (-1.7, 1.7, -2.5, 2.5)  # radians from the way ahead, tried in turn, each for longer than the last


class Disc(NamedTuple):
    """Something to keep clear of."""

    place: complex
    velocity: complex
    radius: float


class Waypoint(NamedTuple):
    place: complex
    speed: float = 1.0  # on the way there
    wait: float = 0.0  # seconds, once there


class Actor(ABC):
    def __init__(self, body: Part, place: complex, heading: float, radius: float, height: float) -> None:
        self.body = body
        self.place = place
        self.heading = heading
        self.radius = radius
        self.height = height
        self.velocity = 0j

    @property
    def disc(self) -> Disc:
        return Disc(self.place, self.velocity, self.radius)

    def gap_to(self, point: complex) -> float:
        return abs(point - self.place) - self.radius

    def posture(self) -> tuple[float, list[float]]:
        """How far it sinks, and its joints' angles."""
        return 0.0, []

    @abstractmethod
    def advance(self, seconds: float, robot: Disc, others: Sequence[Disc], solids: np.ndarray) -> None:
        """Move on."""


class Vehicle(Actor):
    """It is at `places` at `times`, and gives way to nothing."""

    def __init__(self, body: Part, size: tuple[float, float, float], times: np.ndarray, places: np.ndarray) -> None:
        length, width, height = size
        first_move = next((move for move in np.diff(places) if move), 1.0)
        super().__init__(body, complex(places[0]), cmath.phase(first_move), math.hypot(length, width) / 2, height)
        self._outline = np.array([[-length, -width, length, width]]) / 2
        self._times = times
        self._places = places
        self._time = 0.0

    def gap_to(self, point: complex) -> float:
        return float(abs(distances(self._outline, (point - self.place) * cmath.rect(1, -self.heading))[0]))

    def advance(self, seconds: float, robot: Disc, others: Sequence[Disc], solids: np.ndarray) -> None:
        self._time += seconds
        place = complex(np.interp(self._time, self._times, self._places))
        self.velocity = (place - self.place) / seconds
        self.place = place
        if self.velocity:
            self.heading = cmath.phase(self.velocity)


class Walker(Actor):
    """Starts at the first waypoint, and stays at the last. Waits while the robot is over `patience` metres away."""

    def __init__(self, body: Part, height: float, route: Iterable[Waypoint], patience: float = math.inf) -> None:
        start, *self._route = route
        heading = cmath.phase(self._route[0].place - start.place) if self._route else 0.0
        super().__init__(body, start.place, heading, RADIUS, height)
        self._patience = patience
        self._wait = start.wait
        self._held_up = 0.0  # seconds spent near the next waypoint
        self._phase = 0.0
        self._stuck = 0.0  # seconds without headway
        self._detours = 0  # tried since the last waypoint
        self._detour_left = 0.0  # seconds

    def posture(self) -> tuple[float, list[float]]:
        return people.gait(self._phase, abs(self.velocity))

    def advance(self, seconds: float, robot: Disc, others: Sequence[Disc], solids: np.ndarray) -> None:
        wanted = self._on_route(seconds) if abs(robot.place - self.place) < self._patience else 0j
        if not (wanted or self.velocity):
            return
        near = [disc for disc in (robot, *others) if abs(disc.place - self.place) < 3.5]
        walls = [away for away in distances(solids, self.place).tolist() if 0 < abs(away) < RADIUS + 0.3]
        if wanted:
            wanted = self._round_a_jam(wanted, seconds)
            aside = sum(self._step_aside(disc, wanted) for disc in near)
            off_walls = sum(away / abs(away) * (RADIUS + 0.3 - abs(away)) / 0.2 for away in walls)
            wanted = _limited(wanted + aside + off_walls, abs(wanted))
        # Runners start and stop harder than walkers do.
        acceleration = 2.0 * max(1.0, abs(wanted), abs(self.velocity))
        self.velocity += _limited(wanted - self.velocity, acceleration * seconds)
        touching = [away for away in walls if abs(away) < RADIUS + ELBOW_ROOM]
        touching += [self.place - d.place for d in near if abs(self.place - d.place) < RADIUS + d.radius + ELBOW_ROOM]
        self._keep_out(touching)
        self.place += self.velocity * seconds
        speed = abs(self.velocity)
        self._phase += 2 * math.pi * 0.85 * math.sqrt(speed) * seconds
        if speed > 0.15:
            turn = wrapped(cmath.phase(self.velocity) - self.heading)
            self.heading += _limited(turn, TURN_RATE * seconds).real

    def _on_route(self, seconds: float) -> complex:
        self._wait -= seconds
        if self._wait > 0 or not self._route:
            return 0j
        goal = self._route[0]
        way = goal.place - self.place
        if abs(way) < 1.5:
            self._held_up += seconds
        if abs(way) < ARRIVED or self._held_up > 3.0:  # Someone else may be standing on it.
            self._wait = self._route.pop(0).wait
            self._held_up = 0.0
            self._detours = 0
        return goal.speed * way / abs(way)

    def _round_a_jam(self, wanted: complex, seconds: float) -> complex:
        self._detour_left -= seconds
        if self._detour_left > 0:
            return wanted * cmath.rect(1, DETOURS[(self._detours - 1) % len(DETOURS)])
        self._stuck = self._stuck + seconds if _along(self.velocity, wanted) < 0.2 else 0.0
        if self._stuck > STUCK:
            self._stuck = 0.0
            self._detours += 1
            self._detour_left = min(0.6 + 0.3 * self._detours, 3.0)
        return wanted

    def _step_aside(self, disc: Disc, wanted: complex) -> complex:
        """Away from where the two would be nearest, and to the right if that is head on."""
        apart = self.place - disc.place
        closing = wanted - disc.velocity
        soonest = -_along(apart, closing) / max(abs(closing), 0.1)
        if soonest <= 0:
            return 0j
        nearest = apart + closing * min(soonest, FORESIGHT)
        urgency = 1 - (abs(nearest) - RADIUS - disc.radius) / PERSONAL_SPACE
        left = 1j * wanted / abs(wanted)
        side = left if _along(nearest, left) > 0.1 else -left
        return side * min(max(urgency, 0.0), 1.5)

    def _keep_out(self, touching: Sequence[complex]) -> None:
        """Slide along what is within reach, or stand. So a walker never causes a contact."""
        for away in touching:
            self.velocity -= away / abs(away) * min(0.0, _along(self.velocity, away))
        if any(_along(self.velocity, away) < -1e-6 for away in touching):
            self.velocity = 0j


def _along(vector: complex, direction: complex) -> float:
    return (vector * direction.conjugate()).real / abs(direction) if direction else 0.0


def _limited(vector: complex, most: float) -> complex:
    return vector if abs(vector) <= most else vector * most / abs(vector)
