"""The other end of a MAVLink link, on loopback."""

import contextlib
import socket

from pymavlink.dialects.v20 import common as mav


def free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Peer:
    """A ground station and an autopilot behind one UDP port, as a router would show them."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.setblocking(False)
        self.url = f"udpout:127.0.0.1:{self.socket.getsockname()[1]}"
        self.station = mav.MAVLink(self, 255, 190)
        self.autopilot = mav.MAVLink(self, 1, 1)
        self.address = None
        self.routed = None  # the address of another program on the link
        self.messages = []

    def write(self, data):
        self.socket.sendto(data, self.address)

    def listen(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                data, sender = self.socket.recvfrom(65535)
                if sender == self.routed:
                    self.write(data)
                    continue
                self.address = sender
                self.messages += self.station.parse_buffer(data) or []
                if self.routed:
                    self.socket.sendto(data, self.routed)

    def heard(self, kind):
        self.listen()
        return [message for message in self.messages if message.get_type() == kind]

    def forget(self):
        self.listen()
        self.messages.clear()

    def command(self, command, *parameters, component=100, system=1, confirmation=0):
        padded = [*parameters, *[0] * (7 - len(parameters))]
        self.station.command_long_send(system, component, command, confirmation, *padded)

    def beat(self, firmware=mav.MAV_AUTOPILOT_ARDUPILOTMEGA):
        self.autopilot.heartbeat_send(mav.MAV_TYPE_QUADROTOR, firmware, 0, 0, mav.MAV_STATE_ACTIVE)

    def report_timeout(self, name="GUID_TIMEOUT", seconds=0.5):
        self.autopilot.param_value_send(name.encode(), seconds, mav.MAV_PARAM_TYPE_REAL32, 900, 65535)

    def report_version(self, version=0x010E00FF):
        self.autopilot.autopilot_version_send(0, version, 0, 0, 0, [0] * 8, [0] * 8, [0] * 8, 0, 0, 0)
