"""Folders of images, in the order and at the times that their names give."""

from __future__ import annotations

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media.encodings import Decoder
from ptav_ros.media.source import Annotatable, Reading, log, usable_rate

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def natural_key(path: Path) -> list[tuple[str, int]]:
    """Sorts 2.jpg before 10.jpg."""
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)(\d*)", path.name.lower())]


def files_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    paths = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted(paths, key=natural_key)


def _seconds(paths: Sequence[Path]) -> list[float] | None:
    """The images' times, if each name holds one number and some have a decimal point: 7.png, 7.04.png, 7.2.png."""
    matches = [re.fullmatch(r"\D*(\d+(\.\d+)?)\D*", path.stem) for path in paths]
    numbered = [match for match in matches if match]
    in_seconds = len(numbered) == len(paths) and any(match[2] for match in numbered)
    return [float(match[1]) for match in numbered] if in_seconds else None


def _main_series(folder: Path, paths: list[Path]) -> list[Path]:
    """The images whose names start alike, up to their first digit. A lone other, such as a cover, is left out."""
    series: dict[str, list[Path]] = {}
    for path in paths:
        series.setdefault(re.split(r"\d", path.stem.lower())[0], []).append(path)
    main, *others = sorted(series.values(), key=len, reverse=True)
    if len(main) == 1:
        return paths
    if others and (len(others[0]) > 1 or len(others) >= len(main)):
        raise InputError(f"{folder} holds several series, such as {main[0].name} and {others[0][0].name}: keep one")
    if others:
        log.warning("%s: left out %s, not named like the frames", folder, ", ".join(lone.name for (lone,) in others))
    return main


def _are_one_moment(a: Path, b: Path) -> bool:
    """As 1.jpg and 01.png are, or 5_left.png and 5_right.png, or 5.jpg and `5 (2).jpg`."""
    numbers, others = ([int(digits) for digits in re.findall(r"\d+", path.stem)] for path in (a, b))
    return bool(numbers and others) and all(x == y for x, y in zip(numbers, others, strict=False))


def images_in(folder: Path) -> list[Path]:
    """A folder's frames in order of time."""
    paths = files_in(folder, IMAGE_SUFFIXES)
    if len(paths) < 2:
        return paths
    paths = _main_series(folder, paths)
    if seconds := _seconds(paths):
        timed = sorted(zip(seconds, paths, strict=True))
        twins = [(a, b) for (earlier, a), (later, b) in itertools.pairwise(timed) if earlier == later]
        paths = [path for _, path in timed]
    else:
        twins = [pair for pair in itertools.pairwise(paths) if _are_one_moment(*pair)]
    for a, b in twins:
        raise InputError(f"{folder}: {a.name} and {b.name} are named as the same frame, so the order is not known")
    return paths


class Images(Annotatable):
    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__(str(paths[0].parent), tuple(paths))
        self.length = len(paths)
        self._seconds = _seconds(paths) if len(paths) > 1 else None
        if self._seconds:
            self.fps = usable_rate(1 / statistics.median(np.diff(self._seconds)))

    def _decode(self, decoder: Decoder, number: int) -> Frame:
        try:
            return decoder.decode_file(np.fromfile(self.files[number], np.uint8))
        except (InputError, OSError) as error:
            raise InputError(f"{self.files[number]}: {error}") from None

    def pick(self, numbers: range | None = None) -> Iterator[Frame]:
        decoder = Decoder()
        first = None
        for number in numbers or range(len(self.files)):
            frame = self._decode(decoder, number)
            first = first or frame.bounds
            if frame.bounds != first:
                raise InputError(f"{self.files[number]} is {_size(frame)}, unlike the frames before it")
            yield frame

    def _readable(self) -> Iterator[Reading]:
        decoder = Decoder()
        yield Reading(0, self._decode(decoder, 0), 0.0)  # The target is given on this one, so it cannot be skipped.
        for number in range(1, len(self.files)):
            time = self._seconds[number] - self._seconds[0] if self._seconds else number / self.fps
            try:
                yield Reading(number, self._decode(decoder, number), time)
            except InputError as error:
                self._remark(f"skipped frame {number}. {error}")

    def _read(self) -> Iterator[Reading]:
        """Leaves out an image whose size is neither the last one's nor the next one's."""
        last = None
        for reading, following in itertools.pairwise(itertools.chain(self._readable(), [None])):
            assert reading
            name = self.files[reading.number].name
            frame = reading.frame
            if frame.bounds in (last, following and following.frame.bounds) or not (last or following):
                last = frame.bounds
                yield reading
            elif following and not last:
                raise InputError(
                    f"{self.name}: the first image, {name}, is {_size(frame)}, but the next is "
                    f"{_size(following.frame)}. Remove the one that is not a frame"
                )
            else:
                self._remark(f"skipped frame {reading.number}, {name}: it is {_size(frame)}, unlike those beside it")


def _size(frame: Frame) -> str:
    return f"{frame.width}x{frame.height}"
