"""The last few seconds, kept in bounded memory, and the record that is being gathered from them."""

from __future__ import annotations

from collections import deque
from enum import Enum
from typing import NamedTuple

#: Bytes for each item beside its data: more than it takes in memory, and in a file with its index and a box's marker.
OVERHEAD = 512


class Kind(Enum):
    IMAGE = "image"
    BOX = "box"
    VERDICT = "verdict"
    TARGET = "target"


class Item(NamedTuple):
    kind: Kind
    time: float  # when it came, in seconds on a clock that never goes back
    data: bytes  # a message as CDR, or a target as it is saved
    target_id: int = 0

    @property
    def size(self) -> int:
        return len(self.data) + OVERHEAD


class Reel:
    def __init__(self, seconds: float, capacity: int) -> None:
        """Keeps the newest `seconds`, or fewer if they take more than `capacity` bytes."""
        self.size = 0
        self._seconds = seconds
        self._capacity = capacity
        self._items: deque[Item] = deque()
        self._standing: Item | None = None  # the last target that left the reel: it may still be the one followed
        self._span: tuple[float, float] | None = None  # of the record that is being gathered
        self._gathered = 0  # bytes since that record was asked for

    @property
    def seconds(self) -> float:
        return self._items[-1].time - self._items[0].time if self._items else 0.0

    def has_images_since(self, time: float) -> bool:
        return any(item.kind == Kind.IMAGE and item.time >= time for item in reversed(self._items))

    def add(self, item: Item) -> None:
        self._items.append(item)
        self.size += item.size
        self._gathered += item.size
        oldest = item.time - self._seconds
        if self._span:
            oldest = min(oldest, self._span[0])
        while self._items and (self._items[0].time < oldest or self.size > self._capacity):
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        dropped: Item | None = self._items.popleft()
        if dropped and dropped.kind == Kind.TARGET:
            dropped, self._standing = self._standing, dropped
        self.size -= dropped.size if dropped else 0

    def gather(self, start: float, end: float) -> None:
        """Begin a record of this span. One that is being gathered already grows to hold it."""
        if self._span:
            self._span = min(start, self._span[0]), max(end, self._span[1])
        else:
            self._span = start, end
            self._gathered = 0

    def is_due(self, now: float) -> bool:
        """Whether a record has reached its end, or what follows its moment would soon push the moment out."""
        return self._span is not None and (now >= self._span[1] or self._gathered > self._capacity / 3)

    def take(self) -> list[Item]:
        """The record so far. Each of its targets is there once, as it was known when the record first shows it."""
        assert self._span
        start, self._span = self._span[0], None
        targets: dict[int, Item] = {}
        messages = []
        for item in filter(None, (self._standing, *self._items)):
            if item.kind != Kind.TARGET:
                if item.time >= start:
                    messages.append(item)
            elif item.time <= start or item.target_id not in targets:
                targets[item.target_id] = item
        shown = {item.target_id for item in messages if item.kind == Kind.BOX}
        return [*(item for item in targets.values() if item.target_id in shown), *messages]
