"""The parameters of the localizer and the follower."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ptav_ros.config.fields import setting, topic


def _live(default: float, description: str, low: float, high: float) -> Any:
    return setting(default, description, between=(low, high), live=True)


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
    target_height: float = setting(
        1.75,
        "The target's height in metres: the source for `height`, and a check on the others.",
        between=(0.001, 1000.0),
    )
    camera_height: float = setting(
        0.0,
        "Metres above the floor, with which `height` notices a shorter target. 0 asks TF for `base_footprint`.",
        between=(0.0, 100.0),
    )
    fixed_frame: str = setting("", "A TF frame to give the velocity in. For `ground`, its z = 0 must be the ground.")
    target_frame: str = setting("target", "The target's TF frame, under the namespace. Empty publishes none.")


@dataclass(frozen=True)
class FollowerConfig:
    profile: str = setting(
        "ground", "`ground` commands forward speed and yaw; `drone` also height.", choices=("ground", "drone")
    )
    distance: float = _live(3.0, "Metres to hold. With no range, about how far the target is at first.", 0.3, 100.0)
    radius: float = _live(0.35, "Metres from `follower.frame` to the robot's furthest corner.", 0.05, 10.0)
    height: float = setting(1.2, "The robot's, in metres. It passes under what is higher.", between=(0.05, 10.0))
    max_speed: float = _live(1.5, "Forward, in m/s.", 0.0, 20.0)
    max_reverse: float = _live(0.3, "Backward, where the camera does not look, in m/s.", 0.0, 5.0)
    max_climb: float = _live(0.5, "Up or down, in m/s.", 0.0, 5.0)
    max_descent: float = _live(0.0, "Metres that a drone may sink below where it was enabled.", 0.0, 1000.0)
    max_yaw_rate: float = _live(1.0, "In rad/s.", 0.0, 6.0)
    max_acceleration: float = _live(
        1.5, "In m/s². The base must be able to brake this hard. A safety stop is not limited.", 0.05, 20.0
    )
    max_yaw_acceleration: float = _live(3.0, "In rad/s².", 0.05, 30.0)
    timeout: float = _live(0.35, "The age in seconds at which an image is too old to move on.", 0.05, 0.45)
    resume_within: float = _live(
        8.0,
        "Seconds without the target until it gives up, and must be enabled again. More risks a stranger.",
        0.0,
        3600.0,
    )
    odometry_topic: str = topic("odom", "The robot's `Odometry`. Failing that, TF gives it in `localizer.fixed_frame`.")
    scan_topic: str = topic("scan", "A `LaserScan` of obstacles, used once it has been heard.")
    topic: str = topic("cmd_vel", "Where the commands go.")
    stamped: bool = setting(True, "Send `TwistStamped`, not `Twist`.")
    frame: str = setting("base_link", "The robot's own frame, about which it turns.")
