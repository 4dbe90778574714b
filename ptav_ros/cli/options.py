"""The options that several subcommands share."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ptav_ros.config import Config
from ptav_ros.settings import SETTINGS, make_config, split_assignments

if TYPE_CHECKING:
    from ptav_ros.offline import Delay

NAMED = ("tracker", "verifier", "pacing", "device", "fps", "nano_weights")


def bounded(kind: type, low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:g} to {high:g}")
        return kind(text)

    return number


def names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_config(parser: argparse.ArgumentParser, named: tuple[str, ...] = NAMED) -> None:
    for name in named:
        parser.add_argument(f"--{name.replace('_', '-')}", help=SETTINGS[name].help)
    parser.add_argument("--params-file", type=Path, metavar="FILE", help="A YAML file of parameters.")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="Any other parameter.")


def _delay_text(text: str) -> str:
    text = text.strip().lower().replace("×", "x")
    try:
        bounded(float, 0, 1000 if text.endswith("x") else 60_000)(text.removesuffix("x"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is neither milliseconds, such as 100, nor a factor: 1x") from None
    return text


def add_delay(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verifier-delay",
        type=_delay_text,
        default="100",
        metavar="MS|Nx",
        help="Stream time from a request to its reply; by default 100. 0 verifies before each box is written. "
        "1x makes each reply as late as its measured CPU time, and 3x three times that.",
    )


def delay_of(arguments: argparse.Namespace) -> Delay:
    from ptav_ros.offline import Delay

    text = arguments.verifier_delay
    return Delay(times_cpu=float(text[:-1])) if text.endswith("x") else Delay(seconds=float(text) / 1000)


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        type=bounded(int, 1, 256),
        default=min(8, len(os.sched_getaffinity(0))),
        help="Sequences to run at once; by default %(default)s. Use 1 when the times matter.",
    )


def add_repeats(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeats",
        type=bounded(int, 1, 1000),
        default=0,
        metavar="N",
        help="Run N times with the first box moved by up to a pixel, and give the mean and standard deviation.",
    )


def add_timing(parser: argparse.ArgumentParser) -> None:
    add_delay(parser)
    parser.add_argument("--revised", action="store_true", help="Give the corrected trajectory, not the live boxes.")


def add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="A folder of annotated sequences, or one sequence's folder.")
    parser.add_argument("--only", type=names, metavar="NAME,…", help="Just these sequences, or those of these videos.")


def weights_files(config: Config) -> list[Path]:
    """Inputs that an earlier command may have written, so that only this list keeps an output off them."""
    return [Path(name).expanduser() for name in (config.fusion.weights, config.siamese.weights) if name]


def config_of(arguments: argparse.Namespace) -> Config:
    named = {name: value for name, value in vars(arguments).items() if name in SETTINGS and value is not None}
    return make_config(split_assignments(arguments.set) | named, arguments.params_file)
