"""SAM's position codes. A crop keeps the codes that it has in the whole window, so each can recall the other."""

from __future__ import annotations

import numpy as np

from ptav_ros.networks.checkpoint import Checkpoint
from ptav_ros.networks.layers import resized_codes

TRAINED_PATCHES = 256  # along a side
TEMPERATURE = 10000.0
OLDEST_POINTER = 15  # frames


def central(values: np.ndarray, rows: int, columns: int) -> np.ndarray:
    top = (len(values) - rows) // 2
    left = (values.shape[1] - columns) // 2
    return values[top : top + rows, left : left + columns]


def _frequencies(count: int) -> np.ndarray:
    return TEMPERATURE ** -(np.arange(count) / count)


def _along_both(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes of one axis, spread over a square: changing down the rows, and changing across the columns."""
    across = np.broadcast_to(codes, (len(codes), *codes.shape))
    return across.transpose(1, 0, 2), across


def patch_codes(weights: Checkpoint, rows: int, columns: int) -> np.ndarray:
    """The image encoder's, for this many patches in the middle of an image of the size that it was trained on.

    With the codes of a whole image squeezed into a small window instead, masks merge with what is beside them.
    The second part repeats with Hiera's attention windows, so it starts at the corner, as they do.
    """
    background = weights["vision_encoder.backbone.pos_embed"][0].transpose(1, 2, 0)
    tile = weights["vision_encoder.backbone.pos_embed_window"][0].transpose(1, 2, 0)
    middle = central(resized_codes(background, TRAINED_PATCHES, TRAINED_PATCHES), rows, columns)
    return middle + np.tile(tile, (rows // len(tile), columns // len(tile), 1))


def sine_codes(cells: int, channels: int) -> np.ndarray:
    phases = np.outer(2 * np.pi * np.arange(1, cells + 1) / cells, _frequencies(channels // 4))
    codes = np.stack([np.sin(phases), np.cos(phases)], -1).reshape(cells, -1)
    return np.concatenate(_along_both(codes), -1)


def rotary_angles(cells: int) -> np.ndarray:
    """The angle by which memory attention turns each of the 128 pairs of channels."""
    down, across = _along_both(np.outer(np.arange(cells), _frequencies(64)))
    return np.concatenate([across, down], -1)


def point_codes(weights: Checkpoint, points: np.ndarray) -> np.ndarray:
    """The decoder's, for points (x, y) that run from 0 to 1 across the window."""
    phases = 2 * np.pi * (2 * points - 1) @ weights["shared_image_embedding.positional_embedding"]
    return np.concatenate([np.sin(phases), np.cos(phases)], -1)


def cell_centres(cells: int) -> np.ndarray:
    centres = (np.arange(cells) + 0.5) / cells
    return np.stack(np.meshgrid(centres, centres), -1)


def age_codes(weights: Checkpoint, age: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes of a memory's cells and of its object pointer. The first frame has age 0, and the last code."""
    phases = (age or OLDEST_POINTER) / OLDEST_POINTER * _frequencies(64).repeat(2)
    projection = weights.layer("temporal_positional_encoding_projection_layer")
    pointer = projection.weight @ np.concatenate([np.sin(phases), np.cos(phases)]) + projection.bias
    return weights["memory_temporal_positional_encoding"][age - 1].ravel(), pointer
