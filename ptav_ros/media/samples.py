"""The rows of an `Image` message, as arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ptav_ros.errors import InputError


def read_rows(data: np.ndarray, offset: int, rows: int, row_bytes: int, step: int) -> np.ndarray:
    if step < row_bytes:
        raise InputError(f"the image's step is {step}, but a row takes {row_bytes} bytes")
    if len(data) < offset + rows * step:
        raise InputError(f"the image is truncated: it has {len(data)} of {offset + rows * step} bytes")
    return data[offset : offset + rows * step].reshape(rows, step)[:, :row_bytes]


def read_samples(message: Any, channels: int, kind: str) -> np.ndarray:
    """An `Image`'s values as they are. cv_bridge misreads padded rows, and PyPI's also misreads 16-bit images."""
    data = np.frombuffer(message.data, np.uint8)
    dtype = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    rows = read_rows(data, 0, message.height, message.width * channels * dtype.itemsize, message.step)
    if dtype.itemsize > 1:
        rows = np.ascontiguousarray(rows).view(dtype).astype(kind, copy=False)
    return rows.reshape(message.height, message.width, channels) if channels > 1 else rows
