"""The image encoder: Hiera-tiny and its feature pyramid."""

from __future__ import annotations

import numpy as np

from ptav_ros.networks.checkpoint import Checkpoint, amplified, chained
from ptav_ros.networks.engine import Ops, Tensor
from ptav_ros.networks.layers import PatchEmbedding

HEAD_CHANNELS = 96
EPSILON = 1e-6
WHOLE = 1 << 20  # an attention window that holds any image
#: For each stage, the side of each block's attention window, in cells.
WINDOWS = ((8,), (8, 4), (4, 14, WHOLE, 14, WHOLE, 14, WHOLE), (14, 7))


def _halved(ops: Ops, x: Tensor) -> Tensor:
    x = ops.maximum(x[::2], x[1::2])
    return ops.maximum(x[:, ::2], x[:, 1::2])


class _Block:
    """Attention within windows, and an MLP. One that `halves` the resolution also doubles the channels."""

    def __init__(self, weights: Checkpoint, window: int, halves: bool) -> None:
        self._window = window
        self._shortcut = weights.layer("proj") if halves else None
        self._merge = weights.layer("attn.proj")
        channels = len(self._merge.bias)
        self._heads = channels // HEAD_CHANNELS
        self._qkv = amplified(weights.layer("attn.qkv"), np.repeat([HEAD_CHANNELS**-0.5, 1, 1], channels))
        self._norm1 = weights.layer("layer_norm1")
        self._norm2 = weights.layer("layer_norm2")
        self._widen = weights.layer("mlp.proj_in")
        self._narrow = weights.layer("mlp.proj_out")

    def _attend(self, ops: Ops, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        down, across = ((key.shape[axis] + (self._window - 1)) // self._window for axis in (0, 1))

        def in_windows(x: Tensor) -> Tensor:
            x = x.reshape(down, x.shape[0] // down, across, -1, self._heads, HEAD_CHANNELS)
            return x.permute(0, 2, 4, 1, 3, 5).reshape(down * across, self._heads, -1, HEAD_CHANNELS)

        rows, columns = query.shape[0], query.shape[1]
        x = ops.attend(in_windows(query), in_windows(key), in_windows(value))
        x = x.reshape(down, across, self._heads, rows // down, -1, HEAD_CHANNELS)
        return x.permute(0, 3, 1, 4, 2, 5).reshape(rows, columns, -1)

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        normed = ops.norm(x, self._norm1, EPSILON)
        query, key, value = ops.split(ops.linear(normed, self._qkv), 3)
        if self._shortcut:
            x = _halved(ops, ops.linear(normed, self._shortcut))
            query = _halved(ops, query)
        x = x + ops.linear(self._attend(ops, query, key, value), self._merge)
        hidden = ops.gelu(ops.linear(ops.norm(x, self._norm2, EPSILON), self._widen))
        return x + ops.linear(hidden, self._narrow)


class Encoder:
    """An image and its patch codes to features at strides 4, 8 and 16.

    The attention windows must divide the image evenly. So each side is a multiple of 32 pixels up to 224, of 64 up to
    448, or of 96 up to 672.
    """

    def __init__(self, weights: Checkpoint) -> None:
        trunk = weights / "vision_encoder.backbone"
        self._patches = PatchEmbedding(trunk.layer("patch_embed.projection"), stride=4, padding=3)
        self._stages: list[list[_Block]] = []
        for stage, windows in enumerate(WINDOWS):
            first = sum(map(len, self._stages))
            self._stages.append(
                [
                    _Block(trunk / f"blocks.{first + index}", window, halves=stage > 0 and index == 0)
                    for index, window in enumerate(windows)
                ]
            )
        top, coarse, medium, fine = (weights.layer(f"vision_encoder.neck.convs.{level}") for level in range(4))
        self._neck = (
            chained(fine, weights.layer("mask_decoder.conv_s0")),
            chained(medium, weights.layer("mask_decoder.conv_s1")),
            chained(coarse),
            chained(top),
        )

    def __call__(self, ops: Ops, pixels: Tensor, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self._patches(ops, pixels) + codes
        levels = []
        for blocks, layer in zip(self._stages, self._neck, strict=True):
            for block in blocks:
                x = block(ops, x)
            levels.append(ops.linear(x, layer))
        fine, medium, coarse, top = levels
        # Each cell of the top level is added to the four that it covers.
        rows, columns = top.shape[0], top.shape[1]
        coarse = coarse.reshape(rows, 2, columns, 2, -1) + top.reshape(rows, 1, columns, 1, -1)
        return fine, medium, coarse.reshape(rows * 2, columns * 2, -1)
