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
    "select": "open the operator's page, to pick the target and follow it",
    "track": "track through a video, image folder, bag or stream, without ROS",
    "eval": "measure accuracy on annotated sequences",
    "bench": "measure speed, alone or beside OpenCV's trackers",
    "vot": "be the tracker that vot-toolkit runs, over TraX",
    "calibrate": "refit the default verifier's score on annotated sequences",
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


def _interrupt_on_signals() -> list[int]:
    """Each raises KeyboardInterrupt, so that files are closed, and is added to the list that is returned."""
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A closing terminal sends two, and the files are still open.
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    return received


def _fail(message: object, status: int) -> int:
    with contextlib.suppress(OSError):
        print(f"ptav: {message}", file=sys.stderr)
    return status


def main(words: list[str] | None = None) -> int:
    configure_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may have letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    received = _interrupt_on_signals()
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        return int(arguments.run(arguments) or 0)
    except (Exception, KeyboardInterrupt) as error:
        # Compiled code that is interrupted raises an error of its own in place of KeyboardInterrupt.
        if signal.SIGHUP in received:
            return _fail("stopped before the end, by SIGHUP", 128 + signal.SIGHUP)
        if received or isinstance(error, KeyboardInterrupt):
            return 128 + signal.SIGINT
        if isinstance(error, InputError | OSError):
            return _fail(error, 2)
        raise
