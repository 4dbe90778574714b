"""Which nodes run, with which parameters and environment. Both the launch file and `ptav up` start exactly this."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ptav_ros.box import check_target, parse_box
from ptav_ros.config import Config
from ptav_ros.config.fields import ROS_NAME, ROS_NAME_FORM
from ptav_ros.errors import InputError
from ptav_ros.ros import dds
from ptav_ros.settings import canonical, flatten, make_config

RUN_FOLDER = "PTAV_RUN_FOLDER"
RESPAWN_DELAY = 1.0
#: Arguments of a launch that are not parameters of a node.
ARGUMENTS = {
    "namespace": "A namespace for all the nodes, topics and services.",
    "params_file": "A YAML file of parameters. Arguments override it.",
}
# Without these, glibc maps and unmaps every large image, which costs more than tracking it.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20)}


class Graph(NamedTuple):
    config: Config
    nodes: list[str]
    namespace: str
    params_file: Path
    environment: dict[str, str]


def _nodes(config: Config) -> list[str]:
    on_robot, on_station = config.side != "station", config.side != "robot"
    wanted = {
        "tracker": on_robot,
        "verifier": on_station and config.verifier != "none",
        "selector": on_robot and config.pacing != "none",
        "localizer": on_robot and (config.follow or config.localizer.range != "none"),
        "follower": on_robot and config.follow,
        "bridge": on_robot and config.bridge,
        "source": on_robot and bool(config.source),
    }
    if not any(wanted.values()):
        raise InputError("side is station and verifier is none, which leaves nothing to run")
    return [name for name, runs in wanted.items() if runs]


def _check_source(config: Config) -> None:
    """Refuse here what would otherwise fail after the nodes have started."""
    from ptav_ros.media.sources import open_source

    source = open_source(config.source, config.fps, config.image_topic)
    if config.box and not source.live:
        check_target(parse_box(config.box), next(source.frames()).bounds)


def namespace_of(text: str) -> str:
    name = text.strip("/ ")
    if name and not re.fullmatch(ROS_NAME, name):
        raise InputError(f"the namespace is {text!r}, but takes {ROS_NAME_FORM}")
    return f"/{name}"


def plan(arguments: Mapping[str, str], folder: Path) -> Graph:
    """Check a launch's arguments, and write the parameters into `folder`, which lasts as long as the launch."""
    values = {canonical(name): value for name, value in arguments.items()}
    namespace, params_file = namespace_of(values.pop("namespace", "")), values.pop("params_file", "")
    config = make_config(values, params_file)
    nodes = _nodes(config)
    if "source" in nodes:
        _check_source(config)
    resolved = folder / "parameters.yaml"
    # As JSON, which is YAML with all text quoted: ROS would read a bare `0` or `y` as a number or a truth value.
    resolved.write_text(json.dumps({"/**": {"ros__parameters": flatten(config)}}, ensure_ascii=False), encoding="utf-8")
    environment = {name: value for name, value in ALLOCATOR.items() if name not in os.environ}
    if not dds.is_configured():
        profile = dds.shipped_profile() if config.side == "both" else dds.link_profile(folder)
        environment[dds.profile_variable()] = str(profile)
    return Graph(config, nodes, namespace, resolved, {**environment, RUN_FOLDER: str(folder)})
