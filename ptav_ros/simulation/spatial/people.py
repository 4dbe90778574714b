"""People: how they look, the jointed figure, and its gait."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.simulation.figures import Colour
from ptav_ros.simulation.spatial import textures
from ptav_ros.simulation.spatial.meshes import Part, cuboid, joined, loft

HEIGHT = 1.75  # of the figure as it is drawn below, and of every target
SHIRTS = (
    *((45, 50, 190), (170, 95, 40), (70, 130, 60), (225, 225, 225), (50, 48, 48)),
    *((130, 130, 135), (60, 180, 215), (130, 60, 110), (200, 170, 130), (50, 70, 110)),
)
TROUSERS = ((115, 70, 40), (45, 42, 42), (110, 145, 165), (100, 100, 100), (70, 45, 30), (60, 85, 70))
VESTS = ((30, 130, 250), (50, 235, 215))
SKINS = ((160, 190, 235), (130, 165, 215), (95, 135, 185), (65, 90, 135), (50, 65, 95))
HAIRS = ((25, 25, 28), (35, 55, 90), (100, 170, 205), (165, 165, 168), (40, 75, 150))
SHOES = ((30, 30, 30), (220, 220, 220), (40, 65, 105))
PATTERNS = ("plain", "stripes", "checks", "jacket", "vest")

# The rows of a person's texture.
_HEAD, _TRUNK, _ARM, _LEG, _SHOE, _ROWS = 0, 48, 144, 192, 240, 256
_COLUMNS = 128


class Clothes(NamedTuple):
    shirt: Colour
    trim: Colour  # of the pattern
    pattern: str
    trousers: Colour
    long_sleeves: bool


class Look(NamedTuple):
    clothes: Clothes
    skin: Colour
    hair: Colour
    long_hair: bool
    shoes: Colour
    height: float
    build: float  # width, against the usual


def _one_of(colours: tuple[Colour, ...], rng: np.random.Generator) -> Colour:
    return colours[rng.integers(len(colours))]


def random_clothes(rng: np.random.Generator) -> Clothes:
    pattern = PATTERNS[rng.integers(len(PATTERNS))]
    trim = _one_of(VESTS if pattern == "vest" else SHIRTS, rng)
    return Clothes(_one_of(SHIRTS, rng), trim, pattern, _one_of(TROUSERS, rng), long_sleeves=rng.random() < 0.6)


def random_look(rng: np.random.Generator) -> Look:
    return Look(
        random_clothes(rng),
        _one_of(SKINS, rng),
        _one_of(HAIRS, rng),
        long_hair=rng.random() < 0.35,
        shoes=_one_of(SHOES, rng),
        height=rng.uniform(1.58, 1.92),
        build=rng.uniform(0.9, 1.15),
    )


def _paint_head(head: np.ndarray, look: Look) -> None:
    head[:] = look.skin
    head[:12] = look.hair
    nape = 46 if look.long_hair else 28
    head[:nape, :40] = head[:nape, -40:] = look.hair
    for eye in (55, 73):
        cv2.circle(head, (eye, 19), 2, (40, 35, 35), cv2.FILLED)
    head[31:33, 58:70] = 0.7 * np.array(look.skin)


def _paint_trunk(trunk: np.ndarray, clothes: Clothes) -> None:
    top = trunk[:76]
    top[:] = clothes.shirt
    rows, columns = np.indices(top.shape[:2])
    if clothes.pattern == "stripes":
        top[rows % 18 < 7] = clothes.trim
    elif clothes.pattern == "checks":
        top[(rows % 16 < 5) | (columns % 12 < 4)] = clothes.trim
    elif clothes.pattern == "jacket":
        top[:, 57:71] = clothes.trim
    elif clothes.pattern == "vest":
        top[6:] = clothes.trim
        top[42:48] = top[58:64] = 215
    trunk[76:] = clothes.trousers
    trunk[76:79] = 35


def _texture(look: Look, rng: np.random.Generator) -> np.ndarray:
    image = textures.plain(look.skin, _COLUMNS, _ROWS)
    _paint_head(image[_HEAD:_TRUNK], look)
    _paint_trunk(image[_TRUNK:_ARM], look.clothes)
    image[_ARM : _ARM + (39 if look.clothes.long_sleeves else 14)] = look.clothes.shirt
    image[_LEG:_SHOE] = look.clothes.trousers
    image[_SHOE:] = look.shoes
    return textures.worn(image, rng)


def _band(top: float, bottom: float) -> tuple[float, float]:
    return (top + 1) / _ROWS, (bottom - 1) / _ROWS


def figure(look: Look, rng: np.random.Generator) -> Part:
    """Its joints are the shoulder, elbow, hip and knee on the left, and then on the right."""
    texture = _texture(look, rng)
    scale = np.array([look.build, look.build, 1.0]) * look.height / HEIGHT
    head = [(1.75, 0.02, 0.02), (1.72, 0.075, 0.065), (1.64, 0.1, 0.085), (1.54, 0.075, 0.065), (1.48, 0.05, 0.05)]
    trunk = [(1.5, 0.04, 0.05), (1.44, 0.1, 0.2), (1.3, 0.13, 0.19), (1.05, 0.11, 0.16), (0.86, 0.12, 0.18)]
    upper_arm = loft([(0.04, 0.01, 0.01), (0, 0.055, 0.05), (-0.31, 0.045, 0.04)], _band(_ARM, _ARM + 22), 6)
    forearm = loft([(0.02, 0.045, 0.04), (-0.3, 0.035, 0.03), (-0.38, 0.01, 0.01)], _band(_ARM + 22, _LEG), 6)
    thigh = loft([(0.04, 0.1, 0.09), (-0.44, 0.068, 0.065)], _band(_LEG, _LEG + 24), 6)
    shin = loft([(0.03, 0.068, 0.065), (-0.42, 0.05, 0.048)], _band(_LEG + 24, _SHOE), 6)
    shoe = cuboid((-0.07, -0.05, -0.48), (0.18, 0.05, -0.41), (1.0, 1.0))
    shoe = shoe._replace(uv=np.full_like(shoe.uv, (_SHOE + 8) / _ROWS))
    limbs = []
    for side in (1, -1):
        limbs.append(Part(upper_arm, texture, (0, 0.225 * side, 1.41), [Part(forearm, texture, (0, 0, -0.3))]))
        limbs.append(Part(thigh, texture, (0, 0.09 * side, 0.9), [Part(joined([shin, shoe]), texture, (0, 0, -0.42))]))
    body = joined([loft(head, _band(_HEAD, _TRUNK)), loft(trunk, _band(_TRUNK, _ARM))])
    return _scaled(Part(body, texture, limbs=limbs), scale)


def _scaled(part: Part, scale: np.ndarray) -> Part:
    mesh = part.mesh._replace(vertices=part.mesh.vertices * scale)
    x, y, z = part.pivot * scale
    return Part(mesh, part.texture, (x, y, z), [_scaled(limb, scale) for limb in part.limbs])


def gait(phase: float, speed: float) -> tuple[float, list[float]]:
    """How far the body sinks, and the joints' angles, `phase` radians into a stride."""
    reach = 0.42 * math.sqrt(min(speed, 2.5))
    angles = []
    for side in (phase, phase + math.pi):
        swing = reach * math.sin(side)  # the leg is back while this is positive
        knee = 2.0 * reach * max(0.0, -math.cos(side + 0.5))
        angles += [-0.8 * swing, -0.15 - 0.8 * reach, swing - 0.2 * knee, knee]
    return 0.45 * (1 - math.cos(reach * math.sin(phase))), angles
