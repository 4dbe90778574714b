"""One target's track through the history: a belief for each frame, and PTAV's trace-back when one is corrected."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

from ptav_ros.box import Box
from ptav_ros.config.tracking import LoopConfig
from ptav_ros.loop.history import Belief, Entry, History
from ptav_ros.loop.messages import LIKELY, State
from ptav_ros.loop.recognition import UNMISTAKABLE, Recognition
from ptav_ros.loop.trust import Evidence, judge
from ptav_ros.trackers.base import Tracker, TrackerState

PLAUSIBLE = 0.1  # the confidence from which the verifier's best guess keeps the target from being LOST
WORTH_LEARNING = 0.25  # and from which the tracker learns it, so as to stay on it while it is judged
AGREE = 0.5  # the overlap at which two boxes are the same answer


class Word(NamedTuple):
    """The last that was said of the track, by the verifier or the operator."""

    held: bool
    confidence: float
    frame: int
    time: float  # the frame's
    stretch: int  # the frame's
    partly_hidden: bool = False  # as in Finding

    @classmethod
    def of_operator(cls, entry: Entry) -> Word:
        return cls(True, 1.0, entry.number, entry.time, entry.stretch)

    def vouches_for(self, entry: Entry) -> bool:
        return self.held and self.stretch == entry.stretch


class Track:
    def __init__(
        self,
        tracker: Tracker[Any],
        history: History,
        config: LoopConfig,
        unverified: bool,
        entry: Entry,
        state: TrackerState,
        word: Word,
    ) -> None:
        """It starts with `state` on `entry`."""
        self.config = config
        self.word = word
        self._tracker = tracker
        self._history = history
        self._unverified = unverified
        self._replayed = entry.number  # the last frame whose belief includes every correction
        self._diverged = True  # the beliefs after that frame are known to be off the target
        recognition = Recognition.of(state, entry.time) if unverified else None
        #: On the newest frame that has one.
        self.belief = self._believe(state, entry, entry.time if word.held else -math.inf, word.held, recognition)
        self._resume(entry, self.belief, diverged=True)

    def is_current(self, entry: Entry) -> bool:
        """Whether the belief on a frame includes every correction."""
        return entry.belief is not None and entry.number <= self._replayed

    def extend(self, entry: Entry) -> None:
        """Give a new frame its belief: from the replay if that catches up, and otherwise from the old track."""
        self._replay()
        if entry.belief is None:
            self.belief = entry.belief = self._step(self.belief, entry, doubted=self._diverged)

    def relocate(self, entry: Entry, box: Box) -> None:
        """Put the track on `box` without a look at the image, as the state from which `entry` is tracked."""
        self.belief = self.belief._replace(state=self._tracker.move(self.belief.state, entry.frame, box))

    def abandon(self, entry: Entry) -> None:
        """The operator says that the box on the newest frame is someone else's."""
        self.word = Word(False, 0.0, entry.number, entry.time, entry.stretch)
        self._resume(entry, self._believe(self.belief.state, entry, -math.inf, False, self.belief.recognition), True)

    def stop_replay(self) -> None:
        """The frames so far are about to go."""
        assert self._history.newest
        if self._diverged and self._replayed < self._history.newest.number:
            self.word = self.word._replace(held=False)
        self._replayed = self._history.newest.number

    def trace_back(self, entry: Entry, box: Box | None, afresh: bool = False) -> bool:
        """Restore the state before `entry`, put it on `box`, and track forward. Says whether that left the old box."""
        earlier = self._history.get(entry.number - 1)
        old = entry.belief or self.belief
        before = earlier.belief if earlier and earlier.belief else old
        judged = self.word.frame == entry.number
        sighted = box is not None and (not judged or self.word.confidence >= PLAUSIBLE)
        last_seen = entry.time if sighted else before.last_seen
        box = (box or old.state.box).confined(entry.frame.bounds)
        state = self._tracker.start(entry.frame, box) if afresh else self._tracker.move(before.state, entry.frame, box)
        state = replace(state, scale=old.state.scale)
        vouched = self.word.vouches_for(entry)
        worth_learning = vouched or (sighted and judged and self.word.confidence >= WORTH_LEARNING)
        if worth_learning and not self.word.partly_hidden:
            state = self._tracker.learn(state, entry.frame)
        recognition = old.recognition
        if recognition and (judged or (afresh and recognition.holds)):
            # Only the operator, and not the selector, can end a doubt.
            recognition = Recognition.of(state, entry.time)
        diverged = box.iou(old.state.box) < AGREE
        self._resume(entry, self._believe(state, entry, last_seen, vouched, recognition), diverged)
        return diverged

    def _resume(self, entry: Entry, belief: Belief, diverged: bool) -> None:
        entry.belief = belief
        self._replayed = entry.number
        self._diverged = diverged
        if entry is self._history.newest:
            self.belief = belief
        self._replay()

    def _replay(self) -> None:
        """Bring the corrected track towards the present, by a bounded number of frames."""
        oldest, newest = self._history.oldest, self._history.newest
        assert oldest and newest
        if self._replayed < oldest.number - 1:
            # The replay was overtaken: the frames that it needs are gone, and the correction with them.
            self._replayed = oldest.number - 1
            self.word = self.word._replace(held=self.word.held and not self._diverged)
        for _ in range(max(2, self.config.replay_frames or self._tracker.replay_frames)):
            before, entry = self._history.get(self._replayed), self._history.get(self._replayed + 1)
            if entry is None:
                break
            entry.belief = self._step(before.belief if before and before.belief else self.belief, entry)
            self._replayed = entry.number
            if entry is newest:
                self.belief = entry.belief

    def _step(self, before: Belief, entry: Entry, doubted: bool = False) -> Belief:
        state = self._tracker.locate(before.state, entry.frame)
        unmistakable = state.confidence >= max(UNMISTAKABLE, self.config.sure)
        if self._unverified and unmistakable and not self.word.vouches_for(entry):
            # With no verifier to ask after a gap, a near-perfect match is the only evidence that there is.
            self.word = Word.of_operator(entry)
        vouched = self.word.vouches_for(entry) and not doubted
        recognition = before.recognition and before.recognition.after(self._tracker, state, entry.frame, entry.time)
        belief = self._believe(state, entry, before.last_seen, vouched, recognition)
        if self._unverified or entry.time - self.word.time > self.config.verified_for:
            # On its own, the tracker must keep up with the target's looks, though nobody can say that it is right.
            learns = vouched and state.confidence >= LIKELY
        else:
            learns = self._tracker.learns_between_checks and belief.judgement.state == State.TRACKING
        return belief._replace(state=self._tracker.learn(state, entry.frame)) if learns else belief

    def _believe(
        self, state: TrackerState, entry: Entry, last_seen: float, vouched: bool, recognition: Recognition | None
    ) -> Belief:
        evidence = Evidence(
            match=state.confidence,
            word=self.word.confidence,
            vouched=vouched,
            word_age=entry.time - self.word.time,
            unseen_for=entry.time - last_seen,
            recognised=recognition is None or recognition.holds,
        )
        judgement = judge(evidence, self.config, self._tracker.chance_confidence, self._unverified)
        # A box that is followed but not recognised may be a target whose looks have changed, so it is not LOST.
        seen = judgement.confidence >= LIKELY or (self._unverified and vouched and state.confidence >= LIKELY)
        return Belief(state, judgement, entry.time if seen else last_seen, recognition)
