"""What stands still: floors, walls, racks, a road and a bridge. And the vehicles' bodies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.simulation import figures
from ptav_ros.simulation.figures import Colour
from ptav_ros.simulation.spatial import textures
from ptav_ros.simulation.spatial.meshes import Part, cuboid, joined, loft, quad, sheet

Area = tuple[float, float, float, float]  # the least x and y, then the greatest

HALL_HEIGHT = 4.5
RACK_HEIGHT = 2.4
PARTITION_HEIGHT = 2.0
LANE = 3.5
BRIDGE_WIDTH = 24.0


class Place(NamedTuple):
    parts: Sequence[Part]
    solids: np.ndarray  # an Area in each row: what a cart or a walker can run into


def distances(solids: np.ndarray, point: complex) -> np.ndarray:
    """To a point from the nearest place in each solid, as x + iy."""
    x = np.minimum(np.maximum(point.real, solids[:, 0]), solids[:, 2])
    y = np.minimum(np.maximum(point.imag, solids[:, 1]), solids[:, 3])
    return point - (x + 1j * y)


def _blocks(
    areas: Sequence[Area], heights: tuple[float, float], texture: np.ndarray, tile: tuple[float, float]
) -> Part:
    bottom, top = heights
    return Part(joined([cuboid((*area[:2], bottom), (*area[2:], top), tile) for area in areas]), texture)


def hall(rng: np.random.Generator, floor: Area, racks: Sequence[Area], partitions: Sequence[Area] = ()) -> Place:
    west, south, east, north = floor
    walls = [
        (west - 0.3, south, west, north),
        (east, south, east + 0.3, north),
        (west, south - 0.3, east, south),
        (west, north, east, north + 0.3),
    ]
    # Near things come first, so that the renderer skips what they hide.
    parts = [_blocks(racks, (0, RACK_HEIGHT), textures.shelves(rng), (4.8, RACK_HEIGHT))]
    if partitions:
        parts.append(_blocks(partitions, (0, PARTITION_HEIGHT), textures.planks(rng), (1.2, 1.2)))
    parts += [
        _blocks(walls, (0, HALL_HEIGHT), textures.bricks(rng), (2.4, 2.4)),
        _blocks([floor], (-0.1, 0), textures.concrete(rng), (2.5, 2.5)),
        _blocks([floor], (HALL_HEIGHT, HALL_HEIGHT + 0.1), textures.ceiling(rng), (4.0, 4.0)),
    ]
    return Place(parts, np.array([*walls, *racks, *partitions]))


def countryside(rng: np.random.Generator, lane: np.ndarray, bridge: Area) -> Place:
    """Fields, trees and houses beside a road. `lane` is the middle of its right lane, as x + iy every few metres."""
    along = np.gradient(lane)
    left = 1j * along / abs(along)
    edges = np.stack([lane + 1.5 * LANE * left, lane - 0.5 * LANE * left], axis=1)[::-1]
    points = np.stack([edges.real, edges.imag, np.full(edges.shape, 0.03)], axis=-1)
    uv = np.stack(np.broadcast_arrays([0.0, 1.0], np.cumsum(abs(along))[::-1, None] / 9), axis=-1)
    beside = rng.integers(len(lane), size=70)
    spots = lane[beside] + left[beside] * rng.choice([-1, 1], 70) * rng.uniform(14, 45, 70)
    spots = [spot for spot in spots if abs(lane - spot).min() > 13 and abs(distances(np.array([bridge]), spot)) > 6]
    houses = [(spot.real - 5, spot.imag - 4, spot.real + 5, spot.imag + 4) for spot in spots[:10]]
    crown = loft([(8, 0.2, 0.2), (6.5, 2.2, 2.2), (3.5, 2.8, 2.8), (2, 0.3, 0.3), (0, 0.3, 0.3)], sides=6)
    west, south, east, north = bridge
    piers = [(west, y - 0.5, east, y + 0.5) for y in np.arange(south, north, 10) if abs(y - lane[-1].imag) > 7]
    fields = cv2.copyMakeBorder(figures.ground(), 0, 1024, 0, 1024, cv2.BORDER_REFLECT)  # which tiles with no seam
    parts = [
        _blocks([bridge], (4.5, 5.5), textures.asphalt(rng), (BRIDGE_WIDTH / 3, 9.0)),
        _blocks(piers, (0, 4.5), textures.concrete(rng), (3.0, 3.0)),
        _blocks(houses, (6.0, 6.3), textures.planks(rng), (3.0, 3.0)),
        _blocks(houses, (0, 6.0), textures.facade(rng), (3.0, 3.0)),
        Part(joined([crown.moved((spot.real, spot.imag, 0)) for spot in spots[10:]]), textures.leaves(rng)),
        Part(sheet(points, uv), textures.asphalt(rng)),
        _blocks([(-700, -700, 900, 700)], (-1, 0), fields, (180.0, 180.0)),
    ]
    return Place(parts, np.array(piers + houses))


def crate(rng: np.random.Generator, side: float, height: float) -> Part:
    """A loaded trolley."""
    return _blocks([(-side / 2, -side / 2, side / 2, side / 2)], (0.04, height), textures.planks(rng), (side, side))


def car(rng: np.random.Generator, paint: Colour) -> Part:
    """A hatchback, 4.3 m by 1.8 m and 1.5 m tall. Its texture has bands for paint, glass, the ends and the flanks."""
    texture = textures.plain(paint, 128, 128)
    texture[36:60, 10:118] = 60, 50, 42
    texture[69:78, 4:28] = texture[69:78, 100:124] = 30, 30, 220
    texture[76:84, 48:80] = 235
    texture[88:96] = texture[123:] = 35
    for wheel in (24, 104):
        cv2.ellipse(texture, (wheel, 117), (10, 13), 0, 0, 360, (25, 25, 25), cv2.FILLED)
    painted, glass, end, flank = ((0.0, band / 4 + 0.01, 1.0, band / 4 + 0.24) for band in range(4))

    def ring(back: float, front: float, half: float, z: float) -> np.ndarray:
        return np.array([(back, half, z), (back, -half, z), (front, -half, z), (front, half, z)])

    sills, waist = ring(-2.15, 2.15, 0.9, 0.05), ring(-2.15, 2.15, 0.9, 0.9)
    cabin, roof = ring(-2.0, 1.0, 0.88, 0.9), ring(-1.5, 0.3, 0.7, 1.5)
    faces = [quad(top[[3, 2, 0, 1]], painted) for top in (waist, roof)]
    for side in range(4):
        pair = [side, (side + 1) % 4]
        faces.append(quad(np.vstack([waist[pair], sills[pair]]), flank if side % 2 else end))
        faces.append(quad(np.vstack([roof[pair], cabin[pair]]), glass))
    return Part(joined(faces), textures.worn(texture, rng, 0.05))
