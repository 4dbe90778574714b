"""Every image encoding of `sensor_msgs`, as frames that convert only the windows that are read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import GREY, LARGE, EncodedFrame, Frame, check_size, resample
from ptav_ros.media.depth import is_compressed_depth, read_depth
from ptav_ros.media.jpeg import START, Decodes, JpegFrame, imdecode, jpeg_size
from ptav_ros.media.samples import read_rows, read_samples

if TYPE_CHECKING:
    from ptav_ros.media.pictures import PacketDecoder

LAYOUTS = {"mono": 1, "bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4}
TO_BGR = {"mono": cv2.COLOR_GRAY2BGR, "rgb": cv2.COLOR_RGB2BGR, "bgra": cv2.COLOR_BGRA2BGR, "rgba": cv2.COLOR_RGBA2BGR}
# OpenCV names a Bayer pattern by its second row.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
BAYER_NAME = rf"bayer_({'|'.join(BAYER)})(8|16)"
PACKED = {
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
}
SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
BT601 = np.array([[1.164, 2.018, 0, -276.93], [1.164, -0.391, -0.813, 135.49], [1.164, 0, 1.596, -222.91]])
VIDEO_CODECS = {"h264": "h264", "h.264": "h264", "h265": "hevc", "h.265": "hevc", "hevc": "hevc"}
AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
Convert = Callable[..., np.ndarray]


class PixelwiseFrame(EncodedFrame):
    """Each pixel holds its own colour, so a window is resampled first and converted after."""

    def __init__(self, pixels: np.ndarray, convert: Convert, grey: float) -> None:
        super().__init__(pixels.shape[1], pixels.shape[0], [pixels])
        self._convert = convert
        self._grey = grey

    def sample(self, region: Box, size: tuple[int, int], padded: bool = False) -> np.ndarray:
        return self._convert(resample(self.stored, region, size, self._grey if padded else None))


class BlockwiseFrame(EncodedFrame):
    """Colour is shared within 2 x 2 blocks, so the blocks under a window are converted, and then resampled."""

    def __init__(self, width: int, height: int, planes: list[np.ndarray], convert: Convert) -> None:
        if width % 2 or height % 2:
            raise InputError(f"Bayer and YUV images need an even width and height, not {width}x{height}")
        super().__init__(width, height, planes)
        self._planes = [p.reshape(height // 2, 2 * len(p) // height, width // 2, -1) for p in planes]
        self._convert = convert

    def sample(self, region: Box, size: tuple[int, int], padded: bool = False) -> np.ndarray:
        def span(start: float, length: float, samples: int, limit: int) -> range:
            first = min(max(math.floor(start / 2) - 1, 0), max(limit // 2 - 2, 0))
            last = min(max(math.ceil((start + length) / 2) + 1, first + 2), limit // 2)
            return range(first, last, max(1, min(int(length / samples / 2), (last - first) // 2)))

        xs, ys = span(region.x, region.w, size[0], self.width), span(region.y, region.h, size[1], self.height)
        blocks = (plane[ys.start : ys.stop : ys.step, :, xs.start : xs.stop : xs.step] for plane in self._planes)
        pixels = self._convert(*(block.reshape(-1, block.shape[2] * block.shape[3]) for block in blocks))
        left, top = 2 * xs.start + 1 - xs.step, 2 * ys.start + 1 - ys.step
        covered = Box(left, top, 2 * len(xs) * xs.step, 2 * len(ys) * ys.step)
        inner = region.mapped(covered, Box(0, 0, pixels.shape[1], pixels.shape[0]))
        return resample(pixels, inner, size, GREY if padded else None)


def _to_bgr(pixels: np.ndarray, code: int | None, levels: tuple[float, float] | None) -> np.ndarray:
    if code is not None:
        pixels = cv2.cvtColor(pixels, code)
    if levels is None:
        return pixels
    gain = 255 / (levels[1] - levels[0])
    return cv2.addWeighted(pixels, gain, pixels, 0, -gain * levels[0], dtype=cv2.CV_8U)


def _from_nv24(luma: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    return cv2.transform(np.dstack([luma, chroma.reshape(*luma.shape, 2)]), BT601)


def _packed(message: Any, code: int) -> Frame:
    def convert(rows: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(rows.reshape(len(rows), -1, 2), code)

    rows = read_rows(np.frombuffer(message.data, np.uint8), 0, message.height, 2 * message.width, message.step)
    return BlockwiseFrame(message.width, message.height, [rows], convert)


def _semi_planar(message: Any, encoding: str) -> Frame:
    def convert(luma: np.ndarray, chroma: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(np.vstack([luma, chroma]), SEMI_PLANAR[encoding])

    data = np.frombuffer(message.data, np.uint8)
    width, height = message.width, message.height
    step = message.step
    # Some drivers count the chroma in the step, so that step x height is the data's length.
    halves = 6 if encoding == "nv24" else 3
    if len(data) == step * height and 2 * step >= halves * width:
        step = 2 * step // halves
    luma = read_rows(data, 0, height, width, step)
    if encoding == "nv24":
        chroma = read_rows(data, height * step, height, 2 * width, 2 * step)
        return BlockwiseFrame(width, height, [luma, chroma], _from_nv24)
    return BlockwiseFrame(width, height, [luma, read_rows(data, height * step, height // 2, width, step)], convert)


def is_plain_jpeg(message: Any) -> bool:
    """Whether a message is a JPEG that any viewer shows as we see it, unlike one of a Bayer mosaic."""
    if hasattr(message, "encoding") or re.match(BAYER_NAME, message.format.lower()):
        return False
    return bytes(message.data[: len(START)]) == START


class Decoder:
    """Turns one camera's messages into frames. It keeps the contrast of images deeper than 8 bits steady."""

    def __init__(self) -> None:
        self._levels: np.ndarray | None = None
        self._decodes = Decodes()
        self._packets: PacketDecoder | None = None

    def decode(self, message: Any) -> Frame:
        """From anything with the fields of `Image` or of `CompressedImage`."""
        return self._raw(message) if hasattr(message, "encoding") else self._compressed(message)

    def decode_file(self, data: np.ndarray) -> Frame:
        """From the bytes of a JPEG, PNG or other image file."""
        size = jpeg_size(data)
        if size and size[0] * size[1] > LARGE:
            return JpegFrame(data, size, self._decodes)
        return self._pixelwise(imdecode(data, AS_STORED))

    def _raw(self, message: Any) -> Frame:
        encoding = message.encoding.lower()
        check_size(message.width, message.height)
        if match := re.fullmatch(r"(mono|bgra?|rgba?)(8|16)", encoding):
            return self._pixelwise(read_samples(message, LAYOUTS[match[1]], f"u{int(match[2]) // 8}"), match[1])
        if match := re.fullmatch(r"(8u|8s|16u|16s|32s|32f|64f)c([134])", encoding):
            kind = {"u": "u", "s": "i", "f": "f"}[match[1][-1]] + str(int(match[1][:-1]) // 8)
            return self._pixelwise(read_samples(message, int(match[2]), kind))
        if match := re.fullmatch(BAYER_NAME, encoding):
            return self._bayer(read_samples(message, 1, f"u{int(match[2]) // 8}"), match[1])
        if encoding in PACKED:
            return _packed(message, PACKED[encoding])
        if encoding in (*SEMI_PLANAR, "nv24"):
            return _semi_planar(message, encoding)
        raise InputError(f"the image's encoding, {message.encoding!r}, is not a picture that we know")

    def _compressed(self, message: Any) -> Frame:
        """Its format names the codec, often after the camera's encoding: `bayer_rggb8; png compressed`."""
        data = np.frombuffer(message.data, np.uint8)
        form = message.format.lower()
        if is_compressed_depth(message):
            return self._pixelwise(read_depth(message))
        if codec := next((codec for name, codec in VIDEO_CODECS.items() if name in form), None):
            from ptav_ros.media.pictures import PacketDecoder  # FFmpeg is loaded only for a camera that needs it.

            if not self._packets or self._packets.codec != codec:
                self._packets = PacketDecoder(codec)
            return self._packets.decode(data)
        try:
            if match := re.match(BAYER_NAME, form):
                pixels = imdecode(data, AS_STORED)
                return self._bayer(pixels, match[1]) if pixels.ndim == 2 else self._pixelwise(pixels)
            return self.decode_file(data)
        except InputError as error:
            raise InputError(f"{error} (its format is {message.format!r})") from None

    def _bayer(self, mosaic: np.ndarray, pattern: str) -> Frame:
        convert = partial(_to_bgr, code=BAYER[pattern], levels=self._stretch(mosaic))
        return BlockwiseFrame(mosaic.shape[1], mosaic.shape[0], [mosaic], convert)

    def _pixelwise(self, pixels: np.ndarray, layout: str = "") -> Frame:
        layout = layout or ("mono" if pixels.ndim == 2 else "bgra"[: pixels.shape[2]])
        if layout == "bgr" and pixels.dtype == np.uint8:
            return Frame(pixels)
        if pixels.dtype not in (np.uint8, np.uint16, np.int16):
            pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        levels = self._stretch(pixels)
        grey = GREY if levels is None else levels[0] + GREY / 255 * (levels[1] - levels[0])
        return PixelwiseFrame(pixels, partial(_to_bgr, code=TO_BGR.get(layout), levels=levels), grey)

    def _stretch(self, pixels: np.ndarray) -> tuple[float, float] | None:
        """The values to show as black and white: robust to hot pixels, and slow to change."""
        if pixels.dtype == np.uint8:
            return None
        sparse = pixels[:: pixels.shape[0] // 48 | 1, :: pixels.shape[1] // 64 | 1, ...]
        values = np.sort(sparse[..., :3] if pixels.ndim == 3 else sparse, axis=None)
        levels = values[[len(values) // 500, -1 - len(values) // 500]].astype(float)
        if pixels.dtype == np.uint16 and levels[1] - levels[0] > 2**14:
            levels = np.array([0.0, 65535.0])
        else:
            levels += np.array([-0.1, 0.1]) * max(levels[1] - levels[0], 10 if pixels.dtype.kind in "iu" else 1e-3)
        before = self._levels
        steady = before is not None and before[0] < levels.mean() < before[1]
        self._levels = levels = before + 0.05 * (levels - before) if steady and before is not None else levels
        return float(levels[0]), float(levels[1])
