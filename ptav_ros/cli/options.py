"""The options that several subcommands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from ptav_ros.config import Config
from ptav_ros.settings import SETTINGS, make_config, split_assignments

NAMED = ("tracker", "verifier", "pacing", "device", "fps", "nano_weights")


def bounded(kind: type, low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:g} to {high:g}")
        return kind(text)

    return number


def add_config(parser: argparse.ArgumentParser, named: tuple[str, ...] = NAMED) -> None:
    for name in named:
        parser.add_argument(f"--{name.replace('_', '-')}", help=SETTINGS[name].help)
    parser.add_argument("--params-file", type=Path, metavar="FILE", help="A YAML file of parameters.")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="Any other parameter.")


def add_delay(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verifier-delay",
        type=bounded(float, 0, 60_000),
        default=100.0,
        metavar="MS",
        help="Stream time from a request to its reply; by default 100. 0 verifies before each box is written.",
    )


def add_timing(parser: argparse.ArgumentParser) -> None:
    add_delay(parser)
    parser.add_argument("--revised", action="store_true", help="Give the corrected trajectory, not the live boxes.")


def add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="A folder of annotated sequences, or one sequence's folder.")
    parser.add_argument(
        "--only", type=lambda text: text.replace(",", " ").split(), metavar="NAME,…", help="Just these."
    )


def config_of(arguments: argparse.Namespace) -> Config:
    named = {name: value for name, value in vars(arguments).items() if name in SETTINGS and value is not None}
    return make_config(split_assignments(arguments.set) | named, arguments.params_file)
