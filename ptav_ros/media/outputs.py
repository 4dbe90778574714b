"""The guard on every file that a command writes: it replaces only what it wrote itself, and never an input.

A file is ours if the hidden list in its folder has its name with the checksum of its present contents. So one rule
serves every format, a file that was edited since is the user's, and the knowledge moves and vanishes with the folder.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ptav_ros.errors import InputError

WRITTEN = ".ptav-written"


def _entry(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest().encode() + b"  " + os.fsencode(path.name) + b"\n"


def is_ours(path: Path) -> bool:
    path = path.resolve()
    listed = path.with_name(WRITTEN)
    return path.is_file() and listed.is_file() and _entry(path) in listed.read_bytes()


def _identity(path: Path) -> object:
    """The same for every name of a file: through links, `..` and other mounts."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before anything is written, unless all of `outputs` can be written with nothing lost."""
    read = {_identity(path): path for path in inputs}
    written: dict[object, Path] = {}
    for path in outputs:
        if path.is_char_device() or path.is_fifo():  # such as /dev/null, where there is nothing to lose
            continue
        identity = _identity(path)
        if identity in read:
            raise InputError(f"{path} would overwrite the input {read[identity]}: choose another name")
        if identity in written:
            raise InputError(f"{written[identity]} and {path} must be different files")
        written[identity] = path
        if path.is_dir():
            raise InputError(f"{path} is a folder: name a file")
        if path.exists() and not is_ours(path):
            raise InputError(f"{path} exists, and is not as ptav wrote it: choose another name, or delete it")
        nearest = next(place for place in (path.resolve(), *path.resolve().parents) if place.exists())
        if not os.access(nearest, os.W_OK) or not (path.exists() or nearest.is_dir()):
            raise InputError(f"cannot write {path}: {nearest} is read-only, or is not a folder")


@contextlib.contextmanager
def writing(*outputs: Path, inputs: Iterable[Path] = ()) -> Iterator[None]:
    """Check the outputs and make their folders; afterwards, even after an error, list what was written as ours."""
    check_outputs(outputs, inputs)
    for path in outputs:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for path in (path.resolve() for path in outputs):
            # On a full disk the list cannot grow. The file then counts as the user's, which loses nothing.
            with contextlib.suppress(OSError):
                if path.is_file():
                    _list_as_ours(path)


def _list_as_ours(path: Path) -> None:
    entry = _entry(path)
    with path.with_name(WRITTEN).open("a+b") as listed:  # Appending is safe beside other commands in one folder.
        listed.seek(0)
        if entry not in listed.read():
            listed.write(entry)
