"""The one function that decides the state. Less evidence never gives a better one."""

from __future__ import annotations

from typing import NamedTuple

from ptav_ros.config.tracking import LoopConfig
from ptav_ros.loop.messages import LIKELY, State

DOUBT = 0.49  # the most confidence that a box has while nobody vouches for its track
STALE = 0.75  # the most while the last word is too old


class Evidence(NamedTuple):
    """All that is known of one frame's box."""

    match: float  # the fast tracker's confidence on this frame
    word: float  # the confidence of the last word on the track, which is the verifier's or the operator's
    vouched: bool  # that word was "this is the target", and the track has been unbroken since
    word_age: float  # seconds from the frame that the word was about to this one
    unseen_for: float  # seconds since the box was last likely to be on the target
    recognised: bool = True  # with no verifier, the box also matches how the target looked some seconds ago


class Judgement(NamedTuple):
    state: State
    confidence: float


def judge(evidence: Evidence, config: LoopConfig, chance_match: float, unverified: bool) -> Judgement:
    """`chance_match` is the match that the background can give. `unverified` says that no verifier is configured."""
    if unverified:
        confidence = evidence.match
        sure = confidence >= LIKELY
    else:
        # A good match adds nothing to the verifier's word, since the tracker matches a stranger just as well.
        # But the word cannot vouch for a match that the background could give.
        confidence = evidence.word * min(evidence.match / chance_match, 1.0)
        sure = confidence >= config.sure
        if evidence.word_age > config.verified_for:
            confidence = min(confidence, evidence.match, STALE)
            sure = False
    if not (evidence.vouched and evidence.recognised):
        confidence = min(confidence, DOUBT)
        sure = False
    if sure:
        return Judgement(State.TRACKING, confidence)
    if confidence >= LIKELY or evidence.unseen_for <= config.lost_after:
        return Judgement(State.UNCERTAIN, confidence)
    return Judgement(State.LOST, 0.0)
