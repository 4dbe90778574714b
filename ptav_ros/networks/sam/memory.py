"""The memory encoder, and memory attention."""

from __future__ import annotations

import numpy as np

from ptav_ros.networks.checkpoint import Checkpoint, amplified, chained, joined
from ptav_ros.networks.engine import Layer, Ops, Tensor
from ptav_ros.networks.layers import from_planes, to_planes
from ptav_ros.networks.sam.decoder import CHANNELS, EPSILON, IMAGE_EPSILON, Mlp

MEMORY_CHANNELS = 64
POINTER_TOKENS = CHANNELS // MEMORY_CHANNELS


class _ConvNextBlock:
    def __init__(self, weights: Checkpoint) -> None:
        self._depthwise = weights.layer("depthwise_conv")
        self._norm = weights.layer("layer_norm")
        self._widen = weights.layer("pointwise_conv1")
        self._narrow = amplified(weights.layer("pointwise_conv2"), weights["scale"])

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        mixed = from_planes(ops.convolve(to_planes(x), self._depthwise, stride=1, padding=3, groups=CHANNELS))
        hidden = ops.gelu(ops.linear(ops.norm(mixed, self._norm, IMAGE_EPSILON), self._widen))
        return x + ops.linear(hidden, self._narrow)


class MemoryEncoder:
    """Features, a mask's logits and its token to a memory: a token for each cell, and then the object pointer's."""

    def __init__(self, weights: Checkpoint) -> None:
        encoder = weights / "memory_encoder"
        steps = [encoder / f"mask_downsampler.layers.{index}" for index in range(4)]
        self._halvings = [(step.layer("conv"), step.layer("layer_norm")) for step in steps]
        self._mask = chained(encoder.layer("mask_downsampler.final_conv"))
        self._features = chained(encoder.layer("feature_projection"))
        self._blocks = [_ConvNextBlock(encoder / f"memory_fuser.layers.{index}") for index in range(2)]
        self._narrow = chained(encoder.layer("projection"))
        self._pointer = Mlp(weights / "object_pointer_proj")

    def __call__(self, ops: Ops, coarse: Tensor, mask: Tensor, token: Tensor) -> tuple[Tensor]:
        for convolution, norm in self._halvings:
            mask = from_planes(ops.convolve(to_planes(mask), convolution, stride=2, padding=1))
            mask = ops.gelu(ops.norm(mask, norm, IMAGE_EPSILON))
        x = ops.linear(coarse, self._features) + ops.linear(mask, self._mask)
        for block in self._blocks:
            x = block(ops, x)
        parts = ops.linear(x, self._narrow), self._pointer(ops, token.reshape(1, -1))
        return (ops.concatenate([part.reshape(-1, MEMORY_CHANNELS) for part in parts], 0),)


def rotations(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two factors that `_rotated` takes, for tokens x 128 angles."""
    cosines, sines = np.cos(angles), np.sin(angles)
    return np.concatenate([cosines, cosines], -1), np.concatenate([-sines, sines], -1)


def _rotated(ops: Ops, x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    """The rotary position code, on channels that `_unpaired` has put in order."""
    first, second = ops.split(x, 2)
    return x * cosines + ops.concatenate([second, first], -1) * sines


def _unpaired(layer: Layer) -> Layer:
    """The layer with the first of each pair of outputs in its first half. Halves are faster to swap than neighbours."""
    order = np.arange(CHANNELS).reshape(-1, 2).T.ravel()
    return Layer(layer.name, layer.weight[order], layer.bias[order])


def _attend(ops: Ops, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    one_head = (x.reshape(1, 1, x.shape[0], -1) for x in (query, key, value))
    return ops.attend(*one_head).reshape(query.shape[0], -1)


def _projections(weights: Checkpoint) -> tuple[Layer, Layer, Layer]:
    """Attention's weights sum to one, so with one head the value projection and the output projection are one layer."""
    query = amplified(_unpaired(weights.layer("q_proj")), CHANNELS**-0.5)
    return query, _unpaired(weights.layer("k_proj")), chained(weights.layer("v_proj"), weights.layer("o_proj"))


class _AttentionLayer:
    def __init__(self, weights: Checkpoint) -> None:
        self._norms = [weights.layer(f"layer_norm{number}") for number in (1, 2, 3)]
        self._qkv = joined(*_projections(weights / "self_attn"))
        self._query, self._key, self._merge = _projections(weights / "cross_attn_image")
        self._widen = weights.layer("linear1")
        self._narrow = weights.layer("linear2")

    def attend_to_self(self, ops: Ops, x: Tensor, turns: tuple[Tensor, Tensor]) -> Tensor:
        query, key, value = ops.split(ops.linear(ops.norm(x, self._norms[0], EPSILON), self._qkv), 3)
        return x + _attend(ops, _rotated(ops, query, *turns), _rotated(ops, key, *turns), value)

    def keys(self, ops: Ops, placed: Tensor, turns: tuple[Tensor, Tensor]) -> Tensor:
        return _rotated(ops, ops.linear(placed, self._key), *turns)

    def attend_to_memory(
        self, ops: Ops, x: Tensor, turns: tuple[Tensor, Tensor], keys: Tensor, memory: Tensor
    ) -> Tensor:
        query = _rotated(ops, ops.linear(ops.norm(x, self._norms[1], EPSILON), self._query), *turns)
        return x + ops.linear(_attend(ops, query, keys, memory), self._merge)

    def feed_forward(self, ops: Ops, x: Tensor) -> Tensor:
        hidden = ops.relu(ops.linear(ops.norm(x, self._norms[2], EPSILON), self._widen))
        return x + ops.linear(hidden, self._narrow)


class MemoryAttention:
    """Features, conditioned on memories. Each of the two comes with its position codes and its `rotations`."""

    def __init__(self, weights: Checkpoint) -> None:
        self._layers = [_AttentionLayer(weights / f"memory_attention.layers.{index}") for index in range(4)]
        self._norm = weights.layer("memory_attention.layer_norm")

    def __call__(
        self,
        ops: Ops,
        coarse: Tensor,
        codes: Tensor,
        cosines: Tensor,
        sines: Tensor,
        memory: Tensor,
        memory_codes: Tensor,
        memory_cosines: Tensor,
        memory_sines: Tensor,
    ) -> tuple[Tensor]:
        x = coarse.reshape(-1, CHANNELS) + codes
        placed = memory + memory_codes
        for layer in self._layers:
            x = layer.attend_to_self(ops, x, (cosines, sines))
            keys = layer.keys(ops, placed, (memory_cosines, memory_sines))
            x = layer.attend_to_memory(ops, x, (cosines, sines), keys, memory)
            x = layer.feed_forward(ops, x)
        return (ops.norm(x, self._norm, EPSILON).reshape(coarse.shape[0], -1, CHANNELS),)
