"""The jobs that a follower must get done. The robot starts at the origin, facing its target. A seed varies the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ptav_ros.simulation.spatial import people, places
from ptav_ros.simulation.spatial.actors import Actor, Vehicle, Walker, Waypoint
from ptav_ros.simulation.spatial.places import Area, Place

START = Waypoint(3 + 0j, wait=2.0)  # the first of these seconds is before the target is picked
CAR_SPEED = 12.0
CAR_SIZE = 4.3, 1.8, 1.5
PAINTS = ((40, 40, 180), (160, 80, 30), (225, 225, 225), (150, 150, 150), (45, 45, 45), (60, 110, 50))


class Job(NamedTuple):
    seconds: float
    place: Place
    actors: Sequence[Actor]  # the target is the first


def _target(rng: np.random.Generator, route: Sequence[Waypoint]) -> Walker:
    return _person(rng, people.random_look(rng)._replace(height=people.HEIGHT), [START, *route])


def _person(
    rng: np.random.Generator, look: people.Look, route: Sequence[Waypoint], patience: float = math.inf
) -> Walker:
    return Walker(people.figure(look, rng), look.height, route, patience)


def _pace(rng: np.random.Generator) -> float:
    return rng.uniform(0.9, 1.1)


def _side(rng: np.random.Generator) -> int:
    """1 for the left, or -1."""
    return int(rng.choice([-1, 1]))


def _open_hall(rng: np.random.Generator) -> Place:
    racks = [(x, y, x + 7.2, y + 1.0) for x in (-7.0, 2.5, 12.0) for y in (-10.5, 9.5)]
    return places.hall(rng, (-11, -12, 24, 12), [*racks, (21, -5, 22, 4.6)])


def passer_by(rng: np.random.Generator) -> Job:
    """Someone crosses 1.1 to 1.5 m behind the target, at a slant of up to 20 degrees."""
    pace = _pace(rng)
    when = rng.uniform(8.0, 9.0)
    crossing = START.place + pace * (when - START.wait - 0.25) - rng.uniform(1.1, 1.5)
    way = _side(rng) * 1j * np.exp(1j * rng.uniform(-0.35, 0.35))
    speed = rng.uniform(1.1, 1.5)
    route = [Waypoint(crossing - 5 * way, wait=when - 5 / speed - 0.25), Waypoint(crossing + 7 * way, speed)]
    return Job(
        15.0, _open_hall(rng), [_target(rng, [Waypoint(15, pace)]), _person(rng, people.random_look(rng), route)]
    )


def leaves_sideways(rng: np.random.Generator) -> Job:
    """The target stops, then runs off past the robot's side, faster than it can turn, and walks on."""
    side = _side(rng)
    aside = complex(rng.uniform(1.8, 2.6), side * rng.uniform(2.6, 3.0))
    route = [
        Waypoint(6, _pace(rng), wait=2.0),
        Waypoint(aside, rng.uniform(2.8, 3.3)),
        Waypoint(aside + complex(rng.uniform(-3, 1), side * 5.5), _pace(rng)),
    ]
    return Job(17.0, _open_hall(rng), [_target(rng, route)])


def corner(rng: np.random.Generator) -> Job:
    """From an aisle 2 m wide into one of 1.6 to 2 m, close round the end of a rack."""
    side = _side(rng)
    mouth = rng.uniform(6.5, 8.0)
    width = rng.uniform(1.6, 2.0)
    racks: list[Area] = [(-2, 1, mouth, 10), (mouth + width, 1, 15, 10), (-2, -2, 15, -1)]
    if side < 0:
        racks = [(west, -north, east, -south) for west, south, east, north in racks]
    pace = _pace(rng)
    inside = mouth + rng.uniform(0.7, width / 2)
    route = [Waypoint(complex(inside, 0.1 * side), pace), Waypoint(complex(inside, 7.5 * side), pace)]
    return Job(19.0, places.hall(rng, (-4, -12, 17, 12), racks), [_target(rng, route)])


def obstacle(rng: np.random.Generator) -> Job:
    """A trolley 0.5 to 1 m tall rolls in behind the target, and stays for 3 to 4 s. The target waits further on.

    It hides the target from a low camera, so a longer stay would outlast follower.resume_within.
    """
    pace = _pace(rng)
    side = rng.uniform(0.6, 0.9)
    height = rng.uniform(0.5, 1.0)
    spot = complex(7.0, rng.uniform(-0.3, 0.3))
    arrives = START.wait + 0.25 + (spot.real + side / 2 + 1.1 - START.place.real) / pace
    leaves = arrives + rng.uniform(3.0, 4.0)
    way = 3j * _side(rng)
    times = np.array([arrives - 2.5, arrives, leaves, leaves + 2.5])
    route = np.array([spot - way, spot, spot, spot + way])
    trolley = Vehicle(places.crate(rng, side, height), (side, side, height), times, route)
    return Job(20.0, _open_hall(rng), [_target(rng, [Waypoint(12.5, pace)]), trolley])


