"""A node that joins and leaves Fast DDS without hanging."""

from __future__ import annotations

import contextlib
import os
from ctypes import CDLL, c_int64, c_void_p
from typing import Any

from rclpy.node import Node

from ptav_ros.ros.shared_memory import fresh_ports

# rmw_fastrtps_cpp::get_domain_participant(rmw_node_t*), and DomainParticipant::set_listener(listener, seconds)
_GET_PARTICIPANT = "_ZN16rmw_fastrtps_cpp22get_domain_participantEP10rmw_node_s"
_SET_LISTENER = (
    "_ZN8eprosima7fastdds3dds17DomainParticipant12set_listener"
    "EPNS1_25DomainParticipantListenerENSt6chrono8durationIlSt5ratioILl1ELl1EEEE"
)
TIMEOUT = 60  # seconds


def _stop_discovering(node: Node) -> None:
    """Wait for the discovery callback that may be running, and allow no more.

    Fast DDS does this itself, with no timeout. In the Kilted wheel's build that overflows, and the wait never ends.
    """
    with contextlib.suppress(OSError, AttributeError):  # Another middleware, or an older Fast DDS.
        library = CDLL("librmw_fastrtps_cpp.so", os.RTLD_NOLOAD)
        get_handle, get_participant = CDLL("librcl.so").rcl_node_get_rmw_handle, library[_GET_PARTICIPANT]
        get_handle.restype = get_participant.restype = c_void_p
        if participant := get_participant(c_void_p(get_handle(c_void_p(node.handle.pointer)))):
            library[_SET_LISTENER](c_void_p(participant), None, c_int64(TIMEOUT))


class Participant(Node):
    """It must be the only node in its context."""

    def __init__(self, name: str, **options: Any) -> None:
        with fresh_ports():
            super().__init__(name, **options)

    def destroy_node(self) -> None:
        _stop_discovering(self)
        super().destroy_node()
