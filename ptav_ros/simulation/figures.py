"""Procedural pictures for the built-in scene: a walking person, a wall, and the ground."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

Colour = tuple[int, int, int]
STRIDE_PHASES = 16


class Outfit(NamedTuple):
    shirt: Colour
    stripe: Colour
    trousers: Colour


def clouds(rng: np.random.Generator, size: tuple[int, int], grains: tuple[int, ...]) -> np.ndarray:
    """Smooth noise around 0, as height x width x 1, with detail at each of `grains` pixels."""
    layers = (rng.standard_normal((size[1] // g + 2, size[0] // g + 2), np.float32) for g in grains)
    return np.mean([cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers], axis=0)[..., None]


def _shaded(image: np.ndarray, shade: np.ndarray) -> np.ndarray:
    image[..., :3] = np.clip(image[..., :3] * (1 + shade), 0, 255)
    return image


@lru_cache(maxsize=4 * STRIDE_PHASES)
def person(outfit: Outfit, phase: int) -> np.ndarray:
    """A 96 x 256 BGRA figure that fills its picture, at one of STRIDE_PHASES moments of its stride."""
    image = np.zeros((256, 96, 4), np.uint8)
    swing = math.sin(2 * math.pi * phase / STRIDE_PHASES)
    skin = 135, 170, 220
    dark = 30, 35, 45

    def limb(start: tuple[float, float], end: tuple[float, float], colour: Colour, thickness: int) -> None:
        ends = [(round(x), round(y)) for x, y in (start, end)]
        cv2.line(image, ends[0], ends[1], (*colour, 255), thickness, cv2.LINE_AA)

    for side in (-1, 1):
        foot = 48 + side * (17 + 6 * swing), 244 - 9 * max(0.0, side * swing)
        hand = 48 + side * 40, 136 + 9 * side * swing
        limb((48 + side * 13, 140), foot, outfit.trousers, 23)
        limb((foot[0] - 5, foot[1] + 4), (foot[0] + 5, foot[1] + 4), dark, 15)
        limb((48 + side * 28, 60), hand, outfit.shirt, 15)
        limb(hand, (hand[0], hand[1] + 6), skin, 13)
    for x in (34, 48, 62):
        limb((x, 62), (x, 130), outfit.shirt, 26)
    for y in (82, 104):
        limb((25, y), (71, y), outfit.stripe, 8)
    limb((48, 22), (48, 32), skin, 33)
    cv2.ellipse(image, (48, 19), (19, 18), 0, 180, 360, (*dark, 255), cv2.FILLED, cv2.LINE_AA)
    for x in (41, 55):
        limb((x, 27), (x, 28), dark, 3)
    light = np.linspace(0.12, -0.2, 96)[:, None]
    return _shaded(image, light + 0.1 * clouds(np.random.default_rng(1), (96, 256), (4, 12)))


@lru_cache
def wall() -> np.ndarray:
    """Stonework, as 192 x 288 BGRA."""
    rng = np.random.default_rng(2)
    image = np.full((288, 192, 4), (185, 190, 195, 255), np.uint8)
    for row in range(12):
        for x in range(-24 * (row % 2), 192, 48):
            tone = rng.uniform(0.8, 1.15)
            stone = (120 * tone, 130 * tone, 138 * tone, 255)
            cv2.rectangle(image, (x + 1, 24 * row + 1), (x + 46, 24 * row + 22), stone, cv2.FILLED)
    return _shaded(image, 0.1 * clouds(rng, (192, 288), (2, 8)))


@lru_cache
def ground() -> np.ndarray:
    """1024 x 1024 of grass and bare earth."""
    rng = np.random.default_rng(3)
    size = 1024, 1024
    bare = np.clip(0.4 + 2.5 * clouds(rng, size, (40, 128)), 0, 1)
    image = (bare * (125, 160, 178) + (1 - bare) * (70, 135, 95)).astype(np.uint8)
    return _shaded(image, 0.15 * clouds(rng, size, (2, 5, 14)))


@lru_cache
def skyline() -> np.ndarray:
    """A full turn of sky and trees, as 3600 x 600 with the horizon at its foot."""
    rng = np.random.default_rng(4)
    height = np.linspace(1, 0, 600)[:, None, None]
    haze = np.clip(1 - height + 0.5 * clouds(rng, (3600, 600), (40, 150)), 0, 1)
    image = (haze * (240, 232, 225) + (1 - haze) * (215, 160, 105)).astype(np.uint8)
    for x, rise, radius, tone in rng.uniform((0, 0, 10, 0.6), (3600, 45, 32, 1.2), (900, 4)):
        cv2.circle(image, (int(x), int(600 - rise)), int(radius), (60 * tone, 105 * tone, 65 * tone), -1, cv2.LINE_AA)
    return _shaded(image, 0.2 * (height < 0.13) * clouds(rng, (3600, 600), (3, 8)))
