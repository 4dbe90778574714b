"""How a parameter is declared: its default, its meaning and the values that it takes."""

from __future__ import annotations

from dataclasses import field
from typing import Any

ROS_NAME = r"/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*"
ROS_NAME_FORM = "a ROS name: words of letters, digits and _ between slashes, none starting with a digit"


def topic(default: str, description: str) -> Any:
    return setting(default, description, pattern=ROS_NAME if default else f"({ROS_NAME})?", form=ROS_NAME_FORM)


def setting(default: Any, description: str, *, between: tuple[float, float] | None = None, **rules: Any) -> Any:
    """A field whose type is its default's.

    `rules` may give `choices`, or a `pattern` and the `form` that it means.
    With `live=True` it can change at run time.
    """
    return field(default=default, metadata={"description": description, "between": between, **rules})
