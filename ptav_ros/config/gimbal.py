"""The parameters of the gimbal."""

from __future__ import annotations

from dataclasses import dataclass

from ptav_ros.config.fields import setting, topic
from ptav_ros.errors import InputError


@dataclass(frozen=True)
class PanTiltConfig:
    angles: str = setting(
        "joints",
        "Where the gimbal's angles come from: a `JointState`, or TF from `follower.frame` to the image's frame.",
        choices=("joints", "tf"),
    )
    joints_topic: str = topic("joint_states", "The `JointState` topic.")
    pan_joint: str = setting("gimbal_pan", "The joint that is 0 straight ahead, and positive to the left.")
    tilt_joint: str = setting("gimbal_tilt", "The joint that is 0 when level, and positive downwards.")
    stabilized: bool = setting(
        False, "The joints' tilt is from the horizon, however the vehicle leans. `mav.gimbal` implies it."
    )
    topic: str = topic("gimbal/cmd_vel", "Where the rates go, as a `TwistStamped`.")
    max_rate: float = setting(1.5, "Of pan and of tilt, in rad/s.", between=(0.0, 10.0), live=True)
    coast: float = setting(
        5.0, "Seconds for which it points where a hidden target should be.", between=(0.0, 30.0), live=True
    )

    def check(self) -> None:
        if self.pan_joint == self.tilt_joint:
            raise InputError(f"pan_tilt.pan_joint and pan_tilt.tilt_joint are both {self.pan_joint!r}")
        if self.stabilized and self.angles == "tf":
            raise InputError("pan_tilt.stabilized is for joints: TF already says how the camera lies in the vehicle")
