"""A frame with what is drawn over it, as a browser receives it."""

from __future__ import annotations

import json
import struct
from typing import Any, NamedTuple

import cv2

from ptav_ros.frame import Frame
from ptav_ros.loop.messages import View


class Grade(NamedTuple):
    pixels: int
    quality: int


GRADES = (Grade(320 * 180, 40), Grade(480 * 270, 50), Grade(640 * 480, 60), Grade(960 * 540, 70))
# Seconds from sending a picture to hearing that it is on the screen. A grade is up to three times the last one's
# size, so with these further apart than that, a steady link settles on one.
QUICK = 0.05
SLOW = 0.2


def next_grade(grade: int, round_trip: float) -> int:
    """A slow link gets coarser pictures, since Stop's answer and the status queue behind them."""
    if round_trip > SLOW:
        return max(grade - 1, 0)
    if round_trip < QUICK:
        return min(grade + 1, len(GRADES) - 1)
    return grade


class Picture:
    def __init__(self, frame: Frame, facts: dict[str, Any]) -> None:
        self._frame = frame
        self._facts = {**facts, "width": frame.width, "height": frame.height}
        self._packets: dict[int, bytes] = {}

    def packet(self, grade: int) -> bytes:
        """The length of the facts, the facts as JSON, and a JPEG. It is made once, and only if someone asks."""
        if grade not in self._packets:
            pixels, quality = GRADES[grade]
            frame = self._frame
            is_small = frame.bounds.area <= pixels
            image = frame.pixels if is_small else frame.sample(frame.bounds, View.of(frame.bounds, pixels).size)
            jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            facts = json.dumps(self._facts).encode()
            self._packets[grade] = struct.pack(">I", len(facts)) + facts + jpeg.tobytes()
        return self._packets[grade]
