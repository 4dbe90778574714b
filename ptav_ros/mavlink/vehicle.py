"""What the autopilot reports: whether it is there, and where the vehicle is."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from pymavlink.dialects.v20 import common as mav
from scipy.spatial.transform import Rotation

from ptav_ros.following.geometry import Pose
from ptav_ros.mavlink.link import Link

AUTOPILOT = mav.MAV_COMP_ID_AUTOPILOT1
# All in seconds.
HEARTBEAT_LASTS = 3.0
ASK_PERIOD = 1.0
STREAM_PERIOD = 0.04
READING_LASTS = 0.25
CLOCK_DRIFT = 1e-3  # seconds a second


class BootClock:
    """From a sender's milliseconds since it booted to our time, so that a message which was held up looks its age.

    The message that came quickest is taken to have come at once.
    """

    def __init__(self) -> None:
        self._offset = math.inf
        self._milliseconds = -1
        self._heard = 0.0

    def time_of(self, milliseconds: int, now: float) -> float:
        offset = now - milliseconds / 1000
        if milliseconds == 0 or milliseconds < self._milliseconds - 1000:  # It keeps no time, or it has rebooted.
            self._offset = offset
        self._offset = min(offset, self._offset + CLOCK_DRIFT * abs(now - self._heard))
        self._milliseconds = milliseconds
        self._heard = now
        return milliseconds / 1000 + self._offset


class Stream:
    """A message that we need often. The autopilot is asked for it again whenever it comes too rarely."""

    def __init__(self, link: Link, message_id: int) -> None:
        self._link = link
        self._message_id = message_id
        self._count = 0
        self._counted = -math.inf

    def heard(self) -> None:
        self._count += 1

    def keep_up(self, now: float) -> None:
        if now - self._counted < ASK_PERIOD:
            return
        if self._count < ASK_PERIOD / STREAM_PERIOD / 2:
            self._link.command(AUTOPILOT, mav.MAV_CMD_SET_MESSAGE_INTERVAL, self._message_id, STREAM_PERIOD * 1e6)
        self._count = 0
        self._counted = now


class Motion(NamedTuple):
    """In ROS's frames: the fixed one is east, north and up, and the body's is forward, left and up."""

    time: float
    pose: Pose
    velocity: np.ndarray  # in the body's frame
    spin: np.ndarray  # rad/s, in the body's frame


class Vehicle:
    """Give it every message, and call `step` often."""

    def __init__(self, link: Link) -> None:
        #: A MAV_AUTOPILOT, once its heartbeat has been heard.
        self.firmware: int | None = None
        self._link = link
        self._clock = BootClock()
        self._attitudes = Stream(link, mav.MAVLINK_MSG_ID_ATTITUDE)
        self._positions = Stream(link, mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED)
        self._heartbeat = -math.inf
        self._attitude: Any = None
        self._attitude_time = -math.inf

    def is_present(self, now: float) -> bool:
        return now - self._heartbeat <= HEARTBEAT_LASTS

    def problem(self, now: float) -> str:
        if self.is_present(now):
            return ""
        return f"no autopilot with the system ID {self._link.mav.srcSystem} is heard: check the link and mav.system"

    def heading(self, time: float) -> float | None:
        """Radians clockwise from north, if that is known for about then."""
        age = time - self._attitude_time
        return self._attitude.yaw + self._attitude.yawspeed * age if abs(age) <= READING_LASTS else None

    def handle(self, now: float, message: Any) -> Motion | None:
        if not self._link.is_from(message, AUTOPILOT):
            return None
        match message.get_type():
            case "HEARTBEAT":
                self._heartbeat = now
                self.firmware = message.autopilot
            case "ATTITUDE":
                self._attitudes.heard()
                self._attitude = message
                self._attitude_time = self._clock.time_of(message.time_boot_ms, now)
            case "LOCAL_POSITION_NED":
                self._positions.heard()
                return self._motion(self._clock.time_of(message.time_boot_ms, now), message)
        return None

    def step(self, now: float) -> None:
        if self.is_present(now):
            self._attitudes.keep_up(now)
            self._positions.keep_up(now)

    def _motion(self, time: float, place: Any) -> Motion | None:
        heading = self.heading(time)
        if heading is None:
            return None
        attitude = self._attitude
        turn = np.array([math.pi / 2 - heading, -attitude.pitch, attitude.roll])
        position = np.array([place.y, place.x, -place.z])
        velocity = np.array([place.vy, place.vx, -place.vz])
        if not np.isfinite([turn, position, velocity]).all():
            return None
        rotation = Rotation.from_euler("ZYX", turn).as_matrix()
        spin = np.array([attitude.rollspeed, -attitude.pitchspeed, -attitude.yawspeed])
        return Motion(time, Pose(rotation, position), rotation.T @ velocity, spin)
