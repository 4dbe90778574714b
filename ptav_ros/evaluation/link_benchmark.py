"""The tracker and the verifier in two network namespaces of their own, joined by a slow, lossy link. Needs root."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import random
import select
import struct
import subprocess
import threading
import time
from collections import Counter, deque
from dataclasses import replace

from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.evaluation.metrics import summarise
from ptav_ros.evaluation.node_benchmarks import arguments_of, play_sequences
from ptav_ros.evaluation.report import Table
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.ros import dds
from ptav_ros.ros.supervisor import Supervisor
from ptav_ros.simulation.driver import Driver
from ptav_ros.simulation.isolation import isolate

ONE_WAY = 0.05  # seconds
LOSS = 0.05  # of the packets, each way
OUTAGE = 5.0  # seconds
_CLONE_NEWNET = 0x40000000
_TUNSETIFF = 0x400454CA
_TAP_WITHOUT_HEADER = 0x1002


def _enter_new_host(address: str) -> int:
    """Move this thread, and what it starts from now on, to a new namespace. Returns its only interface's other end."""
    if ctypes.CDLL(None).unshare(_CLONE_NEWNET):
        raise InputError("making network namespaces needs root")
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, _TUNSETIFF, struct.pack("16sH", b"radio", _TAP_WITHOUT_HEADER))
    for words in (
        "link set lo up",
        f"addr add {address}/24 dev radio",
        "link set radio up",
        "route add default dev radio",
    ):
        subprocess.run(["ip", *words.split()], check=True)
    return tap


class Radio(threading.Thread):
    """Carries packets both ways, late, and not all of them."""

    def __init__(self, a: int, b: int) -> None:
        super().__init__(daemon=True)
        self._other = {a: b, b: a}
        self.outage = 0.0, 0.0
        self.bits: Counter[int] = Counter()  # offered, by the second

    def run(self) -> None:
        chance = random.Random(0)
        flying: deque[tuple[float, int, bytes]] = deque()  # when each packet lands, where, and its bytes
        while True:
            ready = select.select(
                list(self._other), [], [], max(0.0, flying[0][0] - time.monotonic()) if flying else None
            )[0]
            now = time.monotonic()
            for end in ready:
                packet = os.read(end, 2048)
                self.bits[int(now)] += 8 * len(packet)
                if chance.random() > LOSS and not self.outage[0] < now < self.outage[1]:
                    flying.append((now + ONE_WAY, self._other[end], packet))
            while flying and flying[0][0] <= now:
                os.write(*flying.popleft()[1:])


def link(config: Config, sequences: list[Sequence]) -> Table:
    """100 ms round trip and 5% loss each way, with one outage of 5 s a third of the way through."""
    isolate()
    del os.environ[dds.profile_variable()]  # The link's own profile is measured, and the namespaces confine it.
    station, robot = (Supervisor(arguments_of(replace(config, side=side))) for side in ("station", "robot"))
    with contextlib.ExitStack() as stack:
        far = _enter_new_host("192.0.2.2")
        stack.enter_context(station)
        radio = Radio(far, _enter_new_host("192.0.2.1"))
        radio.start()
        stack.enter_context(robot)
        os.environ[dds.profile_variable()] = str(dds.shipped_profile())
        driver = stack.enter_context(contextlib.closing(Driver("/")))
        driver.await_verifier()
        began = time.monotonic()
        seconds = sum(s.seconds for s in sequences)
        radio.outage = began + seconds / 3, began + seconds / 3 + OUTAGE
        outcomes = play_sequences(driver, sequences)
        rates = [radio.bits[second] / 1e6 for second in range(int(began), int(time.monotonic()))]
    worst = max(sum(rates[i : i + 5]) / 5 for i in range(len(rates)))
    return {"link": {**summarise(list(outcomes.values())), "Mbit/s": sum(rates) / len(rates), "worst 5 s": worst}}
