"""Bytes to and from the one place that a URL names. Reading and writing never wait.

pymavlink's own connections are not used: its `udpout` takes packets from anyone, on every interface.
"""

from __future__ import annotations

import contextlib
import re
import socket
from collections import deque
from typing import Any, Protocol

import serial

from ptav_ros.config.mavlink import URL, URL_FORM
from ptav_ros.errors import InputError

LARGEST_READ = 65535  # bytes
MOST_PEERS = 8
HIGHEST_PORT = 65535


class Port(Protocol):
    """Each method raises OSError if the port is broken."""

    def read(self) -> bytes:
        """Empty if nothing has come."""

    def write(self, data: bytes) -> object: ...

    def close(self) -> None: ...


class UdpPort:
    """With `listen`, it binds the address and writes to the last peers heard. Otherwise it hears only that address."""

    def __init__(self, address: tuple[str, int], listen: bool) -> None:
        self._peers: deque[Any] = deque(maxlen=MOST_PEERS)
        with contextlib.ExitStack() as on_failure:
            self._socket = on_failure.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            self._socket.setblocking(False)
            if listen:
                self._socket.bind(address)
            else:
                self._socket.connect(address)
                self._peers.append(self._socket.getpeername())
            on_failure.pop_all()

    def read(self) -> bytes:
        try:
            data, peer = self._socket.recvfrom(LARGEST_READ)
        except (BlockingIOError, ConnectionRefusedError):  # A peer that is refusing may not have started yet.
            return b""
        if peer in self._peers:
            self._peers.remove(peer)
        self._peers.append(peer)
        return data

    def write(self, data: bytes) -> None:
        for peer in self._peers:
            with contextlib.suppress(BlockingIOError, ConnectionRefusedError):
                self._socket.sendto(data, peer)

    def close(self) -> None:
        self._socket.close()


class StreamPort:
    """A serial line or a TCP connection, by pySerial's name for it."""

    def __init__(self, name: str, baud: int = 9600) -> None:
        self._stream = serial.serial_for_url(name, baudrate=baud, timeout=0, write_timeout=0.05)

    def read(self) -> bytes:
        return self._stream.read(LARGEST_READ)

    def write(self, data: bytes) -> None:
        self._stream.write(data)

    def close(self) -> None:
        self._stream.close()


def open_port(url: str) -> Port:
    parts = re.fullmatch(URL, url)
    if not parts or int(parts["port"] or 0) > HIGHEST_PORT:
        raise InputError(f"mavlink is {url!r}, but takes {URL_FORM}, with a port up to {HIGHEST_PORT}")
    if parts["device"]:
        return StreamPort(parts["device"], int(parts["baud"]))
    if parts["scheme"].startswith("tcp"):
        return StreamPort(f"socket://{parts['host']}:{parts['port']}")
    return UdpPort((parts["host"], int(parts["port"])), listen=parts["scheme"] == "udpin")
