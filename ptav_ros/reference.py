"""The parameter reference: `python -m ptav_ros.reference > docs/parameters.md`."""

from __future__ import annotations

import itertools

from ptav_ros.config.fields import ROS_NAME_FORM
from ptav_ros.settings import SETTINGS

INTRODUCTION = """\
# Parameters

<!-- Generated from ptav_ros/config: python -m ptav_ros.reference > docs/parameters.md -->

Each name works as `NAME:=VALUE` for `ros2 launch` and `ptav up`, as `--set NAME=VALUE` for the offline commands, and
in a parameter file. A launch also takes `namespace` and `params_file`; arguments override the file. An unknown name
or a value out of range is refused with the valid ones. Those marked *live* can also be changed with `ros2 param set`,
on the node that uses them.

A parameter file is a ROS one, like [paper.yaml](../config/paper.yaml), or plain YAML with the same names, of at most
1 MiB. It may [hold other nodes' sections](nodes.md#one-parameter-file).
"""


def reference() -> str:
    lines = [INTRODUCTION]
    for group, settings in itertools.groupby(SETTINGS.values(), lambda setting: setting.name.rpartition(".")[0]):
        lines += [
            f"## {group.capitalize() or 'General'}",
            "",
            "| Name | Default | Takes | Meaning |",
            "|---|---|---|---|",
        ]
        for setting in settings:
            default = f"`{str(setting.default).lower()}`" if setting.default != "" else ""
            allowed = "a ROS name" if setting.form == ROS_NAME_FORM else setting.allowed.replace("a number from ", "")
            name = f"`{setting.name}` *live*" if setting.live else f"`{setting.name}`"
            lines.append(f"| {name} | {default} | {allowed or 'text'} | {setting.description} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
