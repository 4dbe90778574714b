"""A picture as a camera driver would encode it, or a bag record it, for the benchmarks and the tests."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from ptav_ros.media.depth import HEADER
from ptav_ros.media.encodings import BT601

_FROM_BGR = {
    "mono": cv2.COLOR_BGR2GRAY,
    "rgb": cv2.COLOR_BGR2RGB,
    "bgra": cv2.COLOR_BGR2BGRA,
    "rgba": cv2.COLOR_BGR2RGBA,
}
_PLAIN = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "16UC1": "mono16", "16UC3": "bgr16"}
_ALIASES = {"yuv422": "uyvy", "yuv422_yuy2": "yuyv"}
# The depth transport's defaults, in metres.
_FARTHEST = 10.0
_DEPTH_UNIT_ERROR_AT = 100.0


def _rows(bgr: np.ndarray, encoding: str) -> np.ndarray:
    height, width = bgr.shape[:2]
    if match := re.fullmatch(r"(mono|bgra?|rgba?|bayer_\w{4})(8|16)", encoding):
        pixels = cv2.cvtColor(bgr, _FROM_BGR[match[1]]) if match[1] in _FROM_BGR else bgr
        if match[1].startswith("bayer"):
            pixels = np.empty((height, width), np.uint8)
            for (row, column), colour in zip(np.ndindex(2, 2), match[1][-4:], strict=True):
                pixels[row::2, column::2] = bgr[row::2, column::2, "bgr".index(colour)]
        return (pixels if match[2] == "8" else pixels.astype("<u2") * 257).reshape(height, -1).view(np.uint8)
    inverse = np.linalg.inv(BT601[:, :3])
    yuv = cv2.transform(bgr, np.column_stack([inverse, -inverse @ BT601[:, 3]]))
    y, chroma = yuv[..., 0], yuv[..., 1:]
    if encoding in ("uyvy", "yuyv"):
        pair = y, chroma[:, ::2].reshape(height, width)
        return np.dstack(pair if encoding == "yuyv" else pair[::-1]).reshape(height, -1)
    chroma = {"nv12": chroma[::2, ::2], "nv21": chroma[::2, ::2, ::-1], "nv24": chroma}[encoding]
    return np.vstack([y, chroma.reshape(-1, width)])


def encode(bgr: np.ndarray, encoding: str) -> SimpleNamespace:
    """The fields of an `Image`, or of a `CompressedImage` for `jpeg` and `png`."""
    if encoding in ("jpeg", "png"):
        return SimpleNamespace(format=encoding, data=cv2.imencode(f".{encoding}", bgr)[1].tobytes())
    rows = _rows(bgr, {**_PLAIN, **_ALIASES}.get(encoding, encoding))
    height, width = bgr.shape[:2]
    return SimpleNamespace(
        height=height, width=width, encoding=encoding, is_bigendian=0, step=rows.shape[1], data=rows.tobytes()
    )


def encode_depth(depth: np.ndarray) -> SimpleNamespace:
    """The fields of a `compressedDepth` image, from uint16 millimetres or float32 metres."""
    if depth.dtype == np.uint16:
        encoding = "16UC1"
        a = b = 0.0
        values = depth
    else:
        encoding = "32FC1"
        a = _DEPTH_UNIT_ERROR_AT * (_DEPTH_UNIT_ERROR_AT + 1)
        b = 1 - a / _FARTHEST
        with np.errstate(all="ignore"):
            values = np.where((depth > 0) & (depth < _FARTHEST), a / depth + b, 0).astype(np.uint16)
    data = HEADER.pack(0, a, b) + cv2.imencode(".png", values)[1].tobytes()
    return SimpleNamespace(format=f"{encoding}; compressedDepth png", data=data)


def write_bag(path: Path, storage: str, topics: Mapping[str, Iterable[SimpleNamespace]], compression: str = "") -> None:
    """Encoded images, or the fields of `CameraInfo`, recorded at 10 a second.

    Each may have a `stamp` in seconds. `storage` is MCAP or SQLITE3, and `compression` FILE or MESSAGE.
    """
    from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.LATEST)
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    if compression:
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        for topic, messages in topics.items():
            for number, message in enumerate(messages):
                fields = dict(vars(message))
                stamp = store.types["builtin_interfaces/msg/Time"](*divmod(round(1e9 * fields.pop("stamp", 0)), 10**9))
                fields["header"] = store.types["std_msgs/msg/Header"](stamp, "camera")
                if "data" in fields:
                    kind = "sensor_msgs/msg/" + ("Image" if "encoding" in fields else "CompressedImage")
                    fields["data"] = np.frombuffer(message.data, np.uint8)
                else:
                    kind = "sensor_msgs/msg/CameraInfo"
                    fields["roi"] = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
                if not number:
                    connection = writer.add_connection(topic, kind, typestore=store)
                writer.write(connection, number * 10**8, store.serialize_cdr(store.types[kind](**fields), kind))
