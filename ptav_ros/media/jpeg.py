"""Large JPEGs, decoded at no more resolution than is read from them.

Decoding at a half, a quarter or an eighth of the size leaves out most of the work that follows the entropy code.
"""

from __future__ import annotations

import struct
import threading
from collections import OrderedDict, deque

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
CACHE_BYTES = 192 * 2**20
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


class Decodes:
    """One camera's latest decoded pictures, and how fine its frames have lately needed to be.

    A frame itself holds only its compressed bytes, so that a history of many is small.
    """

    def __init__(self) -> None:
        self._pictures: OrderedDict[int, tuple[int, np.ndarray]] = OrderedDict()  # by frame, each with its reduction
        self._needs: deque[int] = deque(maxlen=NEEDS_KEPT)  # the least reduction asked for since each frame came
        self._count = 0
        self._lock = threading.Lock()

    def admit(self, data: np.ndarray) -> tuple[int, int, np.ndarray]:
        """Decode a new frame as finely as the last few were read, so that once is enough. Gives it a number."""
        with self._lock:
            reduction = min(self._needs, default=max(REDUCTIONS))
            self._needs.append(max(REDUCTIONS))
            self._count += 1
            return self._count, *self._decode(self._count, data, reduction)

    def picture(self, number: int, data: np.ndarray, reduction: int) -> tuple[int, np.ndarray]:
        """A frame's picture at this reduction or a finer one, after the one that it has."""
        with self._lock:
            self._needs[-1] = min(self._needs[-1], reduction)
            held = self._pictures.get(number)
            return held if held and held[0] <= reduction else self._decode(number, data, min(self._needs))

    def _decode(self, number: int, data: np.ndarray, reduction: int) -> tuple[int, np.ndarray]:
        self._pictures[number] = reduction, imdecode(data, REDUCTIONS[reduction])
        self._pictures.move_to_end(number)
        while len(self._pictures) > 1 and sum(pixels.nbytes for _, pixels in self._pictures.values()) > CACHE_BYTES:
            self._pictures.popitem(last=False)
        return self._pictures[number]


class JpegFrame(EncodedFrame):
    def __init__(self, data: np.ndarray, size: tuple[int, int], decodes: Decodes) -> None:
        super().__init__(*size, [data])  # This refuses one that is too large, before it is decoded.
        self._decodes = decodes
        self._number, _, pixels = decodes.admit(data)
        if (pixels.shape[1] > pixels.shape[0]) != (self.width > self.height):  # Its EXIF tag has turned it.
            self._hold(*size[::-1], [data])

    def sample(self, region: Box, size: tuple[int, int], padded: bool = False) -> np.ndarray:
        """From a picture with at least as many pixels across `region` as are asked for."""
        step = max(1.0, min(region.w / size[0], region.h / size[1]))
        wanted = max(reduction for reduction in REDUCTIONS if reduction <= step)
        reduction, pixels = self._decodes.picture(self._number, self.stored, wanted)
        return resample(pixels, Box(*(value / reduction for value in region)), size, GREY if padded else None)

    def bgr(self) -> np.ndarray:
        return self._decodes.picture(self._number, self.stored, 1)[1].copy()
