"""Large JPEGs, decoded at no more resolution than is read from them.

Decoding at a half, a quarter or an eighth of the size leaves out most of the work that follows the entropy code.
That code has to be read to its end for the camera's motion, so decoding a window apart would only read it twice.
"""

from __future__ import annotations

import math
import struct
import threading
from collections import OrderedDict, deque
from collections.abc import Mapping

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import GREY, EncodedFrame, resample

START, END = b"\xff\xd8", b"\xff\xd9"
SIZE_MARKERS = (0xC0, 0xC1, 0xC2)  # baseline, extended and progressive
REDUCTIONS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
CACHE_BYTES = 192 * 2**20  # of whole pictures, which is only a quarter of a second of 4K
TRIMMED_BYTES = 64 * 2**20
TRIMMED_KEPT = 60  # frames
SURROUNDINGS = 2.0  # the side of what is kept around a window, in that window's sides
LEEWAY = 1.5  # A window that has this much around it already needs no part of its own.
LARGEST_PART = 0.1  # of a picture. A window over more, such as a thumbnail, is not read again.
NEEDS_KEPT = 8  # frames
CORRUPT = "the compressed image is corrupt, too large, or in a format that OpenCV cannot read"


def imdecode(data: np.ndarray, flags: int) -> np.ndarray:
    try:
        pixels = cv2.imdecode(data, flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError(CORRUPT)
    return pixels


def jpeg_size(data: np.ndarray) -> tuple[int, int] | None:
    """The width and height in a JPEG's header, or None for anything else. One that was cut short is refused."""
    content = data.tobytes()
    if not content.startswith(START):
        return None
    at = len(START)
    while at + 9 <= len(content) and content[at] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">xBHBHH", content, at)
        if marker in SIZE_MARKERS:
            if content.rfind(END) < at:  # An older OpenCV would fill the rest with grey.
                raise InputError(CORRUPT)
            return width, height
        at += 2 + length
    return None


Pixels = tuple[slice, slice]  # rows and columns


def _under(region: Box, shape: tuple[int, ...]) -> Pixels:
    """The pixels of a picture that resampling `region` may read. Past an edge, that is the edge."""

    def span(start: float, end: float, limit: int) -> slice:
        first = min(max(math.floor(start) - 2, 0), limit - 1)
        return slice(first, min(max(math.ceil(end) + 2, first + 1), limit))

    return span(region.y, region.bottom, shape[0]), span(region.x, region.right, shape[1])


def _reduced(region: Box, reduction: int) -> Box:
    return Box(*(value / reduction for value in region))


class Picture:
    """A decoded frame: at first all of it, and later only the surroundings of the windows that were read from it."""

    def __init__(self, reduction: int, pixels: np.ndarray) -> None:
        self.reduction = reduction
        self.shape = pixels.shape
        self.parts = [((slice(0, len(pixels)), slice(0, pixels.shape[1])), pixels)]
        self._read: list[Box] = []

    @property
    def nbytes(self) -> int:
        return sum(pixels.nbytes for _, pixels in self.parts)

    def _part_with(self, region: Box) -> tuple[Pixels, np.ndarray] | None:
        needed = _under(region, self.shape)
        for held, pixels in self.parts:
            if all(a.start <= b.start and b.stop <= a.stop for a, b in zip(held, needed, strict=True)):
                return held, pixels
        return None

    def locate(self, region: Box) -> tuple[np.ndarray, Box] | None:
        """Pixels that hold a region of the frame, and where it lies in them."""
        region = _reduced(region, self.reduction)
        if not (part := self._part_with(region)):
            return None
        self._read.append(region)
        (rows, columns), pixels = part
        return pixels, region.shifted(-columns.start, -rows.start)

    def trim(self) -> None:
        ((_, whole),) = self.parts
        self.parts = []
        for region in self._read:
            around = _under(region.scaled(SURROUNDINGS), self.shape)
            if whole[around].size < LARGEST_PART * whole.size and not self._part_with(region.scaled(LEEWAY)):
                self.parts.append((around, whole[around].copy()))


class Decodes:
    """One camera's latest decoded pictures, and how fine its frames have lately needed to be.

    A frame itself holds only its compressed bytes, so that a history of many is small. Older pictures are trimmed, not
    dropped, since a late verdict replays their frames near where they were read before.
    """

    def __init__(self) -> None:
        self._whole: OrderedDict[int, Picture] = OrderedDict()  # by frame
        self._trimmed: OrderedDict[int, Picture] = OrderedDict()
        self._needs: deque[int] = deque(maxlen=NEEDS_KEPT)  # the least reduction asked for since each frame came
        self._count = 0
        self._lock = threading.Lock()

    def admit(self, data: np.ndarray) -> tuple[int, Picture]:
        """Decode a new frame as finely as the last few were read, so that once is enough. Gives it a number."""
        with self._lock:
            reduction = min(self._needs, default=max(REDUCTIONS))
            self._needs.append(max(REDUCTIONS))
            self._count += 1
            return self._count, self._decode(self._count, data, reduction)

    def locate(self, number: int, data: np.ndarray, reduction: int, region: Box) -> tuple[np.ndarray, Box]:
        """As `Picture.locate`, in a frame's picture at this reduction or a finer one."""
        with self._lock:
            self._needs[-1] = min(self._needs[-1], reduction)
            held = self._whole.get(number) or self._trimmed.get(number)
            found = held.locate(region) if held and held.reduction <= reduction else None
            found = found or self._decode(number, data, min(self._needs)).locate(region)
            assert found
            return found

    def _decode(self, number: int, data: np.ndarray, reduction: int) -> Picture:
        picture = self._whole[number] = Picture(reduction, imdecode(data, REDUCTIONS[reduction]))
        self._whole.move_to_end(number)
        self._trimmed.pop(number, None)
        while len(self._whole) > 1 and _nbytes(self._whole) > CACHE_BYTES:
            older, self._trimmed[older] = self._whole.popitem(last=False)
            self._trimmed[older].trim()
        while len(self._trimmed) > TRIMMED_KEPT or _nbytes(self._trimmed) > TRIMMED_BYTES:
            self._trimmed.popitem(last=False)
        return picture


def _nbytes(pictures: Mapping[int, Picture]) -> int:
    return sum(picture.nbytes for picture in pictures.values())


class JpegFrame(EncodedFrame):
    def __init__(self, data: np.ndarray, size: tuple[int, int], decodes: Decodes) -> None:
        super().__init__(*size, [data])  # This refuses one that is too large, before it is decoded.
        self._decodes = decodes
        self._number, picture = decodes.admit(data)
        if (picture.shape[1] > picture.shape[0]) != (self.width > self.height):  # Its EXIF tag has turned it.
            self._hold(*size[::-1], [data])

    def sample(self, region: Box, size: tuple[int, int], padded: bool = False) -> np.ndarray:
        """From a picture with at least as many pixels across `region` as are asked for."""
        step = max(1.0, min(region.w / size[0], region.h / size[1]))
        wanted = max(reduction for reduction in REDUCTIONS if reduction <= step)
        pixels, within = self._decodes.locate(self._number, self.stored, wanted, region)
        return resample(pixels, within, size, GREY if padded else None)

    def bgr(self) -> np.ndarray:
        return self._decodes.locate(self._number, self.stored, 1, self.bounds)[0].copy()
