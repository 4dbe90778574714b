"""With no verifier: whether the box still holds the target, by models from before the fast tracker's latest learning.

A tracker that learns each frame also learns whatever slowly covers its target, and then matches that perfectly.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ptav_ros.frame import Frame
from ptav_ros.loop.messages import LIKELY
from ptav_ros.trackers.base import Tracker, TrackerState

UNMISTAKABLE = 0.97  # the match that takes a target back after a gap or a break
# Seconds.
CHECK_EVERY = 0.15
PROBATION = 2.0  # for which the target must stay recognised before a newer model is relied on
LONGEST_DOUBT = 1.0  # after which the track is broken


class Recognition(NamedTuple):
    first: TrackerState  # of the operator's box
    trusted: TrackerState
    candidate: TrackerState  # the next to be trusted
    candidate_since: float
    checked: float
    doubted_since: float = math.inf

    @classmethod
    def of(cls, state: TrackerState, time: float) -> Recognition:
        """From a box that is known to be the target."""
        return cls(state, state, state, time, time)

    @property
    def holds(self) -> bool:
        return self.doubted_since == math.inf

    def after(self, tracker: Tracker[Any], state: TrackerState, frame: Frame, time: float) -> Recognition:
        """`state` is the tracker's on `frame`."""
        if time - self.checked < CHECK_EVERY:
            return self
        needed = UNMISTAKABLE if time - self.doubted_since > LONGEST_DOUBT else tracker.familiar_confidence
        match = tracker.recognise(self.trusted, frame, state.box)
        if match < max(needed, LIKELY) and self.trusted is not self.first:
            match = max(match, tracker.recognise(self.first, frame, state.box))
        if match < needed:
            # The candidate may have begun to learn what now covers the target.
            since = min(self.doubted_since, time)
            return self._replace(candidate=self.trusted, candidate_since=time, checked=time, doubted_since=since)
        if match >= LIKELY and time - self.candidate_since >= PROBATION:
            return Recognition(self.first, self.candidate, state, time, time)
        return self._replace(checked=time, doubted_since=math.inf)
