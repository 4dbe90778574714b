"""From what people type, in arguments and parameter files, to a checked `Config`."""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ptav_ros.box import check_target, parse_box
from ptav_ros.config import Config
from ptav_ros.config.fields import ROS_NAME_FORM
from ptav_ros.config.sections import Section, read_sections
from ptav_ros.errors import InputError

MAX_FILE_BYTES = 2**20
_ROS_OWN = ("start_type_description_service", "qos_overrides.")
_log = logging.getLogger(__name__)
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Setting(NamedTuple):
    name: str  # dotted within a group, as in `loop.history`
    default: Any
    description: str
    between: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    pattern: str = ""
    form: str = ""
    live: bool = False  # it can change at run time

    @property
    def allowed(self) -> str:
        """The valid values, in words; empty where any text will do."""
        if self.between:
            kind = "a whole number" if isinstance(self.default, int) else "a number"
            return f"{kind} from {self.between[0]:g} to {self.between[1]:g}"
        return "true or false" if isinstance(self.default, bool) else self.form or ", ".join(self.choices)

    @property
    def help(self) -> str:
        return self.description + (
            f" Takes {self.allowed}; by default {self.default}." if self.allowed and self.default != "" else ""
        )

    def parse(self, value: Any) -> Any:
        text = "" if value is None else str(value).strip()
        if isinstance(self.default, bool):
            if text.lower() in _TRUTHS:
                return _TRUTHS[text.lower()]
        elif self.between:
            with contextlib.suppress(ValueError):
                number = float(text)
                if self.between[0] <= number <= self.between[1] and type(self.default)(number) == number:
                    return type(self.default)(number)
        elif self.choices or self.pattern:
            for spelling in (text, text.lower().replace(" ", "") if self.form != ROS_NAME_FORM else text):
                if spelling in self.choices or (self.pattern and re.fullmatch(self.pattern, spelling)):
                    return spelling
        elif self.name == "box" and text:
            box = parse_box(text.replace("'", ""))
            check_target(box)
            return ",".join(map(repr, box))
        elif not isinstance(value, list):
            return text
        raise InputError(f"{self.name} is {value!r}, but takes {self.allowed or 'one value'}")


def _fields(group: Any, prefix: str = "") -> Iterator[tuple[str, Any, Mapping[str, Any]]]:
    for field in dataclasses.fields(group):
        value = getattr(group, field.name)
        if dataclasses.is_dataclass(value):
            yield from _fields(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value, field.metadata


SETTINGS = {name: Setting(name, default, **rules) for name, default, rules in _fields(Config())}
_GROUPS = tuple({name.partition(".")[0] + "." for name in SETTINGS if "." in name})


def flatten(config: Config) -> dict[str, Any]:
    return {name: value for name, value, _ in _fields(config)}


def canonical(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def find_setting(name: str) -> Setting:
    if canonical(name) in SETTINGS:
        return SETTINGS[canonical(name)]
    close = difflib.get_close_matches(canonical(name), SETTINGS, 1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise InputError(f"there is no parameter {name!r}.{hint} The parameters are: {', '.join(SETTINGS)}")


def is_meant_for_us(name: str) -> bool:
    """Whether a name that other nodes may be given too is one of ours, or looks like a misspelling of one."""
    name = canonical(name)
    return name.startswith(_GROUPS) or bool(difflib.get_close_matches(name, SETTINGS, 1, cutoff=0.85))


def changed(config: Config, values: Mapping[str, Any]) -> Config:
    """`config` with new values, by their dotted names. A group's `check` then sees its values together."""
    for name, value in values.items():
        setting = find_setting(name)
        group, _, leaf = setting.name.rpartition(".")
        change = {leaf: setting.parse(value)}
        if group:
            change = {group: dataclasses.replace(getattr(config, group), **change)}
        config = dataclasses.replace(config, **change)
    for part in (config, *vars(config).values()):
        if hasattr(part, "check"):
            part.check()
    return config


def make_config(
    values: Mapping[str, Any] | None = None, params_file: str | Path | None = None, namespace: str = "/"
) -> Config:
    """The defaults, then a parameter file, then `values`."""
    from_file = read_params_file(Path(params_file), namespace) if params_file else {}
    return changed(Config(), {**from_file, **(values or {})})


def split_assignments(arguments: Iterable[str]) -> dict[str, str]:
    """`NAME:=VALUE` words, as `ros2 launch` takes them."""
    values = {}
    for argument in arguments:
        if not (match := re.fullmatch(r"([^:=]+):?=(.*)", argument, re.DOTALL)):
            raise InputError(f"{argument!r} is not NAME:=VALUE. Put quotes around a value that has spaces")
        values[canonical(match[1])] = match[2]
    return values


def read_params_file(path: Path, namespace: str = "/") -> dict[str, Any]:
    """Our values in a ROS parameter file, or in plain YAML. All our nodes in one namespace share them."""
    path = path.expanduser()
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("a parameter file is at most 1 MiB")
        sections = read_sections(path.read_bytes())
        ours = [section for section in sections if section.addresses_us(namespace)]
        if len(ours) < len(sections) and _is_all_for_us(sections, namespace):
            others = ", ".join(section.name for section in sections if section not in ours)
            _log.warning("%s holds only ptav_ros's parameters, so those under %s are used too", path, others)
            ours = sections
        if sections and not ours:
            _log.warning("%s has no section for ptav_ros's nodes in the namespace %s", path, namespace)
        return _values(ours)
    except (OSError, yaml.YAMLError, InputError, RecursionError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _is_all_for_us(sections: list[Section], namespace: str) -> bool:
    """Whether a file is one set of our values, written under other names than our nodes have in this launch."""
    named = {section.namespace for section in sections} - {None}
    if namespace in named and len(named) > 1:
        return False
    try:
        _values([Section("", [entry for section in sections for entry in section.entries])])
    except InputError:
        return False
    return True


def _values(sections: list[Section]) -> dict[str, Any]:
    by_rank: dict[tuple[int, str], Any] = {}
    for section in sections:
        for name, text in section.entries:
            if name.startswith(_ROS_OWN):
                continue
            if section.is_shared and not is_meant_for_us(name):
                _log.warning("%s, under %s, is no parameter of ptav_ros, and is left to others", name, section.name)
                continue
            setting = find_setting(name)
            value = setting.parse(text)
            if by_rank.setdefault((section.rank, setting.name), value) != value:
                raise InputError(f"{setting.name} is given twice, with different values")
    return {name: by_rank[rank, name] for rank, name in sorted(by_rank)}
