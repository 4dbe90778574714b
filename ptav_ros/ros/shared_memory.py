"""Fast DDS's shared-memory ports, and how a new participant keeps clear of those that killed processes left.

A process listens on a port, which is a file, and owns it by locking `<port>_el`. After it is killed:
- Peers go on sending for a while, and each message creates and removes the file. A process that takes the port then
  may be left listening to a removed file, or to one that counts no listener.
- A peer may never notice, and write to the old file though the port has a new one.
- A file that it was creating stays half made, and whoever opens it waits for ever.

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
MARK, MARK_TIME = "ptav_", 30  # seconds; peers give up on a silent process after 20
MADE, CORRUPTED = 2, 3  # A file's first word, which Boost counts up as it makes it.
MAKING_TIME = 1.0  # seconds, for what takes under a millisecond


def owned_ports(process: int | str = "self") -> set[Path]:
    found = set()
    for descriptor in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if lock := re.match(f"({PORT})_el", os.readlink(descriptor)):
                found.add(Path(lock[1]))
    return found


def memory_map(process: str) -> str:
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


def lock_of(port: Path) -> Path:
    return port.with_name(f"{port.name}_el")


def mark_of(port: Path) -> Path:
    return port.with_name(f"{MARK}{port.name}")


def _marked_ports() -> set[Path]:
    """Those of our nodes that are running, or were killed so lately that peers may still send to them."""
    found = set()
    for mark in FOLDER.glob(f"{MARK}fast*"):
        with contextlib.suppress(OSError):
            if time.time() - mark.stat().st_mtime < MARK_TIME:
                found.add(mark.with_name(mark.name.removeprefix(MARK)))
            else:
                mark.unlink()
    return found


def _stale_ports() -> set[Path]:
    """Those whose file was removed, but is still in the memory of a process that we can see."""
    found = set()
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            found.update(re.findall(rf"({PORT}) \(deleted\)", memory_map(process)))
    return set(map(Path, found))


@contextlib.contextmanager
def fresh_ports() -> Iterator[None]:
    """A participant that is created within neither waits for nor takes a port that a killed process left behind."""
    avoided: set[Path] = set()

    def avoid(port: Path, mode: str) -> None:
        if len(avoided) < MOST_AVOIDED:
            with contextlib.suppress(OSError):  # Its owner is alive, or ended cleanly.
                lock = held.enter_context(lock_of(port).open(mode))
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # Shared, since nodes start together.
                avoided.add(port)

    with contextlib.ExitStack() as held:
        for port in _ports():
            _remove_if_half_made(port)
            avoid(port, "r")
        for port in _marked_ports() | _stale_ports():  # The first peer to notice a death clears the lock away.
            avoid(port, "a")
        yield
