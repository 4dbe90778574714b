"""Annotated pictures and videos."""

from __future__ import annotations

from pathlib import Path
from types import TracebackType

import cv2
import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Estimate, State

COLOURS = {
    State.IDLE: (200, 200, 200),
    State.TRACKING: (80, 220, 60),
    State.UNCERTAIN: (0, 190, 255),
    State.LOST: (70, 70, 255),
}


def annotate(image: np.ndarray, estimate: Estimate) -> np.ndarray:
    """Draw the box and the state on a BGR image, in place."""
    colour, box, unit = COLOURS[estimate.state], estimate.box, max(0.5, image.shape[0] / 480)
    thickness = round(2 * unit)
    if box:
        cv2.rectangle(image, (round(box.x), round(box.y)), (round(box.right), round(box.bottom)), colour, thickness)
    text = f"{estimate.state.name} {estimate.confidence:.2f}" if box else estimate.state.name
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.7 * unit, thickness)
    pad = round(8 * unit)
    cv2.rectangle(image, (0, 0), (width + 2 * pad, height + 2 * pad), (30, 30, 30), cv2.FILLED)
    cv2.putText(image, text, (pad, height + pad), cv2.FONT_HERSHEY_SIMPLEX, 0.7 * unit, colour, thickness, cv2.LINE_AA)
    return image


class VideoWriter:
    """An MPEG-4 video, the size of its first frame."""

    def __init__(self, path: Path, fps: float) -> None:
        self._path, self._fps = path, fps
        self._writer: cv2.VideoWriter | None = None

    def write(self, image: np.ndarray) -> None:
        if self._writer is None:
            self._size = image.shape[1], image.shape[0]
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = cv2.VideoWriter(str(self._path), cv2.VideoWriter.fourcc(*"mp4v"), self._fps, self._size)
            if not self._writer.isOpened():
                raise InputError(
                    f"cannot write a video to {self._path}: name a .mp4, .avi or .mkv in a writable folder"
                )
        self._writer.write(cv2.resize(image, self._size))

    def __enter__(self) -> VideoWriter:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._writer:
            self._writer.release()
