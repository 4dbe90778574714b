"""What every source of frames gives, whether it is a video, a folder, a bag, a camera or a stream."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat

from ptav_ros.frame import Frame

DEFAULT_FPS = 30.0
MAX_FPS = 1000.0
MAX_REMARKS = 20

log = logging.getLogger("ptav_ros.media")


class Reading(NamedTuple):
    number: int  # from 0. The numbers of frames that could not be read are left out.
    frame: Frame
    time: float  # seconds from the first frame, always rising


class TimedFrame(NamedTuple):
    frame: Frame
    time: float


class Calibration(NamedTuple):
    """A recorded `CameraInfo`, as keyword arguments for that message and for its `RegionOfInterest`."""

    frame_id: str
    fields: dict[str, Any]
    roi: dict[str, Any]


class Source(ABC):
    def __init__(self, name: str, files: tuple[Path, ...] = (), live: bool = False) -> None:
        self.name = name
        self.files = files  # all that are read
        self.live = live  # frames come at their own pace
        self.fps = DEFAULT_FPS
        self.length: int | None = None  # in frames, as the container states it
        self.calibration: Calibration | None = None
        self._rate_given = False
        self._remarks = 0

    @abstractmethod
    def _read(self) -> Iterator[Reading]:
        """From the start, with the images' own times. At least one, or InputError."""

    def set_rate(self, fps: float) -> None:
        """Take the frames as evenly spaced at this rate, whatever their own times. Live ones keep theirs."""
        self.fps = fps
        self._rate_given = True

    def readings(self) -> Iterator[Reading]:
        self._remarks = 0
        even = self._rate_given and not self.live
        for reading in self._read():
            yield reading._replace(time=reading.number / self.fps) if even else reading

    def timed(self) -> Iterator[TimedFrame]:
        return (TimedFrame(frame, time) for _, frame, time in self.readings())

    def frames(self) -> Iterator[Frame]:
        return (reading.frame for reading in self.readings())

    def _remark(self, text: str) -> None:
        """Say what is wrong with a part of the footage, without flooding the terminal."""
        self._remarks += 1
        if self._remarks <= MAX_REMARKS:
            log.warning("%s: %s", self.name, text)
        elif self._remarks == MAX_REMARKS + 1:
            log.warning("%s has further faults, which are not listed", self.name)


class Annotatable(Source):
    """Footage whose frames can be taken by number, as annotations refer to them."""

    @abstractmethod
    def pick(self, numbers: range | None = None) -> Iterator[Frame]:
        """These frames in this order, or all, decoded on the caller's thread. One that is damaged is an error."""


def usable_rate(fps: SupportsFloat | None) -> float:
    return float(fps) if fps and 0 < float(fps) <= MAX_FPS else DEFAULT_FPS


class Timeline:
    """Seconds from the first frame that always rise, from stamps that may be missing, repeat or jump back."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._stamp: float | None = None

    def advance(self, stamp: float | None, usual_step: float) -> float:
        step = stamp - self._stamp if stamp is not None and self._stamp is not None else 0.0
        self._stamp = stamp
        self._time = 0.0 if self._time is None else self._time + (step if step > 0 else usual_step)
        return self._time
