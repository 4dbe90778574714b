"""The tracker node's targets on disk: those saved by name, and the present one, for a tracker that is respawned."""

from __future__ import annotations

import logging
import os
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Request
from ptav_ros.loop.saved import load_target, save_target
from ptav_ros.ros.graph import RUN_FOLDER

LONGEST_NAME = 64  # characters
LONGEST_NAME_BYTES = 240  # so that its file's name fits in 255

_log = logging.getLogger(__name__)


def home_folder() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "ptav_ros"


def _check_name(name: str) -> None:
    # Letters, numbers and marks, which are the vowels of scripts such as Hindi's and Thai's.
    is_plain = all(character in "-_" or unicodedata.category(character)[0] in "LNM" for character in name)
    if not (is_plain and 0 < len(name) <= LONGEST_NAME and len(name.encode()) <= LONGEST_NAME_BYTES):
        raise InputError(f"a target's name is 1 to {LONGEST_NAME} letters, digits, - and _, not {name!r}")


class SavedTargets:
    """A file that the user has put in the folder goes by its own name, even one that `save` would refuse."""

    def __init__(self) -> None:
        self._folder = home_folder() / "targets"

    def names(self) -> list[str]:
        """Not those of hidden files, nor any that is not text, which ROS could not send."""
        stems = (path.stem for path in self._folder.glob("[!.]*.npz"))
        return sorted(stem for stem in stems if stem.isprintable())

    def save(self, name: str, introduction: Request) -> None:
        _check_name(name)
        if (path := self._path(name)).exists():
            raise InputError(f"a target named {name} exists already: choose another name, or delete that one")
        save_target(path, introduction)

    def load(self, name: str) -> Request:
        return load_target(self._existing(name))

    def delete(self, name: str) -> None:
        try:
            self._existing(name).unlink()
        except OSError as error:
            raise InputError(f"cannot delete {error.filename}: {error.strerror}") from None

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.npz"

    def _existing(self, name: str) -> Path:
        names = self.names()
        if name not in names:
            saved = ", ".join(names) or "none"
            raise InputError(f"no target is saved as {name}. The saved targets are: {saved}")
        return self._path(name)


class RestartCopy:
    """The present target, in the launch's folder. An empty file says that it was cleared, or could not be written."""

    def __init__(self) -> None:
        self._path = Path(os.environ[RUN_FOLDER], "target.npz") if RUN_FOLDER in os.environ else None
        #: A tracker of this launch has had a target before, so the `box` parameter is about a frame long gone.
        self.exists = bool(self._path and self._path.exists())
        self._writer = ThreadPoolExecutor(1)  # so that a slow disk delays no box
        self._kept: Request | None = None
        self._failing = False

    def read(self) -> Request | None:
        return self._writer.submit(self._read).result()  # after any write that is under way

    def _read(self) -> Request | None:
        if not (self._path and self._path.is_file() and self._path.stat().st_size):
            return None
        try:
            return load_target(self._path)
        except InputError as error:
            _log.warning("The target from before the restart is gone: %s", error)
            return None

    def replace(self, introduction: Request | None) -> None:
        """Keep another target, or none."""
        self.exists = True
        self._kept = introduction
        self._writer.submit(self._write, introduction, forget=True)

    def refresh(self, introduction: Request | None) -> None:
        """Keep what has been learned of the same target since."""
        if introduction and self._kept and introduction.lessons != self._kept.lessons:
            self._kept = introduction
            self._writer.submit(self._write, introduction, forget=False)

    def _write(self, introduction: Request | None, forget: bool) -> None:
        if not self._path:
            return
        try:
            if forget:  # Emptying needs no space. If saving then fails, a restart cannot bring the older target back.
                self._path.write_bytes(b"")
            if introduction:
                save_target(self._path, introduction)
            self._failing = False
        except (OSError, InputError) as error:
            if not self._failing:
                _log.warning("Tracking goes on, but a restarted tracker may not have this target: %s", error)
            self._failing = True
