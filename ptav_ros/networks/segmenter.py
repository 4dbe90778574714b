"""SAM 2.1 as a `Segmenter`, with the memory in the caller's hands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.networks.checkpoint import Checkpoint
from ptav_ros.networks.engine import Engine, Tensor
from ptav_ros.networks.interfaces import MAX_MEMORIES, Masks
from ptav_ros.networks.sam import positions
from ptav_ros.networks.sam.decoder import CHANNELS, Decoder
from ptav_ros.networks.sam.encoder import Encoder
from ptav_ros.networks.sam.memory import MEMORY_CHANNELS, POINTER_TOKENS, MemoryAttention, MemoryEncoder, rotations
from ptav_ros.networks.sam.positions import central

SIDES = (224, 320, 384, 448)  # that Hiera's attention windows divide evenly
SPANS = (96, 128, 160, 192, *SIDES)
TRAINED_SIDE = 1024
CELL = 16  # pixels along the side of a coarse feature
MASK_CELL = 4  # and of a fine feature, or a mask's logit
NOWHERE = -20.0  # the logit outside the crop

# SAM's labels for the points of a prompt.
INSIDE = 1
TOP_LEFT = 2
BOTTOM_RIGHT = 3


class Crop(NamedTuple):
    """The central part of a square window, in pixels."""

    side: int  # of the window
    height: int
    width: int

    def of(self, grid: np.ndarray) -> np.ndarray:
        """That part of a grid over the whole window, at any resolution."""
        return central(grid, self.height * len(grid) // self.side, self.width * len(grid) // self.side)

    def tokens_of(self, grid: np.ndarray) -> np.ndarray:
        return self.of(grid).reshape(-1, grid.shape[-1])


class Features(NamedTuple):
    fine: Tensor
    medium: Tensor
    coarse: Tensor
    crop: Crop


class Memory(NamedTuple):
    tokens: Tensor
    crop: Crop


def _patch_codes(weights: Checkpoint, crop: Crop) -> list[np.ndarray]:
    return [positions.patch_codes(weights, crop.height // MASK_CELL, crop.width // MASK_CELL)]


def _decoder_codes(weights: Checkpoint, crop: Crop) -> list[np.ndarray]:
    return [positions.point_codes(weights, crop.tokens_of(positions.cell_centres(crop.side // CELL)))]


def _query_codes(crop: Crop) -> list[np.ndarray]:
    cells = crop.side // CELL
    codes = 0.1 * crop.tokens_of(positions.sine_codes(cells, CHANNELS))
    return [codes, *rotations(crop.tokens_of(positions.rotary_angles(cells)))]


def _memory_codes(weights: Checkpoint, crop: Crop, age: int) -> list[np.ndarray]:
    """The object pointer has no place, so it has only its age's code, and is not rotated."""
    cells = crop.side // CELL
    cell_age, pointer_age = positions.age_codes(weights, age)
    cell_codes = crop.tokens_of(positions.sine_codes(cells, MEMORY_CHANNELS)) + cell_age
    angles = np.pad(crop.tokens_of(positions.rotary_angles(cells)), ((0, POINTER_TOKENS), (0, 0)))
    return [np.vstack([cell_codes, *[pointer_age] * POINTER_TOKENS]), *rotations(angles)]


