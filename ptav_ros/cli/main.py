"""The `ptav` command. Each subcommand is a module with `add_arguments` and `run`, imported only when it is used."""

from __future__ import annotations

import argparse
import importlib
import signal
import sys

from ptav_ros.environment import configure_libraries
from ptav_ros.errors import InputError

COMMANDS = {
    "demo": "run the real nodes on the built-in scene and write a video",
    "up": "start the nodes without `ros2 launch`",
    "select": "pick the target with the mouse",
    "track": "track through a video, image folder or bag, offline",
    "eval": "measure accuracy on annotated sequences",
    "bench": "measure speed, alone or beside OpenCV's trackers",
    "vot": "be the tracker that vot-toolkit runs, over TraX",
    "train": "fine-tune a Siamese verifier on annotated sequences",
    "models": "download the pretrained models, for a robot with no network",
}


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ptav", description="Keep a camera locked on any object.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if words[:1] == [name]:
            module = importlib.import_module(f"ptav_ros.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    if "--box" in words[:-1]:  # Joined, so that a box with a negative x is not taken for an option.
        at = words.index("--box")
        words = [*words[:at], f"--box={words[at + 1]}", *words[at + 2 :]]
    return parser.parse_args(words)


def main(words: list[str] | None = None) -> int:
    configure_libraries()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        return int(arguments.run(arguments) or 0)
    except (InputError, OSError) as error:
        print(f"ptav: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
