"""Keeps a node reachable through Fast DDS's shared memory, which does not always survive a crash or a freeze.

A process listens on a port, which is a file, and owns it by locking `<port>_el`. Three things leave it deaf for good:
- While a port has no listener, each message to it creates and removes the file. A process that opens the port just
  then, as it starts or thaws, may be left listening to a removed file.
- A peer may never notice that a port's listener was killed, and write to the old file though the port has a new one.
- A port that is reopened after a freeze may count no listener, and drop everything. Only the silence shows it.

With another middleware there are no such files, and nothing here has any effect.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path("/dev/shm")
PORT, SEGMENT = r"port\d+", r"[0-9a-f]{16}"
MOST_AVOIDED = 32  # Fast DDS gives up on shared memory after 100 ports that are taken.
PATIENCE = 3  # checks in a row, since a thawed process needs a moment to open its port again


class StrandedError(Exception):
    """No message can reach this process any more."""


def owned(kind: str, process: int | str = "self") -> set[Path]:
    """A process's ports, or the segments that it sends from."""
    found = set()
    for descriptor in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if lock := re.match(rf"({FOLDER}/fast(dds|rtps)_{kind})_el", os.readlink(descriptor)):
                found.add(Path(lock[1]))
    return found


def _lock(path: Path) -> Path:
    return path.with_name(f"{path.name}_el")


def _status(path: Path) -> tuple[int, int]:
    """When a file was changed, and which file it is; zeros if there is none."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_mtime_ns, status.st_ino


@contextlib.contextmanager
def fresh_ports() -> Iterator[None]:
    """A participant that is created within takes no port that a killed process has left behind."""
    with contextlib.ExitStack() as held:
        avoided = 0
        for port in sorted(FOLDER.glob("fast*_port*[0-9]"), key=_status, reverse=True):
            with contextlib.suppress(OSError):  # Its owner is alive, or ended cleanly.
                lock = held.enter_context(_lock(port).open())
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # Shared, since nodes start together.
                avoided += 1
            if avoided == MOST_AVOIDED:
                break
        yield


def discard_segments() -> None:
    """Before an abrupt end, which would leave their memory taken until the machine restarts."""
    for segment in owned(SEGMENT):
        segment.unlink(missing_ok=True)
        _lock(segment).unlink(missing_ok=True)


class PortWatch:
    """Make it as soon as the participant exists, and call `check` once a second."""

    def __init__(self) -> None:
        self._first = owned(PORT)
        self._ours: set[Path] = set()
        self._sound: dict[Path, int] = {}
        self._failed: Counter[Path] = Counter()
        self._files = {port: _status(port)[1] for port in self._first}
        self._silent: int | None = None  # checks since a port was reopened, until a message comes
        self.expects_messages = False

    def heard(self) -> None:
        self._silent = None

    def check(self) -> None:
        locked = owned(PORT)
        # A sender locks another's port for a moment. A listener unlocks its own to reopen it, and may get no further.
        self._ours |= self._first & locked
        files = {port: _status(port)[1] for port in self._ours & locked}
        if files != self._sound:  # Reading the maps each time would delay a box by 2 ms.
            maps = Path("/proc/self/maps").read_bytes()
            self._sound = {port: file for port, file in files.items() if bytes(port) + b"\n" in maps}
        self._failed = Counter({port: self._failed[port] + 1 for port in self._ours - self._sound.keys()})
        for port, checks in self._failed.items():
            if checks >= PATIENCE:
                raise StrandedError(f"its Fast DDS port {port} was removed, so it hears nothing until it is restarted")
        if not self._sound.items() <= self._files.items():
            self._files, self._silent = self._files | self._sound, 0
        elif self._silent is not None and self.expects_messages:
            self._silent += 1
            if self._silent >= PATIENCE:
                raise StrandedError("nothing has come since Fast DDS reopened its port, so it may be unable to hear")
