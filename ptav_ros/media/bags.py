"""ROS 2 bags, MCAP or SQLite, read without ROS."""

from __future__ import annotations

import contextlib
import logging
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media.encodings import Decoder
from ptav_ros.media.sources import DEFAULT_FPS, Source

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


@contextlib.contextmanager
def _reader(path: Path) -> Iterator[Any]:
    try:
        from rosbags.rosbag2 import Reader, ReaderError
    except ImportError:
        raise InputError("reading a bag needs the rosbags package: install it with pip") from None
    try:
        with Reader(path) as reader:
            yield reader
    except (ReaderError, OSError, sqlite3.Error) as error:
        raise InputError(f"{path} is not a readable ROS 2 bag: {error}") from None


def _choose(path: Path, topics: list[str], wanted: str) -> str:
    if f"/{wanted.lstrip('/')}" in topics:
        return f"/{wanted.lstrip('/')}"
    if len(topics) != 1:
        raise InputError(
            f"{path} has {len(topics)} image topics" + f": set image_topic to one of {', '.join(topics)}" * bool(topics)
        )
    return topics[0]


def open_bag(path: Path, topic: str) -> Source:
    """The images on `topic`, or on the bag's only image topic, at their mean rate."""
    with _reader(path) as reader:
        cameras = [c for c in reader.connections if c.msgtype in IMAGE_TYPES and c.msgcount]
        topic = _choose(path, sorted({c.topic for c in cameras}), topic)
        count, seconds = sum(c.msgcount for c in cameras if c.topic == topic), reader.duration / 1e9

    def frames() -> Iterator[Frame]:
        from rosbags.typesys import Stores, get_typestore

        types, decoder, last = get_typestore(Stores.LATEST), Decoder(), None
        with _reader(path) as reader:
            for connection, _, data in reader.messages([c for c in reader.connections if c.topic == topic]):
                try:
                    yield (last := decoder.decode(types.deserialize_cdr(data, connection.msgtype)))
                except InputError as error:
                    logging.getLogger(__name__).warning("Dropped a frame of %s: %s", path, error)
        if last is None:
            raise InputError(f"{path} has no readable image on {topic}")

    return Source(frames, min((count - 1) / seconds, 1000) if count > 1 and seconds else DEFAULT_FPS, count)
