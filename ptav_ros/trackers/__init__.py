"""The fast trackers, by name."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptav_ros.config import Config

if TYPE_CHECKING:
    from ptav_ros.trackers.base import Tracker


def make_tracker(config: Config) -> Tracker[Any]:
    """The configured tracker, compiled and ready. Tracker `name` is the class `Name` in the module `name`."""
    package = __name__ if config.tracker in ("agile", "nano") else f"{__name__}.classic"
    kind = getattr(importlib.import_module(f"{package}.{config.tracker}"), config.tracker.capitalize())
    tracker: Tracker[Any] = kind(Path(config.nano_weights).expanduser()) if config.tracker == "nano" else kind()
    tracker.warm_up()
    return tracker