def walks_past(rng: np.random.Generator) -> Job:
    """The target turns back, comes straight at the robot, passes about a metre from it, and goes on."""
    pace = _pace(rng)
    beside = 1j * _side(rng) * rng.uniform(0.9, 1.3)
    route = [
        Waypoint(6, pace, wait=1.5),
        Waypoint(3.8, pace),
        Waypoint(1.8 + beside, pace),
        Waypoint(-6 + beside, pace),
    ]
    return Job(23.0, _open_hall(rng), [_target(rng, route)])


# The crowd's hall has three aisles each way. In one quarter a path doubles back round a partition, in place of a rack.
_JUNCTIONS = [complex(x, y) for x in (-1, 9, 18) for y in (0, 8, 16)]
_HAIRPIN = [9 + 8j, 12.4 + 11j, 12.5 + 14.4j, 14.5 + 14.4j, 14.6 + 11j, 18 + 8j]
_RACKS: list[Area] = [(0.3, 1.4, 8, 7), (10, 1.4, 16.7, 7), (0.3, 9, 8, 14.7)]
_PARTITION: Area = (13.4, 10.0, 13.6, 13.3)


def _ways_from(junction: complex) -> list[list[complex]]:
    aisles = [end for end in _JUNCTIONS if 0 < abs(end - junction) <= 10]
    hairpins = [path[1:] for path in (_HAIRPIN, _HAIRPIN[::-1]) if path[0] == junction]
    return [[end] for end in aisles] + hairpins


def _errands(
    rng: np.random.Generator, last: complex, junction: complex, paces: tuple[float, float]
) -> Iterator[Waypoint]:
    """A random walk along the aisles, which never turns back, and pauses in one aisle of five."""
    way = [junction]
    for _ in range(80):
        pace = rng.uniform(*paces)
        for place in way:
            yield Waypoint(place + complex(*rng.uniform(-0.3, 0.3, 2)), pace)
        ways = [way for way in _ways_from(junction) if way[-1] != last]
        way = ways[rng.integers(len(ways))]
        if len(way) == 1 and rng.random() < 0.2:
            shelf = 0.45j * _side(rng) * (way[0] - junction) / abs(way[0] - junction)
            yield Waypoint((junction + way[0]) / 2 + shelf, pace, wait=rng.uniform(2, 5))
        last = junction
        junction = way[-1]


def crowd(rng: np.random.Generator) -> Job:
    """Six others go about the aisles, and two of them wear just what the target wears."""
    look = people.random_look(rng)._replace(height=people.HEIGHT)
    actors = [_person(rng, look, [START, *_errands(rng, -1 + 0j, 9 + 0j, (0.8, 1.1))], patience=7.0)]
    for number, start in enumerate(rng.permutation(_JUNCTIONS[1:])[:6]):
        other = people.random_look(rng)
        if number < 2:
            other = other._replace(clothes=look.clothes)
        actors.append(_person(rng, other, list(_errands(rng, start, start, (0.9, 1.4)))))
    return Job(300.0, places.hall(rng, (-2.3, -1.4, 19.3, 17.3), _RACKS, [_PARTITION]), actors)


def car(rng: np.random.Generator) -> Job:
    """It pulls away at 2 m/s², takes a right-angled bend of radius 45 to 60 m, and passes under a bridge 24 m wide."""
    radius = rng.uniform(45, 60)
    along = np.arange(0.0, 600.0, 0.5)
    bend = _side(rng) * math.pi / 2
    # The road starts 60 m behind the car and ends along x, so that the bridge is square to the axes.
    heading = bend * (np.clip((along - 140) / (radius * math.pi / 2), 0, 1) - 1)
    lane = np.cumsum(0.5 * np.exp(1j * heading))
    lane -= lane[60]
    times = np.arange(0.0, 44.0, 0.05)
    driven = np.cumsum(0.05 * np.clip(2.0 * (times - START.wait), 0, CAR_SPEED))
    paints = [PAINTS[index] for index in rng.permutation(len(PAINTS))]
    actors = [Vehicle(places.car(rng, paints[0]), CAR_SIZE, times, np.interp(60 + driven, along, lane))]
    oncoming = lane + 1j * places.LANE * np.exp(1j * heading)
    for paint, start in zip(paints[1:3], rng.uniform((220, 440), (320, 520)), strict=True):
        actors.append(Vehicle(places.car(rng, paint), CAR_SIZE, times, np.interp(start - 11 * times, along, oncoming)))
    mouth = complex(np.interp(rng.uniform(265, 280), along, lane))
    bridge = mouth.real, mouth.imag - 45, mouth.real + places.BRIDGE_WIDTH, mouth.imag + 45
    return Job(42.0, places.countryside(rng, lane[::8], bridge), actors)


JOBS: dict[str, Callable[[np.random.Generator], Job]] = {
    "passer-by": passer_by,
    "leaves sideways": leaves_sideways,
    "corner": corner,
    "obstacle": obstacle,
    "walks past": walks_past,
    "crowd": crowd,
    "car": car,
}
