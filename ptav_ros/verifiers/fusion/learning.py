"""How much a held mask deserves to be learned from. A wrong one that is learned goes on to confirm itself."""

from __future__ import annotations

from typing import NamedTuple

from ptav_ros.verifiers.fusion import phases
from ptav_ros.verifiers.fusion.observation import Observation, is_swollen

CLEAR_QUALITY = 0.5  # under which SAM itself doubts its mask too much for it to be remembered
STEADY = 0.35  # the largest change of size that is learned from without the usual likeness
WANED, DEFORMED = 0.35, 0.2  # A mask that is both may show only a part of the target.
HIDDEN_PART, OTHER_LOOKS = 0.25, 0.2  # a sudden shrinking, and a drop in likeness


class Merit(NamedTuple):
    memorable: bool  # SAM may keep the mask among its recent memories
    trusted: bool  # it is surely the target, so the verifier may rest, and whoever is beside it is someone else
    whole: bool  # it also shows all of the target, so its looks and size are learned


def is_partly_hidden(seen: Observation) -> bool:
    """A tracker that learned such a view would go with whatever is in front."""
    return seen.continues and seen.shrinking > HIDDEN_PART and seen.likeness_drop > OTHER_LOOKS


def merit(seen: Observation, chance: float) -> Merit:
    clear = seen.quality > CLEAR_QUALITY and not is_swollen(seen)
    steady = max(seen.shrinking, seen.growth) < STEADY or seen.likeness_drop < 0.1
    trusted = clear and steady and chance >= phases.TRUST
    return Merit(
        memorable=clear and chance >= phases.RESUME,
        trusted=trusted,
        whole=trusted and (seen.waning < WANED or seen.deformation < DEFORMED),
    )
