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
from ptav_ros.ros.process import BAD_INPUT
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
# The source sends 4K frames, and the tracker `debug_image`. Together they fit in Docker's 64 MB of /dev/shm.
SEGMENTS = {
    "source": 32 * 2**20,
    "tracker": 4 * 2**20,
    "selector": dds.DEFAULT_SEGMENT,
    "page": dds.DEFAULT_SEGMENT,
    "recorder": dds.DEFAULT_SEGMENT,
}


class Graph(NamedTuple):
    config: Config
    nodes: list[str]
    namespace: str
    params_file: Path
    environments: dict[str, dict[str, str]]  # what each node has besides ours


def _nodes(config: Config) -> list[str]:
    if config.shared_verifier and config.verifier == "none":
        raise InputError("shared_verifier is set, but verifier is none")
    if config.shared_verifier and config.shared_verifier.rpartition("/")[2] != "verifier":
        raise InputError(f"shared_verifier takes a node's name, such as {config.shared_verifier}/verifier")
    if (config.mav.velocity or config.mav.gimbal) and not config.mavlink:
        raise InputError("mav.velocity and mav.gimbal need a link to the autopilot: set mavlink")
    on_robot = config.side != "station"
    on_station = config.side != "robot"
    wanted = {
        "tracker": on_robot,
        "verifier": on_station and config.verifier != "none" and not config.shared_verifier,
        "selector": on_robot and config.pacing != "none",
        "localizer": on_robot and (config.follow or config.gimbal or config.localizer.range != "none"),
        "follower": on_robot and config.follow,
        "gimbal": on_robot and config.gimbal,
        "mavlink": on_robot and bool(config.mavlink),
        "bridge": on_robot and config.bridge,
        "page": on_robot and config.page,
        "recorder": on_robot and (config.record or config.recorder.on_loss),
        "source": on_robot and bool(config.source),
    }
    if not any(wanted.values()):
        raise InputError("side is station, which runs only a verifier, but verifier is none or shared_verifier is set")
    return [name for name, runs in wanted.items() if runs]


def _check_source(config: Config) -> None:
    """Refuse here what would otherwise fail after the nodes have started."""
    from ptav_ros.media.sources import open_source

    source = open_source(config.source, config.fps, config.image_topic)
    if config.box and not source.live:
        check_target(parse_box(config.box), next(source.frames()).bounds)


def namespace_of(text: str, parent: str = "/") -> str:
    """A namespace with no leading slash lies within `parent`."""
    name = text.strip("/ ")
    if name and not re.fullmatch(ROS_NAME, name):
        raise InputError(f"the namespace is {text!r}, but takes {ROS_NAME_FORM}")
    within = "" if name and text.strip().startswith("/") else parent.strip("/")
    return "/" + "/".join(filter(None, (within, name)))


def _shared_memory(node: str, config: Config) -> int:
    """The bytes that a node needs for what it sends through shared memory. One with no camera images has none."""
    takes_depth = node == "localizer" and config.localizer.range == "depth"
    return SEGMENTS.get(node, dds.DEFAULT_SEGMENT if takes_depth else 0)


def _environment(node: str, config: Config, folder: Path) -> dict[str, str]:
    environment = {name: value for name, value in ALLOCATOR.items() if name not in os.environ}
    if base := dds.base_profile(over_link=config.side != "both"):
        profile = folder / f"{node}.xml"
        dds.write_profile(profile, base, _shared_memory(node, config))
        environment[dds.profile_variable()] = str(profile)
    return {**environment, RUN_FOLDER: str(folder)}


def plan(arguments: Mapping[str, str], folder: Path, parent_namespace: str = "/") -> Graph:
    """Check a launch's arguments, and write the nodes' files into `folder`, which lasts as long as the launch."""
    values = {canonical(name): value for name, value in arguments.items()}
    namespace = namespace_of(values.pop("namespace", ""), parent_namespace)
    params_file = values.pop("params_file", "")
    config = make_config(values, params_file, namespace)
    nodes = _nodes(config)
    if "source" in nodes:
        _check_source(config)
    resolved = folder / "parameters.yaml"
    # As JSON, which is YAML with all text quoted: ROS would read a bare `0` or `y` as a number or a truth value.
    resolved.write_text(json.dumps({"/**": {"ros__parameters": flatten(config)}}, ensure_ascii=False), encoding="utf-8")
    return Graph(config, nodes, namespace, resolved, {node: _environment(node, config, folder) for node in nodes})


def ends_launch(node: str, exit_code: int, first_exit: bool) -> bool:
    """Whether all our nodes stop when this one has exited. Otherwise it is started again.

    Input is refused at the first start. If a later start fails, the cause is something else, and may pass.
    """
    return node == "source" or (exit_code == BAD_INPUT and first_exit)
