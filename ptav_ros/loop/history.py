"""The recent frames, each with the tracker's state after it, for trace-back."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ptav_ros.frame import Frame
from ptav_ros.loop.recognition import Recognition
from ptav_ros.loop.trust import Judgement
from ptav_ros.trackers.base import TrackerState

MAX_BYTES = 512 * 2**20


class Belief(NamedTuple):
    """What the tracking side holds true after one frame."""

    state: TrackerState
    judgement: Judgement
    last_seen: float  # when the target was last likely to be in the box
    recognition: Recognition | None = None  # only where there is no verifier


@dataclass
class Entry:
    number: int
    time: float
    frame: Frame
    stretch: int  # counts the gaps in the images: no track is trusted from one stretch into the next
    camera: tuple[float, float] = (0.0, 0.0)  # as in Request
    belief: Belief | None = None


class History:
    """The last `length` frames, or as many as fit in MAX_BYTES. Frames are numbered from 0 without gaps."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._entries: deque[Entry] = deque()
        self._count = 0
        self._ended = False

    def append(self, frame: Frame, time: float, stretch: int) -> Entry:
        if self._ended:
            self._entries.clear()
        self._ended = False
        self._entries.append(Entry(self._count, time, frame, stretch))
        self._count += 1
        while len(self._entries) > max(2, min(self._length, MAX_BYTES // frame.nbytes)):
            self._entries.popleft()
        return self._entries[-1]

    def get(self, number: int) -> Entry | None:
        back = self._count - number
        return self._entries[-back] if 0 < back <= len(self._entries) else None

    def after(self, number: int) -> Iterator[Entry]:
        """The frames that are still kept, from the one after `number` to the newest."""
        for back in range(min(self._count - 1 - number, len(self._entries)), 0, -1):
            yield self._entries[-back]

    @property
    def newest(self) -> Entry | None:
        return self.get(self._count - 1)

    @property
    def oldest(self) -> Entry | None:
        return self.get(self._count - len(self._entries))

    def forget_beliefs(self) -> None:
        for entry in self._entries:
            entry.belief = None

    def end(self) -> None:
        """The next frame does not continue these, and replaces them all."""
        self._ended = True

    def __len__(self) -> int:
        return len(self._entries)
