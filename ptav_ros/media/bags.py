"""ROS 2 bags, MCAP or SQLite, read without ROS.

Each storage file describes itself, so metadata.yaml, which a recorder that was killed does not write, is not needed.
"""

from __future__ import annotations

import contextlib
import itertools
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from ptav_ros.errors import InputError
from ptav_ros.media.encodings import Decoder
from ptav_ros.media.folders import files_in
from ptav_ros.media.source import Calibration, Reading, Source, Timeline, log, usable_rate

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
SUFFIXES = (".mcap", ".db3", ".zstd")
METADATA = "metadata.yaml"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # No serialised message starts so.
RATE_FROM = 10  # the first images, from which the rate is taken


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return bool(files_in(path, SUFFIXES))
    return path.is_file() and (path.suffix.lower() in (*SUFFIXES, ".bag") or path.name == METADATA)


def _storage_files(path: Path) -> list[Path]:
    if path.suffix.lower() == ".bag" and path.is_file():
        raise InputError(f"{path} is a ROS 1 bag. Convert it: rosbags-convert --src {path} --dst NEW_FOLDER")
    if path.is_file() and path.name != METADATA:
        return [path]
    folder = path if path.is_dir() else path.parent
    try:
        names = yaml.safe_load((folder / METADATA).read_bytes())["rosbag2_bagfile_information"]["relative_file_paths"]
        listed = [folder / PurePosixPath(name).name for name in names]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        listed = []
    if any(file.exists() for file in listed):
        return listed
    if found := files_in(folder, SUFFIXES):
        return found
    raise InputError(f"{folder} holds no .mcap or .db3 file")


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[None]:
    """A damaged file fails in the parser, a decompressor or SQLite, each with errors of its own."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or 'it is missing'}") from None
    except Exception as error:
        plain = file.with_suffix("") if file.suffix == ".zstd" else file
        steps = [f"zstd -dc {file} > {plain}"] if plain != file else []
        if plain.suffix == ".db3":
            steps.append(f"sqlite3 {plain} .recover | sqlite3 recovered.db3")
        else:
            steps.append(f"mcap recover {plain} -o recovered.mcap")
        cure = "; ".join(steps)
        raise InputError(f"{file} is cut short or damaged ({error}). To save what is there: {cure}") from None


@cache
def _types() -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.LATEST)


def _message(data: bytes, kind: str) -> Any:
    try:
        return _types().deserialize_cdr(zstd.decompress(data) if data[:4] == ZSTD_MAGIC else data, kind)
    except Exception as error:  # The generated parsers raise whatever they run into.
        raise InputError(f"the message is damaged ({error})") from None


class StorageFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._plain = path
        with _reading(path):
            if path.suffix == ".zstd":
                self._unpacked = tempfile.TemporaryDirectory(prefix="ptav-bag-")  # It goes when this object does.
                self._plain = Path(self._unpacked.name, path.stem)
                with zstd.open(path) as packed, self._plain.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
            with self._reader() as reader:
                self.counts = Counter[tuple[str, str]]()  # of messages, by topic and type
                for connection in reader.connections:
                    self.counts[connection.topic, connection.msgtype] += connection.msgcount
        journal = Path(f"{path}-wal")
        if journal.is_file() and journal.stat().st_size:
            log.warning("%s lacks its last messages. To add them: sqlite3 %s 'PRAGMA wal_checkpoint'", path, path)

    def _reader(self) -> Any:
        from rosbags.rosbag2 import Reader

        return Reader(self._plain)

    def messages(self, topic: str) -> Iterator[tuple[str, float, bytes]]:
        """Each one's type, the time at which it was recorded, and its bytes."""
        with _reading(self._path), self._reader() as reader:
            if connections := [connection for connection in reader.connections if connection.topic == topic]:
                for connection, nanoseconds, data in reader.messages(connections):
                    yield connection.msgtype, nanoseconds / 1e9, data


class Bag(Source):
    """The images on `topic`, or on the bag's only image topic."""

    def __init__(self, path: Path, topic: str) -> None:
        files = _storage_files(path)
        super().__init__(str(path), (*files, files[0].with_name(METADATA)))
        self._storage = self._readable(files)
        counts = sum((file.counts for file in self._storage), Counter[tuple[str, str]]())
        self.topics = sorted({name for name, kind in counts if kind in IMAGE_TYPES})
        self.topic = self._choose(f"/{topic.lstrip('/')}")
        self.length = sum(counts[self.topic, kind] for kind in IMAGE_TYPES)
        self.calibration = self._calibration({name for name, kind in counts if kind == CAMERA_INFO})
        times = [time for _, _, time in itertools.islice(self._images(), RATE_FROM)]
        if len(times) > 1:
            self.fps = usable_rate(1 / statistics.median(b - a for a, b in itertools.pairwise(times)))

    def _readable(self, files: list[Path]) -> list[StorageFile]:
        """A recorder that lost its power leaves only its last file damaged."""
        storage, errors = [], []
        for file in files:
            try:
                storage.append(StorageFile(file))
            except InputError as error:
                errors.append(error)
        if not storage:
            raise errors[0]
        for fault in errors:
            log.warning("Left out a part of the bag: %s", fault)
        return storage

    def _choose(self, wanted: str) -> str:
        if wanted in self.topics:
            return wanted
        if not self.topics:
            raise InputError(f"{self.name} has no Image or CompressedImage messages")
        if len(self.topics) > 1:
            raise InputError(f"{self.name} has several cameras: set image_topic to one of {', '.join(self.topics)}")
        return self.topics[0]

    def _calibration(self, topics: set[str]) -> Calibration | None:
        """A camera's `camera_info` is beside its image topic, or beside the one that it was compressed from."""
        beside = (str(parent / "camera_info") for parent in PurePosixPath(self.topic).parents[:2])
        topic = next((name for name in beside if name in topics), None)
        for kind, _, data in (message for file in self._storage if topic for message in file.messages(topic)):
            try:
                info = _message(data, kind)
            except InputError:
                continue
            plain = ("height", "width", "distortion_model", "binning_x", "binning_y")
            fields = {name: getattr(info, name) for name in plain} | {n: getattr(info, n).tolist() for n in "dkrp"}
            roi = {name: getattr(info.roi, name) for name in ("x_offset", "y_offset", "height", "width", "do_rectify")}
            return Calibration(info.header.frame_id, fields, roi)
        return None

    def _images(self) -> Iterator[tuple[int, Any, float]]:
        """Numbered messages, at the times of their stamps. Where those do not advance, the recorder's clock tells."""
        timeline = Timeline()
        recorded_before = 0.0
        messages = (message for file in self._storage for message in file.messages(self.topic))
        for number, (kind, recorded, data) in enumerate(messages):
            try:
                message = _message(data, kind)
            except InputError as error:
                self._remark(f"skipped frame {number}: {error}")
                continue
            stamp = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
            step = recorded - recorded_before if recorded > recorded_before else 1 / self.fps
            recorded_before = recorded
            yield number, message, timeline.advance(stamp or None, step)

    def _read(self) -> Iterator[Reading]:
        decoder = Decoder()
        began = None
        for number, message, time in self._images():
            try:
                frame = decoder.decode(message)
            except InputError as error:
                self._remark(f"skipped frame {number}: {error}")
                continue
            began = time if began is None else began
            yield Reading(number, frame, time - began)
        if began is None:
            raise InputError(f"{self.name} has no readable image on {self.topic}")
