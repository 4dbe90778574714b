"""`ptav select`: the page node alone, beside nodes that are running already, and a browser on it."""

from __future__ import annotations

import argparse
import json
import os

from ptav_ros.errors import InputError
from ptav_ros.settings import flatten, make_config, split_assignments

NAMES = ("image_topic", "namespace", "page_host", "page_port", "page_browser", "shared_verifier", "use_sim_time")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignments", nargs="*", metavar="NAME:=VALUE", help=f"As launched: {', '.join(NAMES)}.")


def run(arguments: argparse.Namespace) -> int:
    from ptav_ros.ros import process
    from ptav_ros.ros.graph import namespace_of
    from ptav_ros.ros.supervisor import require_ros

    values = split_assignments(arguments.assignments)
    if unknown := set(values) - set(NAMES):
        raise InputError(f"ptav select takes {', '.join(NAMES)}, not {', '.join(sorted(unknown))}")
    namespace = namespace_of(values.pop("namespace", ""))
    has_display = "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    # Any free port, and a name of its own, since the launch may have a page too.
    config = flatten(make_config({"page_port": 0, "page_browser": has_display, **values}))
    require_ros()
    words = ["--ros-args", "-r", f"__ns:={namespace}", "-r", "__node:=select"]
    for name in config.keys() & set(NAMES):
        words += ["-p", f"{name}:={json.dumps(config[name])}"]
    return process.main("page", words)
