"""The parameters of the MAVLink node."""

from __future__ import annotations

from dataclasses import dataclass

from ptav_ros.config.fields import setting, topic

#: The slashes after the scheme are optional, so that both pymavlink's and MAVSDK's spellings work.
URL = (
    r"(?P<scheme>udpin|udpout|tcp|tcpout):(//)?(?P<host>[\w.-]+):(?P<port>[1-9]\d{0,4})"
    r"|serial:(//)?(?P<device>/.+):(?P<baud>[1-9]\d{3,6})"
)
URL_FORM = "udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or serial:/dev/NAME:BAUD"


@dataclass(frozen=True)
class MavConfig:
    system: int = setting(1, "The autopilot's system ID, which the camera shares.", between=(1, 255))
    component: int = setting(100, "The camera's component ID. Take another if a camera has 100.", between=(100, 105))
    velocity: bool = setting(False, "Send the follower's commands to the autopilot, as velocity setpoints.")
    velocity_topic: str = topic("", "Where those commands come from. Empty means `follower.topic`.")
    gimbal: bool = setting(False, "Send the gimbal's rates to the autopilot, and take its angles from there.")
    station_delay: float = setting(
        0.0,
        "Seconds by which the ground station's video is behind the tracker's. A pick is made that far back.",
        between=(0.0, 3.0),
    )
