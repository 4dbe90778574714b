"""When a held track may have passed to someone else, and which of two people is the target after they have met."""

from __future__ import annotations

from enum import Enum

from ptav_ros.verifiers.fusion.observation import Observation
from ptav_ros.verifiers.fusion.observe import SAME_PLACE
from ptav_ros.verifiers.fusion.phases import FOLLOW, HOLD
from ptav_ros.verifiers.fusion.score import Score, odds

CHANGED_LOOKS = 0.3  # the drop in likeness from which the mask may be of someone else
OFF_COURSE = 0.8  # the surprise from which the track has not gone on as it went before they met
MIXED = 0.25  # the overlap with a neighbour from which a mask may hold some of both
MERGED = 0.35  # the growth from which it may do so with someone who has no track
WHOLE = 0.3  # the waning under which a mask shows all of someone
BETTER = 3.0  # the ratio of the odds from which one of the two has the better claim
CREDIBLE = 0.5  # the score under which the other party never takes the target's place


class Outcome(Enum):
    KEPT = "The one that was followed is the target"
    SWAPPED = "The other one is"
    UNDECIDED = "Both have a claim"


def is_suspect(seen: Observation, already: bool) -> bool:
    """`already` says that the last check was suspect too."""
    merged = seen.growth > MERGED or (already and seen.swelling > MERGED)
    return merged or may_have_swapped(seen) or seen.on_neighbour > MIXED


def may_have_swapped(seen: Observation) -> bool:
    """Whether the other party is worth looking for. While the two still overlap, there is nothing to compare."""
    return seen.likeness_drop > CHANGED_LOOKS or seen.surprise > OFF_COURSE or seen.agreement < SAME_PLACE


def _claim(seen: Observation, score: Score) -> float:
    """By looks, and by the course from before the crossing. Both tracks are in doubt, so neither counts."""
    return score.chance(
        seen._replace(
            continues=False,
            agreement=0.5,
            on_neighbour=0.0,
            track_seconds=0.0,
            track_likeness=seen.likeness,
            track_presence=seen.presence,
        )
    )


def is_unconvincing(seen: Observation, score: Score) -> bool:
    """A part of the target may look like anything, but a whole figure that does not look like it is someone else."""
    return seen.waning < WHOLE and _claim(seen, score) < HOLD


def decide(followed: Observation, other: Observation, score: Score) -> Outcome:
    ours, theirs = _claim(followed, score), _claim(other, score)
    if theirs < FOLLOW or odds(ours) > odds(theirs):
        return Outcome.KEPT
    if theirs > CREDIBLE and odds(theirs) > BETTER * odds(ours):
        return Outcome.SWAPPED
    return Outcome.UNDECIDED
