"""PTAV's tracking side (Algorithm 2): it answers every frame, and never waits for the verifier."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ptav_ros.box import Box, check_target
from ptav_ros.config.tracking import LoopConfig
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.history import Belief, Entry, History
from ptav_ros.loop.messages import LIKELY, Estimate, Feedback, Request, State, Verdict
from ptav_ros.loop.requests import Requests, introduce
from ptav_ros.trackers.base import Tracker, TrackerState

AGREE = 0.5  # the overlap at which two boxes are the same answer
DOUBT = 0.49  # the most confidence that a box has while the verifier does not hold it


class Opinion(NamedTuple):
    """The verifier's last word."""

    held: bool = True
    confidence: float = 1.0
    time: float = -math.inf


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(chance / (1 - chance))


def joint_confidence(verifier: float, tracker: float, by_chance: float) -> float:
    """The chance that a box is on the target, from the verifier's last confidence and the tracker's present one."""
    # However sure the verifier was a moment ago, it cannot vouch for a match that the background could give.
    earlier = verifier if tracker >= by_chance else min(verifier, 0.9)
    return 1 / (1 + math.exp(-_log_odds(earlier) - 0.35 * _log_odds(tracker)))


class TrackingSide:
    """Call `track` with each frame, then `request`; pass each reply to `receive` whenever it comes."""

    def __init__(self, tracker: Tracker[Any], config: LoopConfig, first_id: int = 1) -> None:
        self.tracker, self.config = tracker, config
        self.history = History(config.history)
        self.target_id = 0
        self.verified_frame: int | None = None
        self.corrections = 0
        self._next_id = first_id
        self._requests: Requests | None = None
        self._opinion = Opinion()
        self._belief: Belief | None = None  # on the newest frame
        self._replayed = -1  # the last frame whose belief includes every correction
        self._diverged = False  # the beliefs after that frame are known to be off the target

    def set_target(self, box: Box, frame: int | None = None) -> None:
        """Start from `box` on a past frame, by its number, or on the newest. A refusal leaves the old target."""
        entry = self.history.newest if frame is None else self.history.get(frame)
        if entry is None:
            raise InputError("no image has come yet" if frame is None else "that frame is no longer in the history")
        check_target(box, entry.frame.bounds)
        box = box.clipped(entry.frame.bounds)
        state = self.tracker.start(entry.frame, box)
        self._adopt(introduce(entry.frame, box), entry)
        self._resume(entry, Belief(state, 1.0, True, entry.time), diverged=True)

    def search_for(self, introduction: Request, target_id: int = 0) -> None:
        """Take a target from its stored introduction. It is LOST until the verifier finds it."""
        entry, window = self.history.newest, introduction.windows[0]
        if entry is None:
            raise InputError("no image has come yet")
        state = self.tracker.start(Frame(window.pixels), window.inward(introduction.box))
        box = introduction.box.mapped(introduction.bounds, entry.frame.bounds)
        self._adopt(introduction, entry, target_id)
        self._opinion = Opinion(held=False, confidence=0.0)
        self._resume(entry, Belief(self.tracker.move(state, entry.frame, box), 0.0, False, -math.inf), diverged=True)

    def _adopt(self, introduction: Request, entry: Entry, target_id: int = 0) -> None:
        self.clear_target()
        self.target_id, self._next_id = target_id or self._next_id, self._next_id + 1
        introduction = introduction._replace(target_id=self.target_id, frame=entry.number, time=entry.time)
        self._requests = Requests(introduction, self.config.verifier_timeout)

    @property
    def introduction(self) -> Request | None:
        """The target as the operator gave it."""
        return self._requests.introduction if self._requests else None

    def clear_target(self) -> None:
        self.target_id, self.verified_frame = 0, None
        self._requests, self._belief, self._opinion = None, None, Opinion()
        self.history.forget_beliefs()

    def track(self, frame: Frame, time: float) -> Estimate:
        """`time` is in seconds, from any origin, and never goes back."""
        previous = self.history.newest
        if previous and previous.frame.bounds != frame.bounds:
            self._change_resolution(previous.frame.bounds, frame)
        entry = self.history.append(frame, time)
        if self._belief:
            self._replay()
            if entry.belief is None:
                entry.belief = self._belief = self._step(self._belief, entry, doubted=self._diverged)
        return self.estimate

    @property
    def estimate(self) -> Estimate:
        """For the newest frame."""
        entry = self.history.newest
        return self.estimate_of(entry) if entry and self._belief else Estimate(State.IDLE)

    def estimate_of(self, entry: Entry) -> Estimate:
        belief = entry.belief
        if belief is None or entry.time - belief.last_seen > self.config.lost_after:
            return Estimate(State.LOST)
        state = State.TRACKING if belief.sure else State.UNCERTAIN
        return Estimate(state, belief.state.box.clipped(entry.frame.bounds), belief.confidence)

    def is_verified(self, time: float) -> bool:
        """Whether the verifier has judged a recent frame."""
        return time - self._opinion.time <= 2 * self.config.verifier_timeout

    def request(self) -> Request | None:
        """What to send the verifier about the newest frame, if anything is due."""
        entry = self.history.newest
        if not (self._requests and self._belief and entry and entry.number == self._replayed):
            return None
        return self._requests.due(
            entry, self._belief.state.box, self._belief.confidence < LIKELY, not self._opinion.held
        )

    def receive(self, feedback: Feedback) -> None:
        """Take a reply. One that is stale, repeated or about another target changes nothing."""
        if not (self._requests and self._requests.settle(feedback)):
            return
        entry, finding = self.history.get(feedback.frame), feedback.finding
        if entry is None or entry.belief is None or entry.number > self._replayed:
            return
        was_held, held = self._opinion.held, finding.verdict == Verdict.HELD
        self._opinion = Opinion(held, finding.confidence, entry.time)
        if held:
            self.verified_frame = entry.number
        if finding.box or held != was_held:
            self._trace_back(entry, entry.belief, finding.box)

    def adopt(self, target_id: int, frame: int | None, box: Box) -> None:
        """Take the selector's box for a frame, unless the tracker agrees with it or the verifier holds the target."""
        entry, newest = self.history.newest if frame is None else self.history.get(frame), self.history.newest
        if not (entry and entry.belief and newest and target_id == self.target_id and entry.number <= self._replayed):
            return
        if box.iou(entry.belief.state.box) >= AGREE or (self._opinion.held and self.is_verified(newest.time)):
            return
        # With no verifier's doubt in the way, the model is replaced too: the old one has learned the wrong thing.
        self._trace_back(entry, entry.belief, box, afresh=self._opinion.held)

    def cut(self) -> None:
        """The stream has jumped: forget its past frames and any pending reply, and keep the target."""
        entry = self.history.newest
        if entry:
            self.history.end()
            self._replayed = entry.number
            if self._requests:
                self._requests.discard_until(entry.number)

    def _change_resolution(self, old: Box, frame: Frame) -> None:
        """The same shape is taken as the same view, and the box is rescaled. Another shape drops the target."""
        self.cut()
        new = frame.bounds
        if not (self._belief and self._requests and math.isclose(old.w / old.h, new.w / new.h, rel_tol=0.01)):
            self.clear_target()
            return
        box = self._belief.state.box.mapped(old, new).confined(new)
        self._belief = self._belief._replace(state=self.tracker.move(self._belief.state, frame, box))
        self._requests.rescale(old, new)

    def _trace_back(self, entry: Entry, belief: Belief, box: Box | None, afresh: bool = False) -> None:
        """Restore the state before `entry`, put it on `box`, and track forward from there."""
        earlier = self.history.get(entry.number - 1)
        before = earlier.belief if earlier and earlier.belief else belief
        sighted = box is not None
        box = (box or belief.state.box).confined(entry.frame.bounds)
        diverged = box.iou(belief.state.box) < AGREE
        self.corrections += diverged
        state = self.tracker.start(entry.frame, box) if afresh else self.tracker.move(before.state, entry.frame, box)
        if sighted:
            before = before._replace(last_seen=entry.time)
        self._resume(entry, self._judge(before, state, entry, checked=True), diverged)

    def _resume(self, entry: Entry, belief: Belief, diverged: bool) -> None:
        entry.belief, self._replayed, self._diverged = belief, entry.number, diverged
        if self._belief is None or entry is self.history.newest:
            self._belief = belief
        self._replay()

    def _replay(self) -> None:
        """Bring the corrected track towards the present, by a bounded number of frames."""
        oldest, newest = self.history.oldest, self.history.newest
        assert oldest and newest and self._belief
        if self._replayed < oldest.number - 1:  # It was overtaken: the frames that it needs are gone.
            self._replayed = oldest.number - 1
        for _ in range(max(2, self.config.replay_frames or self.tracker.replay_frames)):
            before, entry = self.history.get(self._replayed), self.history.get(self._replayed + 1)
            if entry is None:
                break
            entry.belief = self._step(before.belief if before and before.belief else self._belief, entry)
            self._replayed = entry.number
            if entry is newest:
                self._belief = entry.belief

    def _step(self, before: Belief, entry: Entry, doubted: bool = False) -> Belief:
        return self._judge(before, self.tracker.locate(before.state, entry.frame), entry, doubted=doubted)

    def _judge(
        self, before: Belief, state: TrackerState, entry: Entry, checked: bool = False, doubted: bool = False
    ) -> Belief:
        """Decide how sure a located state is, and learn from it only if it is sure or the verifier held it."""
        opinion, verified = self._opinion, self.is_verified(entry.time)
        confidence = state.confidence
        if verified:
            confidence = joint_confidence(opinion.confidence, confidence, self.tracker.chance_confidence)
        if doubted or not opinion.held:
            confidence = min(confidence, DOUBT)
        sure = confidence >= (max(self.config.sure, LIKELY) if verified else LIKELY)
        if (checked and opinion.held) or (sure and (self.tracker.learns_between_checks or not verified)):
            state = self.tracker.learn(state, entry.frame)
        return Belief(state, confidence, sure, entry.time if confidence >= LIKELY else before.last_seen)
