"""The sections of a YAML parameter file, and which nodes each one addresses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from ptav_ros.errors import InputError

NODES = ("tracker", "verifier", "source", "selector", "localizer", "follower", "bridge", "page", "recorder")
#: Our nodes whose names a driver may well have too. A section is theirs only if it has a parameter of their group.
NAMESAKES = {"gimbal": "pan_tilt.", "mavlink": "mav."}
MAX_VALUES = 100_000  # Aliases can make a small file expand without end.
_WILDCARDS = {"**": "(/[^/]+)*", "*": "/[^/]+"}


class Section(NamedTuple):
    """What stands under one `ros__parameters`. Values outside any make a section with no name."""

    name: str
    entries: list[tuple[str, Any]]

    @property
    def _words(self) -> list[str]:
        return [word for word in self.name.split("/") if word]

    @property
    def is_shared(self) -> bool:
        """It ends in a wildcard, so other programs' nodes read it too."""
        return bool(self._words) and self._words[-1] in _WILDCARDS

    @property
    def namespace(self) -> str | None:
        """The namespace that it names, if it names just one."""
        folders = self._words[:-1]
        if _WILDCARDS.keys() & set(folders) or self._words == ["**"] or "/" not in self.name:
            return None
        return "/" + "/".join(folders)

    @property
    def rank(self) -> int:
        """A section that names more outranks one that names less."""
        return sum(word not in _WILDCARDS for word in self._words)

    def addresses_us(self, namespace: str) -> bool:
        """A node's bare name, with no slash, stands for that node in any namespace."""
        namesakes = [node for node, group in NAMESAKES.items() if any(n.startswith(group) for n, _ in self.entries)]
        nodes = (*NODES, *namesakes)
        if "/" not in self.name:
            return self.name.lower() in ("", "*", "**", *nodes)
        pattern = "".join(_WILDCARDS.get(word, f"/{re.escape(word)}") for word in self._words)
        return any(re.fullmatch(pattern, f"{namespace.rstrip('/')}/{node}") for node in nodes)


def read_sections(content: bytes) -> list[Section]:
    """Every value stays text, or a list of text, so that the parameter decides its type."""
    root = yaml.compose(content, yaml.BaseLoader)
    sections: dict[str, Section] = {}
    for count, (keys, value) in enumerate(_leaves(root, ()) if root else ()):
        if count > MAX_VALUES:
            raise InputError(f"a parameter file holds at most {MAX_VALUES} values")
        if not keys and value:
            raise InputError("expected lines of the form `name: value`")
        lowered = [key.strip().lower() for key in keys]
        start = lowered.index("ros__parameters") + 1 if "ros__parameters" in lowered else 0
        name = "/".join(keys[: max(0, start - 1)])
        if keys[start:]:
            sections.setdefault(name, Section(name, [])).entries.append((".".join(lowered[start:]), value))
        elif value:
            raise InputError("expected lines of the form `name: value` under ros__parameters")
    return list(sections.values())


def _leaves(node: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if node.id == "mapping":
        for key, child in node.value:
            yield from _leaves(child, (*keys, str(key.value)))
    elif node.id == "scalar":
        yield keys, node.value
    else:
        yield keys, [item.value if item.id == "scalar" else "" for item in node.value]
