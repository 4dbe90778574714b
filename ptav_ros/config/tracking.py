"""The parameters of the loop, the verifiers and update pacing."""

from __future__ import annotations

from dataclasses import dataclass

from ptav_ros.config.fields import setting

_FEATURE = "(hog|intensity|lab|binary)"


@dataclass(frozen=True)
class LoopConfig:
    history: int = setting(
        150, "Frames kept for trace-back and for `set_target` with a stamp. At most 512 MiB is kept.", between=(2, 3000)
    )
    replay_frames: int = setting(
        0,
        "Most frames replayed at a time; more catches up sooner, and delays a box. 0 suits it to the tracker.",
        between=(0, 3000),
    )
    sure: float = setting(
        0.9,
        "The confidence that a verified box needs to be TRACKING. Lower lets more wrong boxes through.",
        between=(0.5, 0.999),
        live=True,
    )
    verified_for: float = setting(
        1.0,
        "Seconds from a frame that the verifier passed for which boxes may be TRACKING. Raise it only for a verifier "
        "whose round trip is over half of this: a wrong box can then last as long.",
        between=(0.1, 10.0),
        live=True,
    )
    longest_gap: float = setting(
        0.5,
        "Seconds between two images past which the track is broken, and the target must be recognised again.",
        between=(0.05, 10.0),
        live=True,
    )
    lost_after: float = setting(
        1.5, "Seconds without a likely sighting before the target is LOST.", between=(0.0, 60.0), live=True
    )
    verifier_timeout: float = setting(
        1.0, "Seconds to wait for a reply before asking again.", between=(0.05, 60.0), live=True
    )


@dataclass(frozen=True)
class FusionConfig:
    weights: str = setting("", "A file from `ptav calibrate`, for `fusion` and `sam2`. Empty takes the shipped one.")
    rests: bool = setting(
        True, "On a CPU, check rarely while the track is plain. False takes a whole core, as a GPU's verifier does."
    )


@dataclass(frozen=True)
class SiameseConfig:
    backbone: str = setting("dinov2", "The Siamese verifier's network.", choices=("dinov2", "vgg16", "alexnet"))
    weights: str = setting("", "A file from `ptav train`, or AlexNet's weights in torchvision's layout.")
    interval: int = setting(10, "N_int: frames between checks while they pass.", between=(1, 1000))
    cluster_size: int = setting(5, "L: templates to a cluster of the pool.", between=(1, 100))
    max_clusters: int = setting(10, "N_Cmax: clusters in the pool. 0 keeps the first template alone.", between=(0, 100))
    gamma: float = setting(1.5, "γ: the first search region's side, in box diagonals.", between=(1.0, 10.0))


@dataclass(frozen=True)
class SelectorConfig:
    trackers: int = setting(0, "n: trajectories in a window. 0 takes the paper's for the tracker.", between=(0, 20))
    interval: int = setting(0, "τ: frames between snapshots. 0 takes the paper's.", between=(0, 50))
    features: str = setting(
        "hog,hog+intensity,hog+lab,hog+binary",
        "MTM's trackers, by the features of each.",
        pattern=f"{_FEATURE}([,+]{_FEATURE}){{0,11}}",
        form="hog, intensity, lab and binary, joined by + within a tracker and by commas between trackers",
    )
