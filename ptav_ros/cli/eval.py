"""`ptav eval`."""

from __future__ import annotations

import argparse
import os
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
    parser.add_argument(
        "--jobs",
        type=options.bounded(int, 1, 256),
        default=min(8, len(os.sched_getaffinity(0))),
        help="Sequences to run at once; by default %(default)s. Use 1 when the times matter.",
    )
    options.add_config(parser)
    options.add_timing(parser)


def run(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation import report
    from ptav_ros.evaluation.datasets import find_sequences
    from ptav_ros.evaluation.metrics import Outcome
    from ptav_ros.evaluation.plots import plot_curves
    from ptav_ros.evaluation.runner import Trial, evaluate

    sequences = find_sequences(arguments.dataset, arguments.only)
    trial = Trial(options.config_of(arguments), arguments.verifier_delay / 1000, arguments.revised)
    folder = arguments.out or Path("results", f"{arguments.dataset.resolve().name}-{trial.name}-{trial.digest}")
    results = evaluate(trial, sequences, folder, arguments.jobs)
    outcomes = {sequence: Outcome.of(rows, sequence.truth) for sequence, rows in results.items()}
    for sequence, rows in results.items():
        report.write_for_toolkits(sequence, rows, folder / "toolkit")
    plot_curves({trial.name: list(outcomes.values())}, folder)
    for heading, table in (("attribute", report.by_attribute(outcomes)), ("sequence", report.by_sequence(outcomes))):
        if table:
            report.write_csv(table, heading, folder / f"by_{heading}.csv")
            print(report.markdown(table, heading), end="\n\n")
    print(f"Results and plots are in {folder}")
