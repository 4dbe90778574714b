"""How long the verifier may rest after a check. It checks rarely while the track is plain, which is PTAV's own idea."""

from __future__ import annotations

from ptav_ros.loop.messages import Request
from ptav_ros.verifiers.fusion.phases import Phase

LONG, SHORT, BRIEF = 0.45, 0.2, 0.1  # seconds
CLOSE, FAIR = 0.76, 0.6  # the agreements from which the tracker is left alone for the first two
EAGER_SECONDS = 1.5  # after a loss, in which the search hardly rests
PROMISING = 0.1  # the score from which a candidate is watched as closely as a target
TOUCHING = 0.1  # the overlap with a neighbour from which the two may cross at any moment


def is_patient(phase: Phase, chance: float, request: Request) -> bool:
    """Whether the target has been gone for a while, with no sign of it."""
    return not phase.is_held and request.unverified_for > EAGER_SECONDS and chance < PROMISING


def rest(phase: Phase, chance: float, agreement: float, request: Request) -> float:
    """`agreement` is the overlap of a trusted mask with the tracker's box, and 0 for any other mask."""
    if is_patient(phase, chance, request):
        return LONG
    if not phase.is_held:
        return SHORT if request.unverified_for > EAGER_SECONDS else BRIEF
    if phase != Phase.HOLDING:
        return SHORT
    if agreement < FAIR:
        return BRIEF
    touching = any(neighbour.box.iou(request.box) > TOUCHING for neighbour in request.neighbours)
    return LONG if agreement > CLOSE and not touching else SHORT
