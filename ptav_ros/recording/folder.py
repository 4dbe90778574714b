"""The folder of records, kept within a limit by deleting only what a recorder wrote there."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import BinaryIO

from ptav_ros.errors import InputError

MEGABYTE = 10**6
RESERVE = 100 * MEGABYTE  # left free on the disk, which the robot's other programs need too


def _unfinished(path: Path) -> Path:
    return path.with_name(f"{path.name}.part")


class RecordFolder:
    """For each record that it writes, it keeps an empty file of the same name in `.written`. No other is deleted."""

    def __init__(self, path: Path, limit: int) -> None:
        self.path = path
        self._limit = limit
        self._written = path / ".written"

    def new_path(self, reason: str) -> Path:
        """The random part tells apart the records of several cameras, and those of a clock that was reset."""
        return self.path / f"{datetime.now(timezone.utc):%Y-%m-%dT%H-%M-%SZ}_{reason}_{os.urandom(3).hex()}.mcap"

    def check(self, size: int) -> None:
        """Raises InputError if a record of `size` bytes could not be written now."""
        with self._errors_named():
            self._written.mkdir(parents=True, exist_ok=True)
            if not os.access(self.path, os.W_OK):
                raise InputError(f"cannot write a record in {self.path}: the folder is read-only")
            self._in_the_way(size)

    @contextlib.contextmanager
    def writing(self, path: Path, size: int) -> Iterator[BinaryIO]:
        """A file for at most `size` bytes. It gets its name only once it is whole."""
        with self._errors_named(), self._locked():
            self._tidy()
            for old in self._in_the_way(size):
                old.unlink(missing_ok=True)
                (self._written / old.name).unlink()
            (self._written / path.name).touch()
            try:
                with _unfinished(path).open("wb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())  # Robots are switched off without notice.
                _unfinished(path).rename(path)
            finally:
                self._tidy()

    def _tidy(self) -> None:
        """Remove what a write that failed has left, and forget the records that the user has taken away."""
        for mark in self._written.iterdir():
            path = self.path / mark.name
            _unfinished(path).unlink(missing_ok=True)
            if not path.exists():
                mark.unlink()

    def _in_the_way(self, size: int) -> list[Path]:
        """The oldest records, as many as must go for the limit's sake. None goes for a write that cannot succeed."""
        sizes = {}
        for name in sorted(os.listdir(self._written)):
            with contextlib.suppress(FileNotFoundError):
                sizes[self.path / name] = (self.path / name).stat().st_size
        excess = sum(sizes.values()) + size - self._limit
        oldest = []
        freed = 0
        for path, taken in sizes.items():
            if freed < excess:
                oldest.append(path)
                freed += taken
        free = shutil.disk_usage(self.path).free
        if free + freed < size + RESERVE:
            raise InputError(
                f"the disk is too full for a record: {self.path} has {free // MEGABYTE} MB free, "
                f"and {RESERVE // MEGABYTE} MB are left to other programs"
            )
        return oldest

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Several cameras' recorders may share the folder."""
        self._written.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._written, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write a record in {self.path}: {error.strerror}") from None
