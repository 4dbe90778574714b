"""The tracker node's targets on disk: those saved by name, and the present one, for a tracker that is respawned."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path

from ptav_ros.errors import InputError
from ptav_ros.loop.saved import load_target, save_target
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.ros.graph import RUN_FOLDER

_log = logging.getLogger(__name__)


def targets_folder() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "ptav_ros/targets"


def _named(name: str) -> Path:
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise InputError(f"a target's name is up to 64 letters, digits, - and _, not {name!r}")
    return targets_folder() / f"{name}.npz"


class StoredTargets:
    def __init__(self, side: TrackingSide, can_search: bool) -> None:
        self._side, self._can_search = side, can_search
        self._present = Path(os.environ[RUN_FOLDER], "target.npz") if RUN_FOLDER in os.environ else None
        #: A tracker of this launch has had a target before, so the `box` parameter is about a frame long gone.
        self.restarted = bool(self._present and self._present.exists())
        self._inherited = self.restarted and can_search
        self._kept_id = 0

    def resume(self) -> None:
        """Once there is a frame, search for the target that the last tracker had."""
        if self._inherited and self._present and self._present.is_file() and self._present.stat().st_size:
            try:
                introduction = load_target(self._present)
                self._side.search_for(introduction, introduction.target_id)
            except InputError as error:
                _log.warning("The target from before the restart is gone: %s", error)
        self._inherited = False

    def keep(self, changed: bool = False) -> None:
        """Record the present target; an empty file says that it was cleared."""
        if self._present and (changed or self._side.target_id != self._kept_id):
            self._kept_id, self._inherited = self._side.target_id, False
            try:
                # Emptied first, which needs no space: if saving fails, a restart must not bring an older target back.
                self._present.write_bytes(b"")
                if introduction := self._side.introduction:
                    save_target(self._present, introduction)
            except (OSError, InputError) as error:
                _log.warning("Tracking goes on, but a restarted tracker will not have this target: %s", error)

    def save(self, name: str) -> None:
        if not self._side.introduction:
            raise InputError("there is no target to save")
        if _named(name).exists():
            raise InputError(f"{_named(name)} exists: choose another name, or delete it")
        save_target(_named(name), self._side.introduction)

    def load(self, name: str) -> None:
        if not self._can_search:
            raise InputError("searching for a saved target needs a verifier")
        if not _named(name).is_file():
            saved = ", ".join(sorted(path.stem for path in targets_folder().glob("*.npz"))) or "none"
            raise InputError(f"no target is saved as {name}. The saved targets are: {saved}")
        self._side.search_for(load_target(_named(name)))
