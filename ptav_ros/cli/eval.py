"""`ptav eval`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ptav_ros.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_dataset(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="Where the results go; by default under ./results. Finished sequences in it are not run again.",
    )
    options.add_jobs(parser)
    parser.add_argument(
        "--variants",
        type=options.names,
        default=["plain"],
        metavar="NAME,…",
        help="How to play the footage: plain (the default), looking-away, grey, mirrored, reversed, half-size, "
        "every-third, later, or all of them. A + combines two: grey+looking-away.",
    )
    options.add_repeats(parser)
    options.add_config(parser)
    options.add_timing(parser)


def run(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation import report
    from ptav_ros.evaluation.datasets import find_sequences
    from ptav_ros.evaluation.runner import Trial
    from ptav_ros.evaluation.study import Study

    study = Study(find_sequences(arguments.dataset, arguments.only), arguments.variants, arguments.repeats)
    trial = Trial(options.config_of(arguments), options.delay_of(arguments), arguments.revised)
    folder = arguments.out or Path("results", f"{arguments.dataset.resolve().name}-{trial.name}-{trial.digest}")
    for heading, table in study.run(trial, folder, arguments.jobs).items():
        print(report.markdown(table, heading), end="\n\n")
    print(f"Results and plots are in {folder}")
