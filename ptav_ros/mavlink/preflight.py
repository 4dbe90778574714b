"""Whether it is safe to give this autopilot velocities. It is only asked, and nothing in it is changed."""

from __future__ import annotations

import math
from typing import Any

from pymavlink.dialects.v20 import common as mav

from ptav_ros.mavlink.link import Link
from ptav_ros.mavlink.vehicle import ASK_PERIOD, AUTOPILOT, Vehicle

#: The parameter that says for how long each firmware flies on its last setpoint. If our process or its link dies,
#: nothing else stops the vehicle.
TIMEOUTS: dict[int | None, str] = {
    mav.MAV_AUTOPILOT_ARDUPILOTMEGA: "GUID_TIMEOUT",
    mav.MAV_AUTOPILOT_PX4: "COM_OF_LOSS_T",
}
LONGEST_TIMEOUT = 0.5  # seconds
OLDEST_PX4 = (1, 14)

OTHER_FIRMWARE = "not following: only ArduCopter and PX4 can be asked how long they obey an old setpoint"
UNANSWERED = "not following: the autopilot has not reported its {}"
LONG_TIMEOUT = f"not following: set {{}} to {LONGEST_TIMEOUT} or less, or a dead link flies on for {{:g}} s"
OLD_PX4 = "not following: update PX4 to {}.{}, since an older one may dive as it leans forward".format(*OLDEST_PX4)


class Preflight:
    """Give it every message, and call `step` often. It keeps asking, so it notices a change."""

    def __init__(self, link: Link, vehicle: Vehicle) -> None:
        self._link = link
        self._vehicle = vehicle
        self._timeout: float | None = None
        self._version: tuple[int, int] | None = None
        self._asked = -math.inf

    @property
    def refusal(self) -> str:
        """Why the vehicle must not be moved, if it must not."""
        firmware = self._vehicle.firmware
        if firmware not in TIMEOUTS:
            return OTHER_FIRMWARE
        if firmware == mav.MAV_AUTOPILOT_PX4:
            if self._version is None:
                return UNANSWERED.format("version")
            if self._version < OLDEST_PX4:
                return OLD_PX4
        if self._timeout is None:
            return UNANSWERED.format(TIMEOUTS[firmware])
        return "" if self._timeout <= LONGEST_TIMEOUT else LONG_TIMEOUT.format(TIMEOUTS[firmware], self._timeout)

    def handle(self, message: Any) -> None:
        if not self._link.is_from(message, AUTOPILOT):
            return
        if message.get_type() == "PARAM_VALUE" and message.param_id == TIMEOUTS.get(self._vehicle.firmware):
            self._timeout = message.param_value
        elif message.get_type() == "AUTOPILOT_VERSION":
            major, minor, *_ = message.flight_sw_version.to_bytes(4, "big")
            self._version = major, minor

    def step(self, now: float) -> None:
        name = TIMEOUTS.get(self._vehicle.firmware)
        if not (name and self._vehicle.is_present(now) and now - self._asked >= ASK_PERIOD):
            return
        self._asked = now
        by_name = -1
        self._link.mav.param_request_read_send(self._link.mav.srcSystem, AUTOPILOT, name.encode(), by_name)
        if self._version is None:
            self._link.command(AUTOPILOT, mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
