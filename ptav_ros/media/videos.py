"""Video files, read with FFmpeg. OpenCV's reader stops at a damaged frame and freezes on interlaced ones, silently."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import av

from ptav_ros.errors import InputError
from ptav_ros.frame import Frame, check_size
from ptav_ros.media.pictures import Pictures
from ptav_ros.media.source import Annotatable, Reading, Timeline, log, usable_rate

VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg", ".ts", ".mts", ".flv", ".wmv")
SEEKABLE = ("mov", "matroska")  # Containers in which a seek is sure to land at or before its goal.
REVERSING_PIXELS = 2**27  # held at once to play a video backwards
GAP = 1.75  # Two frames this many periods apart have lost one between them.


def decoded(container: Any, sent: list[int | None] | None = None) -> Iterator[Any]:
    """The first video stream's whole pictures, going on past damage. Each packet's stamp is appended to `sent`."""
    stream = container.streams.video[0]
    for packet in container.demux(stream):
        if sent is not None and packet.size and not packet.is_discard:
            sent.append(packet.pts)
        with contextlib.suppress(av.FFmpegError):
            yield from (picture for picture in packet.decode() if not picture.is_corrupt)


def _span(first: int, count: int) -> str:
    return f"frame {first}" if count == 1 else f"frames {first} to {first + count - 1}"


def _stated_end(container: Any, stream: Any, fps: float) -> float:
    """The time at which the header says that the pictures end, or 0. The container's own may be that of the sound."""
    if container.format.name == "avi":
        return float(stream.frames / fps)
    if container.format.name.startswith("mov"):
        return float(((stream.start_time or 0) + (stream.duration or 0)) * stream.time_base)
    if match := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", "")):  # Matroska
        return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3])
    return 0.0


class Video(Annotatable):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path), (path,))
        with self._opened() as container:
            stream = container.streams.video[0]
            check_size(stream.codec_context.width, stream.codec_context.height)
            self.fps = usable_rate(stream.average_rate or stream.guessed_rate)
            self.length = stream.frames or None
            self._pixels = stream.codec_context.width * stream.codec_context.height
            self._can_seek = container.format.name.startswith(SEEKABLE)
            self._end = _stated_end(container, stream, self.fps)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            # Without the prefix, what comes before a colon in the name would be taken for a protocol.
            container = av.open(f"file:{self.files[0]}")
        except av.FFmpegError as error:
            raise InputError(f"{self.name} is not a video, or its header is damaged: {error.strerror}") from None
        with container:
            streams = container.streams.video
            if not streams or not streams[0].codec_context or container.format.name == "tty":  # tty draws any text
                raise InputError(f"{self.name} is not a video that FFmpeg can decode")
            yield container

    def _until_unreadable(self, pictures: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from pictures
        except av.FFmpegError as error:
            log.warning("%s: the rest cannot be read: %s", self.name, error.strerror)

    def _read(self) -> Iterator[Reading]:
        pictures, timeline = Pictures(), Timeline()
        sent: list[int | None] = []  # The stamps of packets that have given no picture so far.
        number = -1
        time = 0.0
        with self._opened() as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for picture in self._until_unreadable(decoded(container, sent)):
                before, time = time, timeline.advance(picture.time, 1 / self.fps)
                waiting = [stamp for stamp in sent if None not in (stamp, picture.pts) and stamp > picture.pts]
                fruitless = len(sent) - len(waiting) - 1
                sent[:] = waiting
                number += 1 + self._skipped(number + 1, fruitless, time - before)
                yield Reading(number, pictures.frame(picture), time)
        if number < 0:
            raise InputError(f"{self.name} has no frame that can be decoded")
        self._check_end(number + 1, picture, lost=len(sent))

    def _skipped(self, number: int, fruitless: int, step: float) -> int:
        """How many frames from `number` on were lost, given the packets that gave no picture and the time passed.

        Some sound packets give no picture either, such as the second field of an interlaced frame.
        """
        if step * self.fps >= GAP and fruitless > 0:
            count = min(fruitless, round(step * self.fps) - 1)
            self._remark(f"skipped {_span(number, count)}, which cannot be decoded")
            return count
        if step * self.fps >= GAP:
            self._remark(f"no frame came for {step:.2f} s before frame {number}")
        elif number == 0 and fruitless > 1:
            self._remark("its start cannot be decoded, so frames count from the first that can")
        return 0

    def _check_end(self, count: int, last: Any, lost: int) -> None:
        if lost:
            log.warning("%s: skipped %s, at its end, which cannot be decoded", self.name, _span(count, lost))
        if last.time is not None:
            end = last.time + float((last.duration or 0) * last.time_base)
            if end + (lost + GAP) / self.fps < self._end:
                log.warning("%s is cut short: it ends at %.2f of %.2f s", self.name, end, self._end)

    @cached_property
    def _stamps(self) -> list[int]:
        """Each frame's, in order."""
        with self._opened() as container:
            packets = container.demux(container.streams.video[0])
            return sorted(packet.pts for packet in packets if packet.pts is not None and not packet.is_discard)

    def _pictures_from(self, first: int) -> Iterator[Any]:
        with self._opened() as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            if not self._can_seek:
                yield from itertools.islice(self._until_unreadable(decoded(container)), first, None)
                return
            if 0 < first < len(self._stamps):
                container.seek(self._stamps[first], stream=stream)
            expected = first
            for picture in self._until_unreadable(decoded(container)):
                number = bisect.bisect_left(self._stamps, picture.pts or 0)
                if number > expected:
                    raise InputError(f"{self.name}: frame {expected} cannot be decoded")
                if number == expected:
                    expected += 1
                    yield picture

    def _forwards(self, numbers: range) -> Iterator[Any]:
        return itertools.islice(self._pictures_from(numbers[0]), 0, numbers[-1] - numbers[0] + 1, numbers.step)

    def pick(self, numbers: range | None = None) -> Iterator[Frame]:
        pictures = Pictures()
        if numbers is None or numbers.step > 0:
            yield from map(pictures.frame, self._forwards(numbers) if numbers else self._pictures_from(0))
            return
        count = max(1, REVERSING_PIXELS // self._pixels)
        for start in range(0, len(numbers), count):
            yield from map(pictures.frame, reversed(list(self._forwards(numbers[start : start + count][::-1]))))
