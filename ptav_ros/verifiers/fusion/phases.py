"""The phases of a target, and what moves it between them. docs/architecture.md has the diagram."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

# Levels of the score, which is the chance that a candidate is the target.
FOLLOW = 0.02  # worth following as a best guess
HOLD = 0.5  # more likely the target than not
KEEP = 0.7  # a held track goes on
RESUME = 0.8  # a track that has just faltered is taken up again
REGAIN = 0.9  # a candidate after a loss is taken as the target
TRUST = 0.95  # worth learning from
# Seconds.
CROSSING_SECONDS = 1.5  # with no better claim by the other party, after which a crossing is decided
UNDECIDED_SECONDS = 3.0  # after which a crossing or a doubt that is still open has broken the track
DOUBT_SECONDS = 0.6
PROBATION_SECONDS = 1.5


class Phase(Enum):
    HOLDING = "The track is the target's, and is learned from"
    CROSSING = "The track may have passed to someone else, who is looked for and compared with it"
    DOUBTING = "The last check failed, but the track is fresh enough to be taken up again"
    SEARCHING = "There is no candidate"
    CONFIRMING = "A candidate is followed, and evidence builds up along its track"
    PROBATION = "A candidate is reported as the target, but is still judged as a stranger, and nothing is learned"

    @property
    def is_held(self) -> bool:
        return self in (Phase.HOLDING, Phase.CROSSING, Phase.PROBATION)

    @property
    def continues_track(self) -> bool:
        """Whether being where the tracker is counts as evidence."""
        return self in (Phase.HOLDING, Phase.CROSSING, Phase.DOUBTING)

    @property
    def has_candidate(self) -> bool:
        return self in (Phase.CONFIRMING, Phase.PROBATION)


class Event(Enum):
    """What decides the phase with no check."""

    BROKEN = "The track has had a gap, or has wandered unchecked"
    OUTRANKED = "A survey has met someone who looks more like the target than the one who is held"
    CONFIRMED = "The operator says that the box is the target"
    REFUSED = "The operator says that it is not"


AFTER = {
    Event.BROKEN: Phase.SEARCHING,
    Event.OUTRANKED: Phase.CONFIRMING,
    Event.CONFIRMED: Phase.HOLDING,
    Event.REFUSED: Phase.SEARCHING,
}


class Progress(NamedTuple):
    phase: Phase
    since: float


class Check(NamedTuple):
    """What one request showed."""

    chance: float  # the best candidate's score
    elsewhere: bool = False  # that candidate is not the one that the tracker was following
    suspect: bool = False  # others are about, and it has met one, or changed its looks or its course
    contested: bool = False  # it does not look like the target, or someone near it has as good a claim


def _next_phase(phase: Phase, age: float, check: Check) -> Phase:
    chance = check.chance
    lost = Phase.CONFIRMING if chance >= FOLLOW else Phase.SEARCHING
    if check.elsewhere:
        return lost
    match phase:
        case Phase.HOLDING | Phase.CROSSING if chance < KEEP:
            return Phase.DOUBTING
        case Phase.HOLDING:
            return Phase.CROSSING if check.suspect else Phase.HOLDING
        case Phase.CROSSING if check.contested and age >= UNDECIDED_SECONDS:
            return lost
        case Phase.CROSSING:
            decided = age >= CROSSING_SECONDS or not check.suspect
            return Phase.HOLDING if decided and not check.contested else Phase.CROSSING
        case Phase.DOUBTING if chance >= RESUME:
            return Phase.CROSSING if check.suspect else Phase.HOLDING
        case Phase.DOUBTING if age < DOUBT_SECONDS or (chance >= HOLD and age < UNDECIDED_SECONDS):
            return Phase.DOUBTING
        case Phase.CONFIRMING if chance >= REGAIN:
            return Phase.PROBATION
        case Phase.PROBATION if chance >= REGAIN and age >= PROBATION_SECONDS:
            return Phase.HOLDING
        case Phase.PROBATION if chance >= HOLD:
            return Phase.PROBATION
    return lost


def advance(progress: Progress, time: float, check: Check) -> Progress:
    phase = _next_phase(progress.phase, time - progress.since, check)
    return progress if phase == progress.phase and not check.elsewhere else Progress(phase, time)
