"""ROS packages that only some modes need."""

from __future__ import annotations

import importlib
from typing import Any

from ptav_ros.errors import InputError


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise InputError(
            f"{purpose} needs the ROS package {package}: sudo apt install ros-$ROS_DISTRO-{package.replace('_', '-')}"
        ) from None
