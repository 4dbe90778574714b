"""DINOv2-small through block 9. The later blocks tell kinds of object apart, at the cost of individuals."""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np

from ptav_ros.networks.checkpoint import Checkpoint, amplified, joined
from ptav_ros.networks.engine import Engine, Ops, Tensor
from ptav_ros.networks.layers import PatchEmbedding, attend_by_heads, resized_codes

STRIDE = 14
CHANNELS = 384
HEADS = 6
BLOCKS = 9
TRAINED_GRID = 37  # patches along a side of the images that it was trained on
EPSILON = 1e-6


class _Block:
    def __init__(self, weights: Checkpoint) -> None:
        query, key, value = (weights.layer(f"attention.attention.{name}") for name in ("query", "key", "value"))
        self._norm1 = weights.layer("norm1")
        self._qkv = joined(amplified(query, (CHANNELS / HEADS) ** -0.5), key, value)
        self._merge = amplified(weights.layer("attention.output.dense"), weights["layer_scale1.lambda1"])
        self._norm2 = weights.layer("norm2")
        self._widen = weights.layer("mlp.fc1")
        self._narrow = weights.layer("mlp.fc2")
        self._gains = weights["layer_scale2.lambda1"]  # Not folded into fc2, which `ptav train` tunes as it is stored.

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        query, key, value = ops.split(ops.linear(ops.norm(x, self._norm1, EPSILON), self._qkv), 3)
        x = x + ops.linear(attend_by_heads(ops, query, key, value, HEADS), self._merge)
        hidden = ops.gelu(ops.linear(ops.norm(x, self._norm2, EPSILON), self._widen))
        return x + ops.linear(hidden, self._narrow) * ops.constant(self._gains)


class Transformer:
    """An image and its position codes to rows x columns x channels."""

    def __init__(self, weights: Checkpoint) -> None:
        self._patches = PatchEmbedding(weights.layer("embeddings.patch_embeddings.projection"), STRIDE, 0)
        self._class_token = weights["embeddings.cls_token"][0] + weights["embeddings.position_embeddings"][0, :1]
        self._blocks = [_Block(weights / f"encoder.layer.{index}") for index in range(BLOCKS)]
        self._norm = weights.layer("layernorm")

    def __call__(self, ops: Ops, pixels: Tensor, codes: Tensor) -> tuple[Tensor]:
        patches = (self._patches(ops, pixels) + codes).reshape(-1, CHANNELS)
        x = ops.concatenate([ops.constant(self._class_token), patches], 0)
        for block in self._blocks:
            x = block(ops, x)
        return (ops.norm(x[1:], self._norm, EPSILON).reshape(codes.shape[0], -1, CHANNELS),)


def position_codes(weights: Checkpoint, height: int, width: int) -> np.ndarray:
    trained = weights["embeddings.position_embeddings"][0, 1:].reshape(TRAINED_GRID, TRAINED_GRID, CHANNELS)
    return resized_codes(trained, height // STRIDE, width // STRIDE)


class Dinov2:
    """The `Embedder`."""

    stride = STRIDE

    def __init__(self, engine: Engine, weights: Checkpoint) -> None:
        self._engine = engine
        self._transformer = engine.compile(Transformer(weights), (np.uint8, np.float32))
        self._codes = lru_cache(32)(lambda height, width: engine.upload(position_codes(weights, height, width)))

    def warm_up(self, height: int, width: int | None = None) -> None:
        self._engine.warm_up(partial(self.embed, np.zeros((height, width or height, 3), np.uint8)))

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        (output,) = self._transformer(self._engine.upload(pixels), self._codes(*pixels.shape[:2]))
        features = self._engine.download(output)
        return features / np.sqrt(np.einsum("rck,rck->rc", features, features))[..., None]
