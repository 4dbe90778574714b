"""Depth images, raw or as `compressed_depth_image_transport` sends them."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.frame import check_size
from ptav_ros.media.jpeg import imdecode
from ptav_ros.media.samples import read_samples

ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
HEADER = struct.Struct("<iff")  # a format, and the a and b with which metres are sent as a / metres + b
RVL_SIZE = struct.Struct("<II")


def is_compressed_depth(message: Any) -> bool:
    return "compresseddepth" in message.format.lower()


def read_depth(message: Any) -> np.ndarray:
    """Millimetres in uint16 or metres in float32, from an `Image` or a `CompressedImage`. Holes are 0 or NaN."""
    if hasattr(message, "encoding"):
        if message.encoding not in ENCODINGS:
            raise InputError(f"its encoding is {message.encoding!r}, not 16UC1 (millimetres) or 32FC1 (metres)")
        return read_samples(message, 1, ENCODINGS[message.encoding])
    data = np.frombuffer(message.data, np.uint8)
    if not is_compressed_depth(message):
        return _png(data)
    if len(data) < HEADER.size + RVL_SIZE.size:
        raise InputError("the compressed depth image is truncated")
    values = (_rvl if "rvl" in message.format.lower() else _png)(data[HEADER.size :])
    if not message.format.upper().startswith("32FC1"):
        return values
    _, a, b = HEADER.unpack_from(data.data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, a / (values.astype(np.float32) - b), np.nan).astype(np.float32)


def _png(data: np.ndarray) -> np.ndarray:
    values = imdecode(data, cv2.IMREAD_UNCHANGED)
    if values.dtype != np.uint16 or values.ndim != 2:
        raise InputError("it is a picture, not one channel of 16 bits: use the camera's compressedDepth topic")
    return values


def _rvl(data: np.ndarray) -> np.ndarray:
    """Wilson's run-length, variable-length code: nibbles from the top of each 32-bit word."""
    width, height = RVL_SIZE.unpack_from(data.data)
    check_size(width, height)
    code = data[RVL_SIZE.size :]
    in_order = code[: len(code) // 4 * 4].reshape(-1, 4)[:, ::-1].ravel()
    nibbles = np.column_stack([in_order >> 4, in_order & 15]).ravel()
    values = np.zeros(width * height, np.uint16)
    if _compiled_rvl()(nibbles, values) != len(values):
        raise InputError("the compressed depth image is corrupt")
    return values.reshape(height, width)


def _expand_rvl(nibbles: np.ndarray, values: np.ndarray) -> int:
    """Numbers have three bits a nibble, lowest first. They give a count of holes, a count of depths, and that many
    zigzag-coded differences, over and over. Returns how many values they came to."""
    at = number = shift = depth = 0
    left = -2  # differences to come; -2 before the count of holes, and -1 before the count of depths
    for nibble in nibbles:
        number |= int(nibble & 7) << min(shift, 30)
        shift += 3
        if nibble & 8:
            continue
        if at >= len(values):
            break
        if left == -2:
            at += number
            left = -1
        elif left == -1:
            left = number or -2
        else:
            depth += (number >> 1) ^ -(number & 1)
            values[at] = depth & 0xFFFF
            at += 1
            left = left - 1 or -2
        number = shift = 0
    return at


@cache
def _compiled_rvl() -> Callable[[np.ndarray, np.ndarray], int]:
    from ptav_ros.compiled import compiled  # Numba takes half a second to import.

    return compiled(_expand_rvl)
