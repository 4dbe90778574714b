"""MAVLink 2 messages over a port that may come and go."""

from __future__ import annotations

import math
from typing import Any

from pymavlink.dialects.v20 import common as mav

from ptav_ros.config.mavlink import MavConfig
from ptav_ros.mavlink.ports import Port, open_port

REOPEN_AFTER = 1.0  # seconds
MOST_READS = 100  # in one call, so that a busy link cannot delay a stop
TEXT_CHUNK = 50  # bytes in one STATUSTEXT


class Link:
    """`mav` sends messages, as our component. Call `receive` often: it also opens the port, and reopens it."""

    def __init__(self, url: str, config: MavConfig) -> None:
        self.mav = mav.MAVLink(self, config.system, config.component)
        self.mav.robust_parsing = True  # Noise is then a BAD_DATA message, not an exception.
        #: Why the port is not open.
        self.fault = ""
        #: When a message last came.
        self.heard = -math.inf
        self._url = url
        self._port: Port | None = None
        self._tried = -math.inf
        self._texts = 0

    def receive(self, now: float) -> list[Any]:
        messages: list[Any] = []
        try:
            if not self._port and now - self._tried >= REOPEN_AFTER:
                self._tried = now
                self._port = open_port(self._url)
                self.fault = ""
            for _ in range(MOST_READS):
                if not (self._port and (data := self._port.read())):
                    break
                messages += self.mav.parse_buffer(data) or []
        except OSError as error:
            self._break(error)
        known = [message for message in messages if message.get_msgId() >= 0]
        if known:
            self.heard = now
        return known

    def write(self, data: bytes) -> None:
        """For `mav` to call. What cannot be sent now is dropped, since it would be stale later."""
        try:
            if self._port:
                self._port.write(data)
        except OSError as error:
            self._break(error)

    def is_from(self, message: Any, component: int) -> bool:
        """Whether that component of our own vehicle sent it."""
        return (message.get_srcSystem(), message.get_srcComponent()) == (self.mav.srcSystem, component)

    def command(self, component: int, command: int, *parameters: float) -> None:
        """To a component of our own vehicle."""
        padded = [*parameters, *[0.0] * (7 - len(parameters))]
        self.mav.command_long_send(self.mav.srcSystem, component, command, 0, *padded)

    def tell(self, text: str) -> None:
        """Show a warning on the ground station."""
        self._texts = self._texts % 0xFFFF + 1
        data = text.encode("ascii", "replace")
        # A text ends with its first chunk that is not full.
        for number, start in enumerate(range(0, len(data) + 1, TEXT_CHUNK)):
            self.mav.statustext_send(mav.MAV_SEVERITY_WARNING, data[start : start + TEXT_CHUNK], self._texts, number)

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port = None

    def _break(self, error: OSError) -> None:
        self.fault = f"{self._url} is not open: {error}"
        self.close()
