"""The one typed configuration behind the ROS parameters, launch arguments, command-line options and reference."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ptav_ros.errors import InputError

TRACKERS = ("agile", "staple", "kcf", "dsst", "fdsst", "struck", "ct", "nano")
VERIFIERS = ("fusion", "siamese", "sam2", "none")
ROS_NAME = r"/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*"
ROS_NAME_FORM = "a ROS name: words of letters, digits and _ between slashes, none starting with a digit"
_FEATURE = "(hog|intensity|lab|binary)"


def topic(default: str, description: str) -> Any:
    return setting(default, description, pattern=ROS_NAME if default else f"({ROS_NAME})?", form=ROS_NAME_FORM)


def setting(default: Any, description: str, *, between: tuple[float, float] | None = None, **rules: Any) -> Any:
    """A field whose type is its default's. `rules` may give `choices`, or a `pattern` and the `form` that it means."""
    return field(default=default, metadata={"description": description, "between": between, **rules})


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
        0.97, "The confidence that a verified box needs to be TRACKING. Lower gives more ghosts.", between=(0.5, 0.999)
    )
    lost_after: float = setting(
        1.5, "Seconds without a likely sighting before the target is LOST.", between=(0.0, 60.0)
    )
    verifier_timeout: float = setting(1.0, "Seconds to wait for a reply before asking again.", between=(0.05, 60.0))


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


@dataclass(frozen=True)
class LocalizerConfig:
    range: str = setting("none", "Where the range comes from.", choices=("none", "depth", "height", "ground"))
    camera_info_topic: str = topic("", "The calibration. Empty means `camera_info` beside `image_topic`.")
    rectified: str = setting(
        "auto",
        "Whether the images are rectified. `auto` looks for `rect` in their topic.",
        choices=("auto", "true", "false"),
    )
    depth_topic: str = topic("depth", "Depth registered to the image, for `depth`.")
    target_height: float = setting(1.75, "The target's height in metres, for `height`.", between=(0.001, 1000.0))
    fixed_frame: str = setting("", "A TF frame to give the velocity in. `ground` needs one whose z = 0 is the ground.")
    target_frame: str = setting("target", "The target's TF frame, under the namespace. Empty publishes none.")

    def check(self) -> None:
        if self.range == "ground" and not self.fixed_frame:
            raise InputError("localizer.range is ground, which needs localizer.fixed_frame, such as odom")


@dataclass(frozen=True)
class FollowerConfig:
    profile: str = setting(
        "ground", "`ground` commands forward speed and yaw; `drone` also height.", choices=("ground", "drone")
    )
    distance: float = setting(
        3.0, "Metres to hold. With no range, about how far the target is at first.", between=(0.3, 100.0)
    )
    max_speed: float = setting(1.5, "Forward, in m/s.", between=(0.0, 20.0))
    max_reverse: float = setting(0.3, "Backward, where the camera does not look, in m/s.", between=(0.0, 5.0))
    max_climb: float = setting(0.5, "Up or down, in m/s.", between=(0.0, 5.0))
    max_yaw_rate: float = setting(1.0, "In rad/s.", between=(0.0, 6.0))
    max_acceleration: float = setting(1.5, "In m/s². A safety stop is not limited.", between=(0.05, 20.0))
    max_yaw_acceleration: float = setting(3.0, "In rad/s².", between=(0.05, 30.0))
    timeout: float = setting(0.35, "The age in seconds at which an image is too old to move on.", between=(0.05, 0.45))
    topic: str = topic("cmd_vel", "Where the commands go.")
    stamped: bool = setting(True, "Send `TwistStamped`, not `Twist`.")
    frame: str = setting("base_link", "The frame of stamped commands.")


@dataclass(frozen=True)
class Config:
    image_topic: str = topic("image_raw", "The camera's `Image` or `CompressedImage` topic.")
    source: str = setting("", "Play this video, image folder, bag or camera (`0`, `/dev/video0`) on `image_topic`.")
    fps: float = setting(
        0.0, "The rate of `source`. 0 takes the video's own, or 30 for a folder.", between=(0.0, 1000.0)
    )
    box: str = setting("", "The target on the first frame, as `x,y,w,h` in pixels.")
    tracker: str = setting("agile", "The fast tracker.", choices=TRACKERS)
    verifier: str = setting("fusion", "The deep verifier.", choices=VERIFIERS)
    pacing: str = setting("none", "Update pacing, in its own node.", choices=("none", "mts", "mtm"))
    follow: bool = setting(False, "Also start the localizer and the follower, which starts disabled.")
    bridge: bool = setting(False, "Also start the `vision_msgs` bridge.")
    device: str = setting(
        "auto", "Where the verifier runs.", pattern=r"auto|cpu|cuda(:\d+)?", form="auto, cpu, cuda or cuda:N"
    )
    nano_weights: str = setting("", "The folder with NanoTrack's two ONNX files, for `tracker:=nano`.")
    verifier_threads: int = setting(0, "CPU threads for the verifier. 0 leaves the tracker a core.", between=(0, 256))
    side: str = setting(
        "both",
        "Which nodes run here: all, the `robot`'s, or the `station`'s verifier.",
        choices=("both", "robot", "station"),
    )
    compress: bool = setting(False, "Send the verifier JPEG, not raw pixels. Always on with `side:=robot`.")
    use_sim_time: bool = setting(False, "Take the time from `/clock`.")
    camera_timeout: float = setting(1.0, "Seconds without an image before the target is LOST.", between=(0.05, 60.0))
    loop: LoopConfig = field(default_factory=LoopConfig)
    siamese: SiameseConfig = field(default_factory=SiameseConfig)
    selector: SelectorConfig = field(default_factory=SelectorConfig)
    localizer: LocalizerConfig = field(default_factory=LocalizerConfig)
    follower: FollowerConfig = field(default_factory=FollowerConfig)
