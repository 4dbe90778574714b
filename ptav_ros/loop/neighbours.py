"""Tracks of the distractors that the verifier has pointed out, followed by the fast tracker at a lower rate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ptav_ros.box import Box
from ptav_ros.loop.history import Entry, History
from ptav_ros.loop.messages import LIKELY, Neighbour, State
from ptav_ros.trackers.base import Tracker, TrackerState

MAX_TRACKS = 4
PERIOD = 0.1  # seconds between the frames on which a neighbour is located
LEARNING_PERIOD = 0.4
STEPS = 2  # the frames that may be located at a time, over all the tracks; a slow camera allows more
PATIENCE = 0.5  # seconds for which a track survives without a likely match
ON_TARGET = 0.6  # the overlap with the target at which a track has slid onto it, or is hidden behind it
LIFE = 8.0  # seconds for which it survives without a sighting by the verifier


@dataclass
class _Track:
    state: TrackerState
    frame: int
    time: float
    sighted: float
    matched: float
    learned: float


class NeighbourTracks:
    def __init__(self, tracker: Tracker[Any], history: History) -> None:
        self._tracker = tracker
        self._history = history
        self._tracks: dict[int, _Track] = {}

    @property
    def all(self) -> tuple[Neighbour, ...]:
        return tuple(Neighbour(number, track.frame, track.state.box) for number, track in self._tracks.items())

    @property
    def boxes(self) -> dict[int, Box]:
        """By id. Each is up to PERIOD old."""
        return {number: track.state.box for number, track in self._tracks.items()}

    def clear(self) -> None:
        self._tracks.clear()

    def sight(self, neighbour: Neighbour) -> None:
        """Start a track afresh from a past frame. With too many, the one furthest from the target ends."""
        entry, newest = self._history.get(neighbour.frame), self._history.newest
        if not (entry and entry.belief and newest and entry.stretch == newest.stretch):
            return
        state = self._tracker.start(entry.frame, neighbour.box.confined(entry.frame.bounds))
        self._tracks[neighbour.id] = _Track(state, entry.number, entry.time, entry.time, entry.time, entry.time)
        if len(self._tracks) > MAX_TRACKS:
            target = entry.belief.state.box
            del self._tracks[max(self._tracks, key=lambda number: target.distance(self._tracks[number].state.box))]

    def advance(self, newest: Entry, step: float) -> None:
        """Move the tracks that are furthest behind towards `newest`, which came `step` seconds after the last frame."""
        for _ in range(max(STEPS, round(1.5 * MAX_TRACKS * min(step / PERIOD, 1.0)))):
            if not self._tracks:
                return
            number = min(self._tracks, key=lambda number: self._tracks[number].time)
            track = self._tracks[number]
            entry = next((e for e in self._history.after(track.frame) if e.time - track.time > 0.9 * PERIOD), None)
            if entry is None:
                return
            self._step(track, entry)
            if newest.time - track.sighted > LIFE or entry.time - track.matched > PATIENCE:
                del self._tracks[number]

    def _step(self, track: _Track, entry: Entry) -> None:
        track.state = self._tracker.locate(track.state, entry.frame)
        track.frame = entry.number
        track.time = entry.time
        box = track.state.box
        target = entry.belief.state.box if entry.belief and entry.belief.judgement.state == State.TRACKING else None
        overlap = box.iou(target) if target else 0.0
        if track.state.confidence < LIKELY or box.share_in(entry.frame.bounds) < 0.5 or overlap > ON_TARGET:
            return
        track.matched = entry.time
        if not overlap and entry.time - track.learned > LEARNING_PERIOD:
            track.state = self._tracker.learn(track.state, entry.frame)
            track.learned = entry.time
