"""The pictures that FFmpeg decodes, as frames."""

from __future__ import annotations

from typing import Any

import av
import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import GREY, LARGE, EncodedFrame, Frame, check_size, resample

PLANAR = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
FULL_RANGE = 2  # FFmpeg's number for it
# The weights of red and blue in luma, by FFmpeg's number for a colour space: BT.709 and BT.2020. Others are BT.601.
LUMA_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}


def _to_bgr_matrix(picture: Any) -> np.ndarray:
    red, blue = LUMA_WEIGHTS.get(picture.colorspace, (0.299, 0.114))
    green = 1 - red - blue
    matrix = np.array(
        [
            [1, 2 * (1 - blue), 0],
            [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
            [1, 0, 2 * (1 - red)],
        ]
    )
    black = [0, 128, 128]
    if picture.color_range != FULL_RANGE and not picture.format.name.startswith("yuvj"):
        matrix *= [255 / 219, 255 / 224, 255 / 224]
        black[0] = 16
    return np.column_stack([matrix, -matrix @ black])


class PlanarFrame(EncodedFrame):
    """Luma and chroma as the decoder left them: half the memory of BGR, and only windows are converted."""

    def __init__(self, picture: Any) -> None:
        self._picture = picture
        self._planes = [
            np.frombuffer(plane, np.uint8).reshape(plane.height, plane.line_size)[:, : plane.width]
            for plane in picture.planes
        ]
        self._matrix = _to_bgr_matrix(picture)
        super().__init__(picture.width, picture.height, self._planes)

    def sample(self, region: Box, size: tuple[int, int], padded: bool = False) -> np.ndarray:
        grey = (GREY - self._matrix[0, 3] - 128 * self._matrix[0, 1]) / self._matrix[0, 0], 128, 128
        windows = [
            resample(plane, region.mapped(self.bounds, Box(0, 0, *plane.shape[::-1])), size, fill if padded else None)
            for plane, fill in zip(self._planes, grey, strict=True)
        ]
        return cv2.transform(cv2.merge(windows), self._matrix)

    def bgr(self) -> np.ndarray:
        return _bgr(self._picture, av.video.reformatter.VideoReformatter())


def _bgr(picture: Any, converter: Any) -> np.ndarray:
    return np.ascontiguousarray(converter.reformat(picture, format="bgr24").to_ndarray())


class Pictures:
    """Turns one video's pictures into frames, upright as a player shows them."""

    def __init__(self) -> None:
        self._converter = av.video.reformatter.VideoReformatter()  # It is slow to set up.

    def frame(self, picture: Any) -> Frame:
        check_size(picture.width, picture.height)
        turns = round(picture.rotation / 90) % 4
        plain = not turns and not picture.interlaced_frame
        if plain and picture.format.name in PLANAR and picture.width * picture.height > LARGE:
            return PlanarFrame(picture)
        pixels = _bgr(picture, self._converter)
        if picture.interlaced_frame:  # The two fields are of different moments, so one stands for both.
            pixels = resample(pixels[::2], Box(0, 0.25, picture.width, picture.height / 2), pixels.shape[1::-1])
        return Frame(np.ascontiguousarray(np.rot90(pixels, turns)))


class PacketDecoder:
    """A video that comes a packet at a time, as H.264 does in `CompressedImage` messages."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        self._context: Any = av.CodecContext.create(codec, "r")
        self._pictures = Pictures()

    def decode(self, data: np.ndarray) -> Frame:
        try:
            pictures = self._context.decode(av.Packet(data.tobytes())) if len(data) else []
        except av.FFmpegError:
            pictures = []
        if not pictures or pictures[-1].is_corrupt:
            raise InputError(f"the {self.codec} image is damaged, or depends on one that we lack: a key frame cures it")
        return self._pictures.frame(pictures[-1])
