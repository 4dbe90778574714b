"""The follower's commands, as velocity setpoints in the vehicle's frame."""

from __future__ import annotations

import math
from typing import Any

from pymavlink.dialects.v20 import common as mav

from ptav_ros.following.messages import Command
from ptav_ros.mavlink.link import Link
from ptav_ros.mavlink.preflight import Preflight
from ptav_ros.mavlink.relay import Relay
from ptav_ros.mavlink.vehicle import AUTOPILOT, Vehicle

#: A set bit means "ignore", so this leaves the velocity and the yaw rate.
VELOCITY_AND_YAW_RATE = (
    mav.POSITION_TARGET_TYPEMASK_X_IGNORE
    | mav.POSITION_TARGET_TYPEMASK_Y_IGNORE
    | mav.POSITION_TARGET_TYPEMASK_Z_IGNORE
    | mav.POSITION_TARGET_TYPEMASK_AX_IGNORE
    | mav.POSITION_TARGET_TYPEMASK_AY_IGNORE
    | mav.POSITION_TARGET_TYPEMASK_AZ_IGNORE
    | mav.POSITION_TARGET_TYPEMASK_YAW_IGNORE
)
TELL_PERIOD = 10.0  # seconds between warnings to the pilot


class Setpoints:
    """Give it every message and each command, and call `step` often."""

    def __init__(self, link: Link, vehicle: Vehicle, now: float) -> None:
        self._link = link
        self._vehicle = vehicle
        self._began = now
        self._relay = Relay()
        self._preflight = Preflight(link, vehicle)
        self._told = -math.inf

    def problem(self, now: float) -> str:
        return self._vehicle.problem(now) or self._preflight.refusal

    def put(self, made: float, command: Command) -> None:
        self._relay.put(made, command)

    def handle(self, message: Any) -> None:
        self._preflight.handle(message)

    def step(self, now: float) -> None:
        self._preflight.step(now)
        values = self._relay.take(now)
        if values is None:
            return
        problem = self.problem(now)
        self._send(now, Command() if problem else Command(*values))
        if problem and now - self._told >= TELL_PERIOD:
            self._told = now
            self._link.tell(problem)

    def stop(self, now: float) -> None:
        """For when `step` will not be called again."""
        if self._relay.is_active(now):
            self._send(now, Command())

    def _send(self, now: float, command: Command) -> None:
        """MAVLink's axes are forward, right and down."""
        us = self._link.mav
        unused = (0.0, 0.0, 0.0)
        us.set_position_target_local_ned_send(
            int((now - self._began) * 1000) % 2**32,
            us.srcSystem,
            AUTOPILOT,
            mav.MAV_FRAME_BODY_NED,
            VELOCITY_AND_YAW_RATE,
            *unused,
            *(command.forward, -command.left, -command.climb),
            *unused,
            yaw=0.0,
            yaw_rate=-command.yaw,
        )
