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
MAX_LOST = 1000  # frames in one gap. A longer one is a wrong stamp.
GAP = 1.75  # Two frames this many periods apart have lost one between them.


def decoded(container: Any) -> Iterator[Any]:
    """The first video stream's pictures, with None for each that is damaged."""
    for packet in container.demux(container.streams.video[0]):
        try:
            pictures = packet.decode()
        except av.FFmpegError:
            pictures = [None]
        yield from (None if picture is None or picture.is_corrupt else picture for picture in pictures)


def _rate(container: Any, stream: Any) -> float:
    """A bare stream's average rate is made up, an AVI's counts its fillers, and an uneven video's guess is too high."""
    if container.format.name in ("h264", "hevc"):
        return usable_rate(stream.guessed_rate)
    return usable_rate(min(filter(None, (stream.average_rate, stream.guessed_rate)), default=None))


def _stamp(container: Any, picture: Any) -> float | None:
    """AVI has only the times of decoding, which rise as the pictures come out."""
    stamp = picture.dts if container.format.name == "avi" else picture.pts
    return None if stamp is None else float(stamp * container.streams.video[0].time_base)


def _span(first: int, count: int) -> str:
    return f"frame {first}" if count == 1 else f"frames {first} to {first + count - 1}"


def _stated_end(container: Any, stream: Any) -> float:
    """The time at which the header says that the pictures end, or 0. The container's own may be that of the sound."""
    if container.format.name == "avi":
        return float(stream.frames * stream.time_base)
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
            self.fps = _rate(container, stream)
            self.length = stream.frames or None
            self._pixels = stream.codec_context.width * stream.codec_context.height
            self._can_seek = container.format.name.startswith(SEEKABLE)
            self._end = _stated_end(container, stream)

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
        """A decoder reports damage a few pictures before the gap that it leaves, so the gap tells which were lost."""
        pictures = Pictures()
        timeline = Timeline()
        count = 0  # of frames so far, with the skipped ones
        damaged = 0  # pictures whose gap has not come yet
        time = end = 0.0
        with self._opened() as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for picture in self._until_unreadable(decoded(container)):
                if picture is None:
                    damaged += 1
                    continue
                stamp = _stamp(container, picture)
                before = time
                time = timeline.advance(stamp, 1 / self.fps)
                if count == 0 and damaged:
                    self._remark("its start cannot be decoded, so frames count from the first that can")
                    damaged = 0
                skipped = damaged if stamp is None else self._lost_in(time - before, count, damaged)
                if skipped:
                    self._remark(f"skipped {_span(count, skipped)}, which cannot be decoded")
                    damaged = max(0, damaged - skipped)
                count += skipped + 1
                lasts = max(float((picture.duration or 0) * container.streams.video[0].time_base), 1 / self.fps)
                end = (end if stamp is None else stamp) + lasts
                yield Reading(count - 1, pictures.frame(picture), time)
        if not count:
            raise InputError(f"{self.name} has no frame that can be decoded")
        if damaged:
            log.warning("%s: skipped %d more of its frames, which cannot be decoded", self.name, damaged)
        if end + (damaged + GAP) / self.fps < self._end:
            log.warning("%s is cut short: it ends at %.2f of %.2f s", self.name, end, self._end)

    def _lost_in(self, step: float, number: int, damaged: int) -> int:
        """How many frames were lost in the seconds before frame `number`. With no damage, none may have been taken."""
        if step * self.fps < GAP:
            return 0
        if not damaged:
            self._remark(f"no frame came for {step:.2f} s before frame {number}")
            return 0
        return min(round(step * self.fps) - 1, MAX_LOST)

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
            if self._can_seek and 0 < first < len(self._stamps):
                container.seek(self._stamps[first], stream=stream)
            expected = first
            for count, picture in enumerate(self._until_unreadable(decoded(container))):
                if picture is None:
                    raise InputError(f"{self.name} is damaged: a frame near number {expected} cannot be decoded")
                number = bisect.bisect_left(self._stamps, picture.pts or 0) if self._can_seek else count
                if number > expected:
                    raise InputError(f"{self.name} is damaged: frame {expected} cannot be decoded")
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
