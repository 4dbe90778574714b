"""A gimbal behind the autopilot's gimbal manager: rates go to it, and angles come back."""

from __future__ import annotations

import math
from typing import Any

from pymavlink.dialects.v20 import common as mav
from scipy.spatial.transform import Rotation

from ptav_ros.following.geometry import wrapped
from ptav_ros.following.gimbal_angles import Angles
from ptav_ros.mavlink.link import Link
from ptav_ros.mavlink.relay import Relay
from ptav_ros.mavlink.vehicle import ASK_PERIOD, AUTOPILOT, BootClock, Stream, Vehicle

#: Roll and pitch are from the horizon. Yaw is not locked, so it is from the vehicle's nose.
LEVEL = mav.GIMBAL_MANAGER_FLAGS_ROLL_LOCK | mav.GIMBAL_MANAGER_FLAGS_PITCH_LOCK
# In place of a system or component ID, in MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE.
UNCHANGED = -1
RELEASE = -3
SOURCE_LASTS = 1.0  # seconds


def _is_from_north(flags: int) -> bool:
    if flags & mav.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME:
        return False
    return bool(flags & (mav.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME | mav.GIMBAL_DEVICE_FLAGS_YAW_LOCK))


class ManagedGimbal:
    """Give it every message and each pair of rates, and call `step` often.

    It takes control of the gimbal when rates begin, and gives it back when they end. It does not take it back from
    someone who takes it in between.
    """

    def __init__(self, link: Link, vehicle: Vehicle) -> None:
        self._link = link
        self._vehicle = vehicle
        self._relay = Relay()
        self._attitudes = Stream(link, mav.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS)
        self._clock = BootClock()
        self._source = (0, 0)  # the component and device whose angles are used
        self._heard = -math.inf
        self._claimed: float | None = None  # when control was last asked for
        self._granted = False

    def problem(self, now: float) -> str:
        if now - self._heard > SOURCE_LASTS:
            return "no gimbal sends GIMBAL_DEVICE_ATTITUDE_STATUS: set one up in the autopilot"
        return "the autopilot has not given us the gimbal" if self._claimed is not None and not self._granted else ""

    def put(self, made: float, rates: Angles) -> None:
        self._relay.put(made, rates)

    def handle(self, now: float, message: Any) -> tuple[float, Angles] | None:
        """The gimbal's angles and their time, if the message gives them."""
        kind = message.get_type()
        if kind == "COMMAND_ACK" and self._link.is_from(message, AUTOPILOT):
            self._on_acknowledgement(message)
        if kind != "GIMBAL_DEVICE_ATTITUDE_STATUS" or message.get_srcSystem() != self._link.mav.srcSystem:
            return None
        # The gimbal and the autopilot may both report, each by its own clock, and there may be two gimbals.
        source = message.get_srcComponent(), message.gimbal_device_id
        if now - self._heard > SOURCE_LASTS and source != self._source:
            self._source = source
            self._clock = BootClock()
        if source != self._source:
            return None
        self._heard = now
        self._attitudes.heard()
        time = self._clock.time_of(message.time_boot_ms, now)
        angles = self._angles(time, message)
        return (time, angles) if angles else None

    def step(self, now: float) -> None:
        if self._vehicle.is_present(now):
            self._attitudes.keep_up(now)
        if not self._relay.is_active(now):
            return self._release()
        if self._claimed is None or (not self._granted and now - self._claimed >= ASK_PERIOD):
            self._claimed = now
            self._configure(self._link.mav.srcSystem, self._link.mav.srcComponent)
        if values := self._relay.take(now):
            self._send(Angles(*values))

    def stop(self, now: float) -> None:
        """For when `step` will not be called again."""
        if self._relay.is_active(now):
            self._send(Angles())
        self._release()

    def _on_acknowledgement(self, message: Any) -> None:
        ours = message.target_component in (0, self._link.mav.srcComponent)
        if ours and self._claimed is not None and message.command == mav.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE:
            self._granted = message.result == mav.MAV_RESULT_ACCEPTED

    def _angles(self, time: float, message: Any) -> Angles | None:
        w, x, y, z = message.q
        if not math.isclose(math.hypot(w, x, y, z), 1.0, abs_tol=0.1):
            return None
        heading = self._vehicle.heading(time) if _is_from_north(message.flags) else 0.0
        if heading is None:
            return None
        forward, right, down = Rotation.from_quat([x, y, z, w]).as_matrix().T
        # By the camera's right-hand side, which stays level where its axis points straight down.
        yaw = math.atan2(-right[0], right[1])
        tilt = math.atan2(forward[2], down[2])
        return Angles(wrapped(heading - yaw), tilt)

    def _release(self) -> None:
        if self._claimed is not None:
            self._configure(RELEASE, RELEASE)
        self._claimed = None
        self._granted = False

    def _configure(self, system: int, component: int) -> None:
        command = mav.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE
        self._link.command(AUTOPILOT, command, system, component, UNCHANGED, UNCHANGED)

    def _send(self, rates: Angles) -> None:
        """MAVLink's pitch is positive upwards, and its yaw to the right."""
        us = self._link.mav
        any_device = 0
        no_attitude = [math.nan] * 4
        us.gimbal_manager_set_attitude_send(
            us.srcSystem, AUTOPILOT, LEVEL, any_device, no_attitude, 0.0, -rates.tilt, -rates.pan
        )
