"""Keeps demos, tests and benchmarks away from any real robot, even one that runs on this machine."""

from __future__ import annotations

import contextlib
import functools
import os
import socket

from ptav_ros.config import Config
from ptav_ros.config.fields import ROS_NAME_FORM
from ptav_ros.errors import InputError
from ptav_ros.ros import dds
from ptav_ros.settings import SETTINGS, flatten

#: Robots are told to use 0 to 101. The ports of these lie above those that Linux hands out by itself.
DOMAINS = range(215, 232)
# Offsets from a domain's first port: one that DDS never uses, and those that its first participant listens on.
_CLAIM_PORT = 9
_PARTICIPANT_PORTS = (0, 10)


def _bind(domain: int, offset: int) -> socket.socket:
    with contextlib.ExitStack() as on_failure:
        bound = on_failure.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        bound.bind(("127.0.0.1", 7400 + 250 * domain + offset))
        on_failure.pop_all()
    return bound


@functools.cache
def _claim_domain() -> tuple[int, socket.socket]:
    """An empty domain, and a socket that keeps other runs out of it until this process ends."""
    for domain in DOMAINS:
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        with contextlib.suppress(OSError):
            for offset in _PARTICIPANT_PORTS:
                _bind(domain, offset).close()
            return domain, _bind(domain, _CLAIM_PORT)
    raise InputError(f"the ROS domains {DOMAINS[0]} to {DOMAINS[-1]} are all in use: let another demo or test finish")


def isolate() -> None:
    """From now on, this process and its children have a ROS domain to themselves, on loopback."""
    for name in (dds.OLD_VARIABLE, dds.NEW_VARIABLE, "ROS_LOCALHOST_ONLY", "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS"):
        os.environ.pop(name, None)
    os.environ.update(RMW_IMPLEMENTATION="rmw_fastrtps_cpp", ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT")
    os.environ["ROS_DOMAIN_ID"] = str(_claim_domain()[0])
    os.environ[dds.profile_variable()] = str(dds.shipped_profile("fastdds_loopback"))


def refuse_absolute_topics(config: Config) -> None:
    for name, value in flatten(config).items():
        if SETTINGS[name].form == ROS_NAME_FORM and value.startswith("/"):
            raise InputError(f"{name} is {value}, which could be a real robot's: here, give it with no leading slash")
