"""PTAV's tracking side (Algorithm 2): it answers every frame, and never waits for the verifier."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ptav_ros.box import Box, check_target
from ptav_ros.config.tracking import LoopConfig
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.history import Entry, History
from ptav_ros.loop.messages import Estimate, Feedback, Finding, FrameFacts, Polygon, Request, Role, State, Verdict
from ptav_ros.loop.neighbours import NeighbourTracks
from ptav_ros.loop.requests import Question, Requests, introduce
from ptav_ros.loop.track import AGREE, Track, Word
from ptav_ros.trackers.base import Tracker, TrackerState
from ptav_ros.trackers.camera import camera_shift

DOUBTFUL_MATCH = 0.9  # the fast tracker's confidence under which a resting verifier is asked at once
RESIZED = 0.15  # the log change of the target's scale that does the same
REACTION = 1.0  # seconds for which a candidate must have been shown before an operator can have meant it


class TrackingSide:
    """Call `track` with each frame, then `request`; pass each reply to `receive` whenever it comes.

    With `unverified` no verifier is expected, and the fast tracker's own match decides the state.
    """

    def __init__(self, tracker: Tracker[Any], config: LoopConfig, first_id: int = 1, unverified: bool = False) -> None:
        self.tracker = tracker
        self.history = History(config.history)
        self.neighbours = NeighbourTracks(tracker, self.history)
        self.target_id = 0
        self.verified_frame: int | None = None
        self.corrections = 0
        self.regains = 0  # how often a target has become TRACKING again after a loss
        self._config = config
        self._unverified = unverified
        self._next_id = first_id
        self._stretch = 0
        self._repeated = False
        self._requests: Requests | None = None
        self._track: Track | None = None
        self._answered = -math.inf  # the time of the last frame that the verifier judged
        self._held = -math.inf  # the time of the last frame that anyone vouched for
        self._jumped = -math.inf  # when the box last moved to another candidate
        self._touched: set[int] = set()  # the neighbours that touched the box when the verifier was last asked
        self._was_lost = False
        self._confirmed = False  # by the operator, which the verifier has yet to hear
        self._refused = False  # the same
        self._outline: tuple[Polygon, ...] = ()

    @property
    def config(self) -> LoopConfig:
        return self._config

    @config.setter
    def config(self, config: LoopConfig) -> None:
        self._config = config
        if self._track:
            self._track.config = config

    # Choosing the target

    def set_target(self, box: Box, frame: int | None = None, known: Request | None = None) -> None:
        """Start from `box` on a past frame, by its number, or on the newest. A refusal leaves the old target.

        The verifier learns the target from that box, unless it is `known` by an earlier introduction.
        """
        entry = self.history.newest if frame is None else self.history.get(frame)
        if entry is None:
            raise InputError("no image has come yet" if frame is None else "that frame is no longer in the history")
        check_target(box, entry.frame.bounds)
        box = box.clipped(entry.frame.bounds)
        introduction = known._replace(bounds=entry.frame.bounds) if known else introduce(entry.frame, box)
        self._begin(introduction, entry, self.tracker.start(entry.frame, box), Word.of_operator(entry))

    def search_for(self, introduction: Request, target_id: int = 0) -> None:
        """Take a target from its stored introduction. It is LOST until the verifier finds it."""
        entry = self.history.newest
        if entry is None:
            raise InputError("no image has come yet")
        window = introduction.windows[Role.CLOSE_UP]
        state = self.tracker.start(Frame(window.pixels), window.inward(introduction.box))
        state = self.tracker.move(state, entry.frame, introduction.box.mapped(introduction.bounds, entry.frame.bounds))
        self._begin(introduction, entry, state, Word(False, 0.0, entry.number, entry.time, entry.stretch), target_id)

    def _begin(self, introduction: Request, entry: Entry, state: TrackerState, word: Word, target_id: int = 0) -> None:
        self.clear_target()
        self.target_id = target_id or self._next_id
        self._next_id += 1
        self._requests = Requests(
            introduction._replace(target_id=self.target_id, frame=entry.number, time=entry.time, camera=entry.camera)
        )
        self._track = Track(self.tracker, self.history, self.config, self._unverified, entry, state, word)
        self._held = entry.time if word.held else -math.inf
        self._was_lost = not word.held

    def confirm(self) -> None:
        """The operator says that the UNCERTAIN box is the target."""
        track, entry = self._take_candidate("confirm")
        track.word = Word.of_operator(entry)
        track.trace_back(entry, track.belief.state.box)
        self._held = entry.time
        self._confirmed = True

    def refuse(self) -> None:
        """The operator says that the UNCERTAIN box is not the target, which is then LOST until it is found."""
        track, entry = self._take_candidate("refuse")
        track.abandon(entry)
        self._confirmed = False
        self._refused = True

    def _take_candidate(self, action: str) -> tuple[Track, Entry]:
        """The track that the operator is about to judge, in place of any reply that is on its way."""
        entry, state = self.history.newest, self.estimate.state
        if not (self._track and self._requests and entry and state == State.UNCERTAIN):
            raise InputError(f"there is no candidate to {action}: the target is {state.name}")
        if entry.time - self._jumped < REACTION or not self._track.is_current(entry):
            raise InputError(f"the box has only just moved to this candidate: look again, then {action}")
        self._requests.discard_pending()
        return self._track, entry

    def clear_target(self) -> None:
        self.target_id = 0
        self.verified_frame = None
        self.history.forget_beliefs()
        self.neighbours.clear()
        self._requests = None
        self._track = None
        self._answered = -math.inf
        self._jumped = -math.inf
        self._confirmed = False
        self._refused = False
        self._outline = ()

    @property
    def introduction(self) -> Request | None:
        """The target as the operator gave it, with what the verifier has learned of it since."""
        return self._requests.introduction if self._requests else None

    # Frames

    def track(self, frame: Frame, time: float) -> Estimate:
        """`time` is in seconds, from any origin, and never goes back."""
        previous = self.history.newest
        if previous and time - previous.time > self.config.longest_gap:
            self._break_track()
        resized = previous is not None and previous.frame.bounds != frame.bounds
        if resized:
            self._forget_frames()
        entry = self.history.append(frame, time, self._stretch)
        self._repeated = previous is not None and _is_same_picture(previous.frame, frame)
        if previous and resized:
            self._change_resolution(previous.frame.bounds, entry)
        elif previous and self._track and not self._unverified:
            dx, dy = camera_shift(previous.frame, frame)
            entry.camera = previous.camera[0] + dx, previous.camera[1] + dy
        if previous and self._track:
            self._track.extend(entry)
            self.neighbours.advance(entry, time - previous.time)
            self._count_regain()
        return self.estimate

    def cut(self) -> None:
        """The stream has jumped: forget its past frames and any pending reply. The target must be verified anew."""
        self._forget_frames()
        self._break_track()

    def _break_track(self) -> None:
        self._stretch += 1
        self._held = -math.inf
        self._confirmed = False
        self._refused = False
        self._outline = ()
        self.neighbours.clear()

    def _forget_frames(self) -> None:
        if self._track and self._requests:
            self._track.stop_replay()
            self._requests.discard_pending()
        self.history.end()
        self.neighbours.clear()

    def _change_resolution(self, old: Box, entry: Entry) -> None:
        """The same shape is taken as the same view, and the box is rescaled. Another shape drops the target."""
        new = entry.frame.bounds
        if self._track and self._requests and math.isclose(old.w / old.h, new.w / new.h, rel_tol=0.01):
            self._track.relocate(entry, self._track.belief.state.box.mapped(old, new).confined(new))
            self._requests.rescale(old, new)
        else:
            self.clear_target()

    def _count_regain(self) -> None:
        state = self.estimate.state
        if state == State.TRACKING and self._was_lost:
            self.regains += 1
        if state != State.UNCERTAIN:
            self._was_lost = state == State.LOST

    # What is known

    @property
    def estimate(self) -> Estimate:
        """For the newest frame."""
        entry = self.history.newest
        return self.estimate_of(entry) if entry and self._track else Estimate(State.IDLE)

    def estimate_of(self, entry: Entry) -> Estimate:
        if entry.belief is None or entry.belief.judgement.state == State.LOST:
            return Estimate(State.LOST)
        state, confidence = entry.belief.judgement
        return Estimate(state, entry.belief.state.box.clipped(entry.frame.bounds), confidence)

    @property
    def outline(self) -> list[np.ndarray]:
        """The edges of the verifier's last mask, carried along with the box: for each, its corners' x and y."""
        box = self._track.belief.state.box if self._track and self.estimate.box else None
        return [np.array(polygon) * (box.w, box.h) + (box.x, box.y) for polygon in self._outline] if box else []

    @property
    def facts(self) -> FrameFacts:
        """Of the newest frame."""
        return FrameFacts(self._repeated, self._track.belief.state.scale if self._track else 1.0)

    def is_verified(self, time: float) -> bool:
        """Whether the verifier is answering: it has judged a recent frame."""
        return time - self._answered <= self.config.verified_for + self.config.verifier_timeout

    # The verifier and the selector

    def request(self) -> Request | None:
        """What to send the verifier about the newest frame, if anything is due."""
        entry, track = self.history.newest, self._track
        if not (self._requests and track and entry and track.is_current(entry)):
            return None
        if not self._requests.is_due(entry, self._is_urgent(track, entry)):
            return None
        request = self._requests.ask(entry, track.belief.state.box, self.config.verifier_timeout)
        if request.introduces:
            return request
        self._touched = self._touching(request.box)
        matches = [later.belief.state.confidence for later in self.history.after(track.word.frame) if later.belief]
        return request._replace(
            lost=not track.word.vouches_for(entry),
            unverified_for=entry.time - self._held,
            weakest_match=min(matches, default=1.0),
            scale=track.belief.state.scale,
            camera=entry.camera,
            # The operator spoke of the box as it was, which may since have slid onto anything.
            confirmed=self._confirmed and track.belief.judgement.state == State.TRACKING,
            refused=self._refused,
            neighbours=self.neighbours.all,
        )

    def _is_urgent(self, track: Track, entry: Entry) -> bool:
        """Whether something has happened to a held track that should not wait for the verifier's rest to end."""
        if not track.word.held:
            return self._refused
        state = track.belief.state
        if self._confirmed or track.belief.judgement.state != State.TRACKING or state.confidence < DOUBTFUL_MATCH:
            return True
        judged = self.history.get(track.word.frame)
        if judged and judged.belief and abs(math.log(state.scale / judged.belief.state.scale)) > RESIZED:
            return True
        return bool(self._touching(state.box) - self._touched)

    def _touching(self, box: Box) -> set[int]:
        return {neighbour.id for neighbour in self.neighbours.all if neighbour.box.iou(box)}

    def receive(self, feedback: Feedback) -> None:
        """Take a reply. One that is superseded, repeated or about another target changes nothing."""
        question = self._requests.settle(feedback) if self._requests else None
        track, newest, finding = self._track, self.history.newest, feedback.finding
        if not (question and track and newest):
            return
        was_held = track.word.held
        track.word = Word(finding.verdict == Verdict.HELD, finding.confidence, *question[:3], finding.partly_hidden)
        self._answered = question.time
        self._confirmed = False
        self._refused = False
        self._outline = finding.outline
        entry = self.history.get(question.frame)
        if entry is None or not track.is_current(entry):
            self._apply_late(track, question, finding)
        elif finding.box or track.word.held != was_held:
            self._correct(track, entry, finding.box)
        if track.word.vouches_for(newest):
            self.verified_frame = question.frame
            self._held = question.time
        for neighbour in finding.neighbours:
            self.neighbours.sight(neighbour)

    def _apply_late(self, track: Track, question: Question, finding: Finding) -> None:
        """A reply about a frame that cannot be traced back to is applied to the nearest one that can."""
        entry = next((later for later in self.history.after(question.frame) if track.is_current(later)), None)
        agrees = finding.box is None or finding.box.iou(question.box) >= AGREE
        if not agrees:
            # Nothing followed the target from where the verifier saw it, so the box there is only a guess by now.
            track.word = track.word._replace(held=False)
        if entry and entry.belief and finding.box:
            carried = finding.box.mapped(question.box, entry.belief.state.box)
            self._correct(track, entry, carried if agrees else finding.box)

    def _correct(self, track: Track, entry: Entry, box: Box | None, afresh: bool = False) -> None:
        assert self.history.newest and entry.belief
        if box and (entry.belief.judgement.state == State.LOST or not box.iou(entry.belief.state.box)):
            self._jumped = self.history.newest.time
            self._was_lost |= not track.word.held
        self.corrections += track.trace_back(entry, box, afresh)

    def adopt(self, target_id: int, frame: int | None, box: Box) -> None:
        """Take the selector's box for a frame, unless the tracker agrees with it or the verifier holds the target."""
        track, newest = self._track, self.history.newest
        entry = newest if frame is None else self.history.get(frame)
        if not (track and newest and entry and entry.belief and target_id == self.target_id):
            return
        verifier_holds = track.word.held and self.is_verified(newest.time)
        if verifier_holds or not track.is_current(entry) or box.iou(entry.belief.state.box) >= AGREE:
            return
        # With no verifier's doubt in the way, the model is replaced too: the old one has learned the wrong thing.
        afresh = track.word.held
        if not self._unverified:
            track.word = track.word._replace(held=False)
        self._correct(track, entry, box, afresh)


def _is_same_picture(a: Frame, b: Frame) -> bool:
    """By a few thousand samples, which a live sensor's noise never leaves all unchanged."""
    if a.stored.shape != b.stored.shape:
        return False
    strides = (max(1, a.stored.size // samples) | 1 for samples in (61, 8191))  # The first few usually differ.
    return all(np.array_equal(a.stored.flat[::stride], b.stored.flat[::stride]) for stride in strides)
