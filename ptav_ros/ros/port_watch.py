"""Notices when a node can no longer hear through Fast DDS's shared memory.

A process that was frozen opens its ports again. If a peer sends just then, it may be left listening to a removed file,
or to one that counts no listener and drops everything. Only the silence shows the second.
"""

from __future__ import annotations

import contextlib
from pathlib import Path

from ptav_ros.ros.shared_memory import mark_of, memory_map, owned_ports

PATIENCE = 3  # checks in a row, since a thawed process needs a moment to open its port again


class StrandedError(Exception):
    """No message can reach this process any more."""


def _inode(port: Path) -> int:
    try:
        return port.stat().st_ino
    except FileNotFoundError:
        return 0


def _mapped_inode(port: Path) -> int | None:
    """The port's file, if that is the one that this process has in its memory."""
    inode = _inode(port)
    return inode if f"{port}\n" in memory_map("self") else None


class PortWatch:
    """Make it as soon as the participant exists, call `check` once a second, and `close` at a clean end."""

    def __init__(self) -> None:
        self._inodes = {port: _mapped_inode(port) for port in owned_ports()}
        self._failures: dict[Path, int] = {}  # checks in a row, for each port that is known to be ours
        self._silent: int | None = None  # checks since a port was reopened, until a message comes
        self.expects_messages = False
        self._renew_marks()

    def heard(self) -> None:
        self._silent = None

    def check(self) -> None:
        self._renew_marks()
        self._check_silence()
        self._check_ports()

    def close(self) -> None:
        for port in self._inodes:
            with contextlib.suppress(OSError):
                mark_of(port).unlink()

    def _renew_marks(self) -> None:
        for port in self._inodes:
            with contextlib.suppress(PermissionError):  # Another user's node left it.
                mark_of(port).touch()

    def _check_silence(self) -> None:
        if self._silent is not None and self.expects_messages:
            self._silent += 1
            if self._silent >= PATIENCE:
                raise StrandedError("nothing has come since Fast DDS reopened its port, so it may be unable to hear")

    def _check_ports(self) -> None:
        # A sender locks another's port for a moment. A listener unlocks its own to reopen it, and may get no further.
        locked = owned_ports() & self._inodes.keys()
        for port in locked | self._failures.keys():
            self._failures[port] = 0 if port in locked and self._listens_on(port) else self._failures.get(port, 0) + 1
            if self._failures[port] >= PATIENCE:
                raise StrandedError(f"its Fast DDS port {port} was removed, so it hears nothing until it is restarted")

    def _listens_on(self, port: Path) -> bool:
        if _inode(port) == self._inodes[port]:  # Reading the maps each time would delay a box by 2 ms.
            return True
        if reopened := _mapped_inode(port):
            self._inodes[port], self._silent = reopened, 0
        return bool(reopened)
