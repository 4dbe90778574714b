"""Textured shapes with few triangles, and the jointed parts that they make up. x is forward and z up, in metres."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Point = tuple[float, float, float]


class Mesh(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    uv: np.ndarray  # each vertex's place in the texture, from its top left

    def moved(self, offset: Point) -> Mesh:
        return self._replace(vertices=self.vertices + offset)


class Part(NamedTuple):
    """A rigid piece of a scene. Each of its `limbs` swings about its own y axis."""

    mesh: Mesh
    texture: np.ndarray  # BGR
    pivot: Point = (0.0, 0.0, 0.0)  # in its parent's frame
    limbs: Sequence[Part] = ()


def joined(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    return Mesh(
        np.vstack([mesh.vertices for mesh in meshes]),
        np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
        np.vstack([mesh.uv for mesh in meshes]),
    )


def sheet(points: np.ndarray, uv: np.ndarray) -> Mesh:
    """A surface through a grid of points. Its front is the side from which rows run down and columns to the right."""
    rows, columns = points.shape[:2]
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    faces = corner + np.array([0, columns, 1, 1, columns, columns + 1])
    return Mesh(points.reshape(-1, 3), faces.reshape(-1, 3), uv.reshape(-1, 2))


def quad(corners: Sequence[Point] | np.ndarray, region: tuple[float, float, float, float]) -> Mesh:
    """From its top left, top right, bottom left and bottom right, with the texture's left, top, right and bottom."""
    left, top, right, bottom = region
    uv = np.array([(left, top), (right, top), (left, bottom), (right, bottom)])
    return sheet(np.array(corners, float).reshape(2, 2, 3), uv)


def loft(rings: Sequence[Point], band: tuple[float, float] = (0.0, 1.0), sides: int = 8) -> Mesh:
    """A skin over level ellipses, each given as z and its two radii, from the top down.

    It is wrapped in a `band` of the texture's rows, with the middle column at the front.
    """
    z, depth, width = np.array(rings).T[..., None]
    around = np.linspace(0, 1, sides + 1)
    angle = 2 * np.pi * (around - 0.5)
    points = np.stack(np.broadcast_arrays(depth * np.cos(angle), width * np.sin(angle), z), axis=-1)
    down = np.interp(z, (z.min(), z.max()), band[::-1])
    return sheet(points, np.stack(np.broadcast_arrays(around, down), axis=-1))


def cuboid(low: Point, high: Point, tile: tuple[float, float]) -> Mesh:
    """Its texture repeats every `tile` metres, across and up."""
    ends = np.array([low, high])
    faces = []
    for face in ("101 111 100 110", "011 001 010 000", "111 011 110 010", "001 101 000 100", "011 111 001 101"):
        corners = np.array([[ends[int(end), axis] for axis, end in enumerate(name)] for name in face.split()])
        across, up = np.linalg.norm(corners[1:3] - corners[0], axis=1) / tile
        faces.append(quad(corners, (0.0, -up, across, 0.0)))
    underside = faces[-1].moved((0.0, 0.0, low[2] - high[2]))
    return joined([*faces, underside._replace(faces=underside.faces[:, ::-1])])
