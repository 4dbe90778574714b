"""Images as trackers and verifiers read them: a window at a time, so that cost does not grow with resolution."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.environment import MAX_SIDE
from ptav_ros.errors import InputError

GREY = 114
LARGE = 10**6  # pixels. A smaller compressed image is simply decoded whole.


def check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise InputError(f"the image is {width}x{height}: each side must be from 1 to {MAX_SIDE} pixels")


def resample(pixels: np.ndarray, region: Box, size: tuple[int, int], fill: float | None = None) -> np.ndarray:
    """`region` of an array at `size` (width, height). Past the edge it is `fill`, or else repeats the edge."""
    sx, sy = region.w / size[0], region.h / size[1]
    return cv2.warpAffine(
        pixels,
        np.array([[sx, 0, region.x + (sx - 1) / 2], [0, sy, region.y + (sy - 1) / 2]]),
        size,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT,
        borderValue=(fill or 0,) * 4,
    )


class Frame:
    """An 8-bit BGR image. Its pixels are kept for trace-back, so do not write to them afterwards."""

    def __init__(self, pixels: np.ndarray) -> None:
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
            raise InputError(f"a frame is 8-bit BGR, height x width x 3, not {pixels.dtype} {pixels.shape}")
        self._hold(pixels.shape[1], pixels.shape[0], [pixels])

    def _hold(self, width: int, height: int, parts: list[np.ndarray]) -> None:
        check_size(width, height)
        self.width = width
        self.height = height
        self.bounds = Box(0.0, 0.0, float(width), float(height))
        self.stored = parts[0]  # the image as it came, or its luma: enough to tell it from another
        self.nbytes = sum(part.nbytes for part in parts)  # the memory that keeping it takes

    @property
    def pixels(self) -> np.ndarray:
        """The whole image, only to be read."""
        return self.stored

    def sample(self, region: Box, size: tuple[int, int], padded: bool = False) -> np.ndarray:
        """`region` as BGR at `size` (width, height). Past the edge it repeats the edge, or is grey if `padded`."""
        return resample(self.stored, region, size, GREY if padded else None)

    def bgr(self) -> np.ndarray:
        """The whole image, as a copy that may be drawn on."""
        return self.stored.copy()

    def window(self, region: Box, size: tuple[int, int]) -> Window:
        return Window(region, self.sample(region, size, padded=True))


class EncodedFrame(Frame):
    """A frame kept as it came. Subclasses convert just the window that `sample` asks for, so `pixels` is slow."""

    def __init__(self, width: int, height: int, parts: list[np.ndarray]) -> None:
        self._hold(width, height, parts)

    @property
    def pixels(self) -> np.ndarray:
        return self.bgr()

    def bgr(self) -> np.ndarray:
        return self.sample(self.bounds, (self.width, self.height))


class Window(NamedTuple):
    """The pixels of one region of an image, at a resolution of their own."""

    region: Box
    pixels: np.ndarray

    @property
    def bounds(self) -> Box:
        return Box(0.0, 0.0, float(self.pixels.shape[1]), float(self.pixels.shape[0]))

    def inward(self, box: Box) -> Box:
        """From the image's coordinates to the window's."""
        return box.mapped(self.region, self.bounds)

    def outward(self, box: Box) -> Box:
        """From the window's coordinates to the image's."""
        return box.mapped(self.bounds, self.region)

    def window(self, region: Box, size: tuple[int, int]) -> Window:
        """Another region of the image, cut from these pixels."""
        return Window(region, resample(self.pixels, self.inward(region), size, GREY))
