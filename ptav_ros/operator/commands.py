"""What a browser may ask, checked before anything acts on it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ptav_ros.errors import InputError

MAX_NAME = 256
LARGEST = 1e12


class Command(NamedTuple):
    action: str
    id: float  # which the reply repeats
    values: dict[str, Any]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < LARGEST


def _is_stamp(value: Any) -> bool:
    """Nanoseconds as text, since JavaScript's numbers cannot hold them."""
    return isinstance(value, str) and bool(re.fullmatch(r"-?[0-9]{1,19}", value)) and abs(int(value)) < 2**31 * 10**9


def is_name(value: Any) -> bool:
    """Whether ROS can carry it. Which names a target may have is for the tracker to say."""
    return isinstance(value, str) and len(value) <= MAX_NAME and value.isprintable()


Fields = dict[str, Callable[[Any], bool]]
_POINT: Fields = {"x": _is_number, "y": _is_number, "stamp": _is_stamp}
_SEEN: Fields = {"seen": _is_number}  # when the picture on the screen reached the page's node
ACTIONS: dict[str, Fields] = {
    "beat": {"sent": _is_number, "at": _is_number},
    "shown": {},
    "box": {**_POINT, "w": _is_number, "h": _is_number},
    "point": _POINT,
    "confirm": _SEEN,
    "refuse": _SEEN,
    "clear": {},
    "follow": _SEEN,
    "stop": {},
    "list": {},
    "save": {"name": is_name},
    "load": {"name": is_name},
    "delete": {"name": is_name},
    "record": {},
}


def parse(text: str) -> Command:
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError("a command is JSON") from None
    action = message.get("do") if isinstance(message, dict) else None
    if not (isinstance(action, str) and action in ACTIONS):
        raise InputError("there is no such command")
    for name, is_valid in {"id": _is_number, **ACTIONS[action]}.items():
        if not is_valid(message.get(name)):
            raise InputError(f"the command {action} has no valid {name}")
    return Command(action, message["id"], {name: message[name] for name in ACTIONS[action]})


class Allowance:
    """A token bucket: so many events a second, and as many at once."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._left = rate
        self._time = 0.0

    def take(self, now: float) -> bool:
        self._left = min(self._rate, self._left + (now - self._time) * self._rate)
        self._time = now
        if self._left < 1:
            return False
        self._left -= 1
        return True
