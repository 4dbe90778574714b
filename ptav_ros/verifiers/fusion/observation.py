"""What is measured of one candidate: the record that the score turns into a probability."""

from __future__ import annotations

from typing import NamedTuple


class Observation(NamedTuple):
    continues: bool  # it is where the tracker has followed a held target to, not one found after a loss

    # The mask
    presence: float = 0.0  # SAM's logit for the remembered object being there
    quality: float = 0.0  # SAM's estimate of the mask's overlap with it
    at_edge: float = 0.0  # 1 if the image's edge cuts it, and it is smaller than expected

    # Its size, each as a log ratio of areas that is 0 or more
    shrinking: float = 0.0  # against the expected size
    growth: float = 0.0
    swelling: float = 0.0  # growth over the last seconds that the fast tracker did not measure
    waning: float = 0.0  # the same for shrinking, which is how a slow occlusion shows
    deformation: float = 0.0  # the change of its shape over the last seconds

    # Its looks: see `memory.Resemblance`
    likeness: float = 0.0
    deep_closeness: float = 0.0
    colour_closeness: float = 0.0
    deep_margin: float = 0.0
    colour_margin: float = 0.0
    other_colours: float = 0.0
    lesser_margin: float = 0.0
    alone: float = 0.0  # 1 with no distractor known, and less the more there are
    likeness_drop: float = 0.0  # below the target's usual likeness

    # Its track, which is the target's or the candidate's own
    agreement: float = 0.0  # the overlap of its box with the tracker's
    weakest_match: float = 0.0  # the fast tracker's lowest confidence since the last check
    unverified: float = 0.0  # the log of one plus the seconds since the target was last held
    track_seconds: float = 0.0  # for which it has been followed
    track_likeness: float = 0.0  # the mean along it
    track_presence: float = 0.0  # the same, but no more than the presence now

    # Its place: see `motion.Reach`. After a loss these are of the place where the candidate was first seen.
    surprise: float = 0.0
    spread: float = 0.0
    on_neighbour: float = 0.0  # its largest overlap with the track of someone who was seen beside the target


def is_swollen(seen: Observation) -> bool:
    """Whether its mask has spread onto the background: by a lot, or by a little that has cost it its likeness."""
    return seen.swelling > 0.6 or (seen.swelling > 0.2 and seen.likeness_drop > 0.25)
