"""Procedural BGR textures for the places, each of which tiles."""

from __future__ import annotations

import cv2
import numpy as np

from ptav_ros.simulation.figures import Colour, clouds

SIDE = 256


def worn(image: np.ndarray, rng: np.random.Generator, strength: float = 0.1) -> np.ndarray:
    """With stains and grain."""
    stains = clouds(rng, (image.shape[1], image.shape[0]), (2, 7, 30))
    return np.clip(image * (1 + strength * stains), 0, 255).astype(np.uint8)


def plain(colour: Colour, width: int = SIDE, height: int = SIDE) -> np.ndarray:
    return np.full((height, width, 3), colour, np.uint8)


def concrete(rng: np.random.Generator) -> np.ndarray:
    image = plain((150, 156, 160))
    image[:2] = image[:, :2] = 105, 108, 112
    return worn(image, rng, 0.12)


def bricks(rng: np.random.Generator) -> np.ndarray:
    image = plain((175, 180, 185))
    colour = np.array([(95, 115, 175), (170, 190, 200), (165, 165, 160)][rng.integers(3)])
    for row in range(16):
        for x in range(-16 * (row % 2), SIDE, 32):
            image[16 * row + 1 : 16 * row + 15, max(0, x + 1) : x + 31] = colour * rng.uniform(0.8, 1.15)
    return worn(image, rng)


def ceiling(rng: np.random.Generator) -> np.ndarray:
    image = plain((190, 190, 185))
    image[:12] = 110
    image[120:140, 70:190] = 255
    return worn(image, rng, 0.04)


def shelves(rng: np.random.Generator) -> np.ndarray:
    """Two bays of a rack, with cartons and bins on four shelves."""
    image = plain((45, 48, 52), 2 * SIDE)
    for shelf in range(64, SIDE + 1, 64):
        x = 8
        while x < 2 * SIDE - 20:
            width, height = rng.integers((22, 24), (60, 54))
            colour = (
                rng.uniform(40, 220, 3) if rng.random() < 0.3 else np.array((105, 150, 190)) * rng.uniform(0.7, 1.2)
            )
            image[shelf - 6 - height : shelf - 6, x : x + width] = colour
            image[shelf - height + 2 : shelf - height + 9, x + 5 : x + 16] = 230
            x += width + rng.integers(2, 14)
        image[shelf - 6 : shelf] = 30, 110, 215
    image[:, :7] = image[:, SIDE : SIDE + 7] = 150, 85, 35
    return worn(image, rng)


def planks(rng: np.random.Generator) -> np.ndarray:
    image = plain((50, 70, 90))
    for top in range(0, SIDE, 32):
        image[top + 2 : top + 30] = np.array((110, 160, 195)) * rng.uniform(0.8, 1.1)
    image[:, :20] = 90, 135, 170
    return worn(image, rng, 0.15)


def asphalt(rng: np.random.Generator) -> np.ndarray:
    """The whole width of a road with two lanes, which runs down the picture."""
    image = plain((92, 90, 88))
    image[:, 6:11] = image[:, -11:-6] = image[:100, 126:131] = 225
    return worn(image, rng, 0.12)


def facade(rng: np.random.Generator) -> np.ndarray:
    image = bricks(rng)
    cv2.rectangle(image, (80, 60), (176, 170), (90, 70, 55), cv2.FILLED)
    return cv2.rectangle(image, (80, 60), (176, 170), (235, 235, 235), 8)


def leaves(rng: np.random.Generator) -> np.ndarray:
    return worn(plain((50, 105, 60), 64, 64), rng, 0.5)