class Sam2:
    def __init__(self, engine: Engine, weights: Checkpoint, side: int = SIDES[0]) -> None:
        def kept(make: Callable[..., list[np.ndarray]]) -> Callable[..., list[Tensor]]:
            return cache(lambda *key: [engine.upload(codes) for codes in make(*key)])

        self.side = side
        self.spans = tuple(span for span in SPANS if span <= side) if engine.is_slow else (side,)
        self._engine = engine
        self._weights = weights
        self._encoder = engine.compile(Encoder(weights), (np.uint8, np.float32))
        self._decoder = engine.compile(Decoder(weights), (np.float32,) * 5)
        self._memory_encoder = engine.compile(MemoryEncoder(weights), (np.float32,) * 3)
        self._memory_attention = engine.compile(MemoryAttention(weights), (np.float32,) * 8)
        self._patch_codes = kept(partial(_patch_codes, weights))
        self._decoder_codes = kept(partial(_decoder_codes, weights))
        self._query_codes = kept(_query_codes)
        self._memory_codes = kept(partial(_memory_codes, weights))
        self._labels = weights["prompt_encoder.point_embed.weight"]
        self._no_point = weights["prompt_encoder.not_a_point_embed.weight"]
        self._no_prompt = engine.upload(self._no_point.repeat(2, 0))
        self._no_memory = engine.upload(weights["no_memory_embedding"].ravel())

    def warm_up(self, prompted_sides: Sequence[int] = ()) -> None:
        self._engine.warm_up(partial(self._rehearse, prompted_sides))

    def _rehearse(self, prompted_sides: Sequence[int]) -> None:
        for side in (*prompted_sides, self.side):
            features = self.encode(np.zeros((side, side, 3), np.uint8))
            self.prompt_centre(features)
            masks = self.prompt_box(features, Box(side / 4, side / 4, side / 2, side / 2))
        memory = self.remember(features, np.ones((self.side, self.side), np.float32), masks.tokens[0])
        for count in range(1, MAX_MEMORIES + 1):
            if not np.isfinite(self.follow(features, [memory] * count).logits).all():
                raise RuntimeError(f"SAM's output on {self._engine} is not finite")

    def encode(self, pixels: np.ndarray, spans: tuple[int, int] | None = None) -> Features:
        crop = Crop(len(pixels), *(spans or pixels.shape[:2]))
        fine, medium, coarse = self._encoder(self._engine.upload(crop.of(pixels)), *self._patch_codes(crop))
        return Features(fine, medium, coarse, crop)

    def cells(self, features: Features) -> np.ndarray:
        return self._engine.download(features.coarse)

    def prompt_box(self, features: Features, box: Box) -> Masks:
        return self._prompt(features, [(box.x, box.y), (box.right, box.bottom)], [TOP_LEFT, BOTTOM_RIGHT])

    def prompt_point(self, features: Features, x: float, y: float) -> Masks:
        return self._prompt(features, [(x, y)], [INSIDE])

    def prompt_centre(self, features: Features) -> Masks:
        return self.prompt_point(features, features.crop.side / 2, features.crop.side / 2)

    def _prompt(self, features: Features, points: list[tuple[float, float]], labels: list[int]) -> Masks:
        """The decoder is told that the window is the middle of an image of the size that it was trained on.

        With position codes stretched over a small window instead, it often fails to find what is under a point.
        """
        placed = features.crop._replace(side=TRAINED_SIDE)
        margin = (TRAINED_SIDE - features.crop.side) / 2
        codes = positions.point_codes(self._weights, (np.array(points) + margin + 0.5) / TRAINED_SIDE)
        prompt = self._engine.upload(np.vstack([codes + self._labels[labels], self._no_point]))
        return self._decode(features, features.coarse + self._no_memory, placed, prompt)

    def follow(self, features: Features, memories: Sequence[Memory]) -> Masks:
        parts = [(memory.tokens, *self._memory_codes(memory.crop, age)) for age, memory in enumerate(memories)]
        bank = map(self._engine.concatenate, zip(*parts, strict=True))
        (conditioned,) = self._memory_attention(features.coarse, *self._query_codes(features.crop), *bank)
        return self._decode(features, conditioned, features.crop, self._no_prompt)

    def _decode(self, features: Features, coarse: Tensor, placed: Crop, prompt: Tensor) -> Masks:
        crop = features.crop
        *outputs, tokens = self._decoder(features.fine, features.medium, coarse, *self._decoder_codes(placed), prompt)
        masks, qualities, presence = map(self._engine.download, outputs)
        logits = np.full((len(masks), crop.side // MASK_CELL, crop.side // MASK_CELL), NOWHERE, np.float32)
        for whole, mask in zip(logits, masks, strict=True):
            crop.of(whole)[:] = mask
        return Masks(logits, 1 / (1 + np.exp(-qualities[0])), presence.item(), tokens)

    def remember(self, features: Features, mask: np.ndarray, token: Tensor) -> Memory:
        logits = features.crop.of(mask)[..., None] * np.float32(20) - 10  # the scale that SAM was trained with
        (tokens,) = self._memory_encoder(features.coarse, self._engine.upload(logits), token)
        return Memory(tokens, features.crop)
