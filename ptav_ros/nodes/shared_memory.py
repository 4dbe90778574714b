"""Keeps a node reachable through Fast DDS's shared memory, which does not always survive a crash or a freeze.

A process listens on a port, which is a file, and owns it by locking `<port>_el`. Three things leave it deaf for good:
- While a port has no listener, each message to it creates and removes the file. A process that opens the port just
  then, as it starts or thaws, may be left listening to a removed file.
- A peer may never notice that a port's listener was killed, and write to the old file though the port has a new one.
- A port that is reopened after a freeze may count no listener, and drop everything. Only the silence shows it.

A process that is killed as it creates a port's file leaves it half made, and whoever opens it waits for ever.

With another middleware there are no such files, and nothing here has any effect.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path("/dev/shm")
PORT = rf"{FOLDER}/fast[a-z]+_port\d+"
MOST_AVOIDED = 32  # Fast DDS gives up on shared memory after 100 ports that are taken.
MADE, CORRUPTED = 2, 3  # A file's first word, which Boost counts up as it makes it.
MAKING_TIME = 1.0  # seconds, for what takes under a millisecond
PATIENCE = 3  # checks in a row, since a thawed process needs a moment to open its port again


class StrandedError(Exception):
    """No message can reach this process any more."""


def owned_ports(process: int | str = "self") -> set[Path]:
    found = set()
    for descriptor in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if lock := re.match(f"({PORT})_el", os.readlink(descriptor)):
                found.add(Path(lock[1]))
    return found


def _maps(process: str) -> str:
    return os.fsdecode(Path(f"/proc/{process}/maps").read_bytes())


def _ports() -> list[Path]:
    """Every process's, the newest first."""
    changed = {}
    for port in FOLDER.glob("fast*_port*[0-9]"):
        with contextlib.suppress(FileNotFoundError):
            changed[port] = port.stat().st_mtime_ns
    return sorted(changed, key=changed.__getitem__, reverse=True)


def _remove_if_half_made(port: Path) -> None:
    with contextlib.suppress(OSError), port.open("r+b", buffering=0) as file:
        deadline = time.monotonic() + MAKING_TIME
        while int.from_bytes(os.pread(file.fileno(), 4, 0), sys.byteorder) < MADE:
            if time.monotonic() > deadline:
                port.unlink()
                file.write(CORRUPTED.to_bytes(4, sys.byteorder))  # That frees whoever is waiting for it.
                return
            time.sleep(0.01)


def _stale_ports() -> set[Path]:
    """Those whose file was removed, but is still in the memory of a process that we can see."""
    found = set()
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            found.update(re.findall(rf"({PORT}) \(deleted\)", _maps(process)))
    return set(map(Path, found))


@contextlib.contextmanager
def fresh_ports() -> Iterator[None]:
    """A participant that is created within neither waits for nor takes a port that a killed process left behind."""
    avoided: set[Path] = set()

    def avoid(port: Path, mode: str) -> None:
        if len(avoided) < MOST_AVOIDED:
            with contextlib.suppress(OSError):  # Its owner is alive, or ended cleanly.
                lock = held.enter_context(port.with_name(f"{port.name}_el").open(mode))
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # Shared, since nodes start together.
                avoided.add(port)

    with contextlib.ExitStack() as held:
        for port in _ports():
            _remove_if_half_made(port)
            avoid(port, "r")
        for port in _stale_ports():  # One peer has cleared its lock away, but another may not have noticed.
            avoid(port, "a")
        yield


def _inode(port: Path) -> int:
    try:
        return port.stat().st_ino
    except FileNotFoundError:
        return 0


def _mapped_inode(port: Path) -> int | None:
    """The port's file, if that is the one that this process has in its memory."""
    inode = _inode(port)
    return inode if f"{port}\n" in _maps("self") else None


class PortWatch:
    """Make it as soon as the participant exists, and call `check` once a second."""

    def __init__(self) -> None:
        self._inodes = {port: _mapped_inode(port) for port in owned_ports()}
        self._failures: dict[Path, int] = {}  # checks in a row, for each port that is known to be ours
        self._silent: int | None = None  # checks since a port was reopened, until a message comes
        self.expects_messages = False

    def heard(self) -> None:
        self._silent = None

    def check(self) -> None:
        self._check_silence()
        self._check_ports()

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
