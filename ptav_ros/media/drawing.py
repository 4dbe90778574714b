"""Annotated pictures and videos."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Any

import cv2
import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Estimate, State

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}
COLOURS = {
    State.IDLE: (200, 200, 200),
    State.TRACKING: (80, 220, 60),
    State.UNCERTAIN: (0, 190, 255),
    State.LOST: (70, 70, 255),
}


def annotate(image: np.ndarray, estimate: Estimate) -> np.ndarray:
    """Draw the box and the state on a BGR image, in place."""
    colour = COLOURS[estimate.state]
    box = estimate.box
    unit = max(0.5, image.shape[0] / 480)
    thickness = round(2 * unit)
    if box:
        cv2.rectangle(image, (round(box.x), round(box.y)), (round(box.right), round(box.bottom)), colour, thickness)
    text = f"{estimate.state.name} {estimate.confidence:.2f}" if box else estimate.state.name
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.7 * unit, thickness)
    pad = round(8 * unit)
    cv2.rectangle(image, (0, 0), (width + 2 * pad, height + 2 * pad), (30, 30, 30), cv2.FILLED)
    cv2.putText(image, text, (pad, height + pad), cv2.FONT_HERSHEY_SIMPLEX, 0.7 * unit, colour, thickness, cv2.LINE_AA)
    return image


def container_for(path: Path) -> str:
    if path.suffix.lower() not in CONTAINERS:
        raise InputError(f"cannot write a video to {path}: its name must end in one of {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


class VideoWriter:
    """An MPEG-4 video, the size of its first frame. What has been written plays, however the writing ends."""

    def __init__(self, path: Path, fps: float) -> None:
        self._kind = container_for(path)
        self._path = path
        self._period = Fraction(1 / fps).limit_denominator(2**16 - 1)  # the finest that MPEG-4 can state
        self._container: Any = None
        self._stream: Any = None

    def _open(self, width: int, height: int) -> None:
        import av

        self._path.parent.mkdir(parents=True, exist_ok=True)
        options = {"flush_packets": "1"}
        if self._kind in ("mp4", "mov"):  # Fragments need no index at the end. On closing, it becomes an ordinary file.
            options["movflags"] = "frag_keyframe+hybrid_fragmented"
        self._container = av.open(f"file:{self._path}", "w", format=self._kind, container_options=options)
        self._stream = self._container.add_stream("mpeg4", 1 / self._period, options={"qmin": "3", "qmax": "3"})
        self._stream.codec_context.width = width
        self._stream.codec_context.height = height

    def write(self, image: np.ndarray) -> None:
        import av

        with self._errors_named():
            if self._container is None:
                self._open(image.shape[1] // 2 * 2, image.shape[0] // 2 * 2)  # Chroma comes in 2 x 2 blocks.
            size = self._stream.codec_context.width, self._stream.codec_context.height
            planes = cv2.cvtColor(cv2.resize(image, size), cv2.COLOR_BGR2YUV_I420)  # a third of FFmpeg's time
            picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
            self._container.mux(self._stream.encode(picture))

    @contextlib.contextmanager
    def _errors_named(self) -> Iterator[None]:
        import av

        try:
            yield
        except av.FFmpegError as error:
            raise InputError(f"cannot write a video to {self._path}: {error.strerror}") from None

    def __enter__(self) -> VideoWriter:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._container is not None:
            with self._errors_named(), self._container:
                self._container.mux(self._stream.encode(None))
