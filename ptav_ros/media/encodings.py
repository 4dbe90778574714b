"""Every image encoding of `sensor_msgs`, as frames that convert only the windows that are read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import GREY, Frame, check_size, resample

LAYOUTS = {"mono": 1, "bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4}
TO_BGR = {"mono": cv2.COLOR_GRAY2BGR, "rgb": cv2.COLOR_RGB2BGR, "bgra": cv2.COLOR_BGRA2BGR, "rgba": cv2.COLOR_RGBA2BGR}
# OpenCV names a Bayer pattern by its second row.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
PACKED = {
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
}
SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
BT601 = np.array([[1.164, 2.018, 0, -276.93], [1.164, -0.391, -0.813, 135.49], [1.164, 0, 1.596, -222.91]])
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
Convert = Callable[..., np.ndarray]


class EncodedFrame(Frame):
    def bgr(self) -> np.ndarray:
        return self.sample(self.bounds, (self.width, self.height))


class PixelwiseFrame(EncodedFrame):
    """Each pixel holds its own colour, so a window is resampled first and converted after."""

    def __init__(self, pixels: np.ndarray, convert: Convert, grey: float) -> None:
        self._hold(pixels, pixels.shape[1], pixels.shape[0])
        self._convert, self._grey = convert, grey

    def sample(self, region: Box, size: tuple[int, int], padded: bool = False) -> np.ndarray:
        return self._convert(resample(self.pixels, region, size, self._grey if padded else None))


class BlockwiseFrame(EncodedFrame):
    """Colour is shared within 2 x 2 blocks, so the blocks under a window are converted, and then resampled."""

    def __init__(self, data: np.ndarray, width: int, height: int, planes: list[np.ndarray], convert: Convert) -> None:
        if width % 2 or height % 2:
            raise InputError(f"Bayer and YUV images need an even width and height, not {width}x{height}")
        self._hold(data, width, height)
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


def _plane(data: np.ndarray, offset: int, rows: int, row_bytes: int, step: int) -> np.ndarray:
    if step < row_bytes:
        raise InputError(f"the image's step is {step}, but a row takes {row_bytes} bytes")
    if len(data) < offset + rows * step:
        raise InputError(f"the image is truncated: it has {len(data)} of {offset + rows * step} bytes")
    return data[offset : offset + rows * step].reshape(rows, step)[:, :row_bytes]


def read_samples(message: Any, channels: int, kind: str) -> np.ndarray:
    """An `Image`'s values as they are. cv_bridge misreads padded rows, and PyPI's also misreads 16-bit images."""
    data = np.frombuffer(message.data, np.uint8)
    dtype = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    rows = _plane(data, 0, message.height, message.width * channels * dtype.itemsize, message.step)
    if dtype.itemsize > 1:
        rows = np.ascontiguousarray(rows).view(dtype).astype(kind, copy=False)
    return rows.reshape(message.height, message.width, channels) if channels > 1 else rows


class Decoder:
    """Turns one camera's messages into frames. It keeps the contrast of images deeper than 8 bits steady."""

    def __init__(self) -> None:
        self._levels: np.ndarray | None = None

    def decode(self, message: Any) -> Frame:
        """From anything with the fields of `Image` or of `CompressedImage`."""
        data = np.frombuffer(message.data, np.uint8)
        if not hasattr(message, "encoding"):
            return self.decode_file(data)
        width, height, step, encoding = message.width, message.height, message.step, message.encoding.lower()
        check_size(width, height)
        if match := re.fullmatch(r"(mono|bgra?|rgba?)(8|16)", encoding):
            return self._pixelwise(read_samples(message, LAYOUTS[match[1]], f"u{int(match[2]) // 8}"), match[1])
        if match := re.fullmatch(r"(8u|8s|16u|16s|32s|32f|64f)c([134])", encoding):
            kind = {"u": "u", "s": "i", "f": "f"}[match[1][-1]] + str(int(match[1][:-1]) // 8)
            return self._pixelwise(read_samples(message, int(match[2]), kind))
        convert: Convert
        if (match := re.fullmatch(r"bayer_(\w{4})(8|16)", encoding)) and match[1] in BAYER:
            planes = [read_samples(message, 1, f"u{int(match[2]) // 8}")]
            convert = partial(_to_bgr, code=BAYER[match[1]], levels=self._stretch(planes[0]))
        elif encoding in PACKED:
            planes = [_plane(data, 0, height, 2 * width, step)]
            convert = lambda rows: cv2.cvtColor(rows.reshape(len(rows), -1, 2), PACKED[encoding])  # noqa: E731
        elif encoding in (*SEMI_PLANAR, "nv24"):
            # Some drivers count the chroma in the step, so that step x height is the data's length.
            halves = 6 if encoding == "nv24" else 3
            step = 2 * step // halves if len(data) == step * height and 2 * step >= halves * width else step
            planes = [_plane(data, 0, height, width, step)]
            if encoding == "nv24":
                planes.append(_plane(data, height * step, height, 2 * width, 2 * step))
                convert = _from_nv24
            else:
                planes.append(_plane(data, height * step, height // 2, width, step))
                convert = lambda *parts: cv2.cvtColor(np.vstack(parts), SEMI_PLANAR[encoding])  # noqa: E731
        else:
            raise InputError(f"the image's encoding, {message.encoding!r}, is not a picture that we know")
        return BlockwiseFrame(data, width, height, planes, convert)

    def decode_file(self, data: np.ndarray) -> Frame:
        """From the bytes of a JPEG, PNG or other image file."""
        try:
            pixels = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
        except cv2.error:
            pixels = None
        content = data.tobytes()  # An older OpenCV fills a JPEG that was cut short with grey.
        if pixels is None or (content.startswith(JPEG_START) and content.rfind(JPEG_END) < 0):
            raise InputError("the compressed image is corrupt, too large, or in a format that OpenCV cannot read")
        return self._pixelwise(pixels)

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
