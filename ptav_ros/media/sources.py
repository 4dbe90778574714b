"""Videos, image folders and cameras, as streams of frames."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media.encodings import Decoder

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg")
DEFAULT_FPS = 30.0


class Source(NamedTuple):
    frames: Callable[[], Iterator[Frame]]
    fps: float
    length: int | None  # in frames, as the container states it
    live: bool = False  # frames come at their own pace
    files: tuple[Path, ...] = ()

    def pick(self, numbers: range) -> Iterator[Frame]:
        if len(self.files) > 1:
            yield from image_source([self.files[n] for n in numbers]).frames()
            return
        capture = cv2.VideoCapture(str(self.files[0]))
        for part in [numbers] if numbers.step > 0 else [numbers[i : i + 60][::-1] for i in range(0, len(numbers), 60)]:
            capture.set(cv2.CAP_PROP_POS_FRAMES, part[0])
            frames = (
                Frame(capture.retrieve()[1]) for n in range(part[0], part[-1] + 1) if capture.grab() and n in part
            )
            yield from frames if numbers.step > 0 else list(frames)[::-1]


def natural_key(path: Path) -> list[tuple[str, int]]:
    """Sorts 2.jpg before 10.jpg."""
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)(\d*)", path.name.lower())]


def files_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    paths = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted(paths, key=natural_key)


def open_source(name: str | Path, fps: float = 0.0, topic: str = "") -> Source:
    """A video, a folder of images, a sequence's folder, a bag, or a camera by number or device.

    `fps` overrides its rate, and `topic` chooses among a bag's cameras.
    """
    path = Path(name).expanduser()
    if (path / "metadata.yaml").is_file() or (path.suffix.lower() in (".mcap", ".db3") and path.is_file()):
        from ptav_ros.media.bags import open_bag

        source = open_bag(path, topic)
    elif path.is_dir():
        source = _folder(path)
    elif path.is_file():
        source = _capture(str(path), live=False)
    elif str(name).isdigit() or path.is_char_device():
        source = _capture(int(str(name)) if str(name).isdigit() else str(path), live=True)
    else:
        raise InputError(f"the source {name} does not exist")
    return source._replace(fps=fps or source.fps)


def image_source(paths: Sequence[Path]) -> Source:
    def frames() -> Iterator[Frame]:
        decoder = Decoder()
        for path in paths:
            try:
                yield decoder.decode_file(np.fromfile(path, np.uint8))
            except InputError as error:
                raise InputError(f"{path}: {error}") from None

    return Source(frames, DEFAULT_FPS, len(paths), files=tuple(paths))


def _folder(folder: Path) -> Source:
    for inner in (folder / "img", folder / "color"):
        if inner.is_dir():
            return _folder(inner)
    images, videos = files_in(folder, IMAGE_SUFFIXES), files_in(folder, VIDEO_SUFFIXES)
    if len(videos) == 1 and len(images) <= 1:
        return _capture(str(videos[0]), live=False)
    if not images:
        raise InputError(f"{folder} holds no images and {len(videos)} videos: name a folder of images, or one video")
    return image_source(images)


def _capture(name: str | int, live: bool) -> Source:
    def opened() -> cv2.VideoCapture:
        capture = cv2.VideoCapture(name)
        if not capture.isOpened():
            raise InputError(
                f"camera {name} cannot be opened" if live else f"{name} is not a video that OpenCV can read"
            )
        return capture

    def frames() -> Iterator[Frame]:
        capture = opened()
        try:
            if not (read := capture.read())[0]:
                raise InputError(f"{name} gave no frame")
            while read[0]:
                yield Frame(read[1])
                read = capture.read()
        finally:
            capture.release()

    probe = opened()
    fps, count = probe.get(cv2.CAP_PROP_FPS), int(probe.get(cv2.CAP_PROP_FRAME_COUNT))
    probe.release()
    return Source(
        frames, fps if 0 < fps <= 1000 else DEFAULT_FPS, count if count > 0 else None, live, (Path(str(name)),)
    )
