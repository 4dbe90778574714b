"""The parts that SAM and DINOv2 share."""

from __future__ import annotations

import cv2
import numpy as np

from ptav_ros.networks.engine import Layer, Ops, Tensor

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)  # of red, green and blue
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class PatchEmbedding:
    """An 8-bit BGR image to rows x columns x channels, by a convolution that was trained on normalised RGB."""

    def __init__(self, layer: Layer, stride: int, padding: int) -> None:
        self._layer = layer._replace(weight=layer.weight[:, ::-1])
        self._stride = stride
        self._padding = padding
        self._gains = (1 / (255 * IMAGENET_DEVIATION))[::-1, None, None]
        self._offsets = (-IMAGENET_MEAN / IMAGENET_DEVIATION)[::-1, None, None]

    def __call__(self, ops: Ops, pixels: Tensor) -> Tensor:
        image = ops.real(to_planes(pixels)) * ops.constant(self._gains) + ops.constant(self._offsets)
        return from_planes(ops.convolve(image, self._layer, self._stride, self._padding))


def to_planes(x: Tensor) -> Tensor:
    """Rows x columns x channels to 1 x channels x rows x columns."""
    return x.permute(2, 0, 1).reshape(1, -1, x.shape[0], x.shape[1])


def from_planes(x: Tensor) -> Tensor:
    return x.reshape(-1, x.shape[2], x.shape[3]).permute(1, 2, 0)


def attend_by_heads(ops: Ops, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Multi-head attention on tokens x channels."""
    by_head = (x.reshape(1, x.shape[0], heads, -1).permute(0, 2, 1, 3) for x in (query, key, value))
    return ops.attend(*by_head).permute(0, 2, 1, 3).reshape(query.shape[0], -1)


def resized_codes(codes: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Learned position codes, rows x columns x channels, on another grid by bicubic interpolation."""

    def interpolation(old: int, new: int) -> np.ndarray:
        return np.asarray(cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=cv2.INTER_CUBIC))

    taller = np.tensordot(interpolation(len(codes), rows), codes, 1)
    return interpolation(codes.shape[1], columns) @ taller
