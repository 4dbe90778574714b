"""The `ptav` command. Each subcommand is a module with `add_arguments` and `run`, imported only when it is used."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import signal
import sys

from ptav_ros.environment import configure_libraries
from ptav_ros.errors import InputError

COMMANDS = {
    "demo": "run the real nodes on the built-in scene and write a video",
    "up": "start the nodes without `ros2 launch`",
    "select": "pick the target with the mouse",
    "track": "track through a video, image folder, bag or stream, without ROS",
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


class HangUp(KeyboardInterrupt):
    """The terminal has gone. Files are closed as after Ctrl-C."""


def _hang_up(number: int, frame: object) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The shell sends one too, which must not cut the closing short.
    raise HangUp


def _fail(message: object, status: int) -> int:
    with contextlib.suppress(OSError):
        print(f"ptav: {message}", file=sys.stderr)
    return status


def main(words: list[str] | None = None) -> int:
    configure_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may have letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # Under nohup it stays ignored.
        signal.signal(signal.SIGHUP, _hang_up)
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        return int(arguments.run(arguments) or 0)
    except (InputError, OSError) as error:
        return _fail(error, 2)
    except HangUp:
        return _fail("stopped before the end, by SIGHUP", 128 + signal.SIGHUP)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
