"""The one function that decides the state. Less evidence never gives a better one."""

from __future__ import annotations

import math
from typing import NamedTuple

from ptav_ros.config.tracking import LoopConfig
from ptav_ros.loop.messages import LIKELY, State

DOUBT = 0.49  # the most confidence that a box has while nobody vouches for its track
UNSUPPORTED = 0.9  # the most that an earlier word is worth for a box that it may not describe any more
MATCH_WEIGHT = 0.35  # of the fast tracker's log odds, beside the verifier's


class Evidence(NamedTuple):
    """All that is known of one frame's box."""

    match: float  # the fast tracker's confidence on this frame
    word: float  # the confidence of the last word on the track, which is the verifier's or the operator's
    vouched: bool  # that word was "this is the target", and the track has been unbroken since
    word_age: float  # seconds from the frame that the word was about to this one
    unseen_for: float  # seconds since the box was last likely to be on the target


class Judgement(NamedTuple):
    state: State
    confidence: float


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(chance / (1 - chance))


def _joint_confidence(word: float, match: float, chance_match: float) -> float:
    # However sure the verifier was a moment ago, it cannot vouch for a match that the background could give.
    if match < chance_match:
        word = min(word, UNSUPPORTED)
    return 1 / (1 + math.exp(-_log_odds(word) - MATCH_WEIGHT * _log_odds(match)))


def judge(evidence: Evidence, config: LoopConfig, chance_match: float, unverified: bool) -> Judgement:
    """`chance_match` is the match that the background can give. `unverified` says that no verifier is configured."""
    if unverified:
        confidence = evidence.match
        sure = confidence >= LIKELY
    else:
        confidence = _joint_confidence(evidence.word, evidence.match, chance_match)
        sure = confidence >= config.sure
        if evidence.word_age > config.verified_for:
            confidence = min(confidence, evidence.match, UNSUPPORTED)
            sure = False
    if not evidence.vouched:
        confidence = min(confidence, DOUBT)
        sure = False
    if sure:
        return Judgement(State.TRACKING, confidence)
    if confidence >= LIKELY or evidence.unseen_for <= config.lost_after:
        return Judgement(State.UNCERTAIN, confidence)
    return Judgement(State.LOST, 0.0)
