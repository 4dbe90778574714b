"""Scores as tables: on the terminal, in Markdown and as CSV."""

from __future__ import annotations

import csv
import math
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from ptav_ros.evaluation.metrics import Outcome, summarise
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.media.results import Result

Table = Mapping[str, Mapping[str, float]]


def by_sequence(outcomes: Mapping[Sequence, Outcome]) -> Table:
    rows = {sequence.name: summarise([outcome]) for sequence, outcome in outcomes.items()}
    return {**rows, "(all)": summarise(list(outcomes.values()))}


def by_video(outcomes: Mapping[Sequence, Outcome]) -> Table:
    groups: dict[str, list[Outcome]] = {}
    for sequence, outcome in outcomes.items():
        groups.setdefault(sequence.video, []).append(outcome)
    return {video: {"sequences": len(group), **summarise(group)} for video, group in groups.items()}


def over_repeats(tables: list[Table], statistic: Callable[[np.ndarray], float] = np.mean) -> Table:
    """One table from those of several runs: a statistic of each figure's values, leaving out the undefined."""

    def combined(name: str, column: str) -> float:
        values = np.array([table[name][column] for table in tables], float)
        if column == "sequences" or (len(tables) == 1 and statistic is np.mean):
            return tables[0][name][column]
        return float(statistic(values[~np.isnan(values)])) if not np.isnan(values).all() else math.nan

    return {name: {column: combined(name, column) for column in row} for name, row in tables[0].items()}


def with_spread(tables: list[Table]) -> Table:
    """The mean of several runs' tables, with each row followed by its sample standard deviation."""
    means = over_repeats(tables)
    if len(tables) == 1:
        return means
    spreads = over_repeats(tables, lambda values: values.std(ddof=1) if len(values) > 1 else math.nan)
    return {label: table[name] for name in means for label, table in ((name, means), (f"{name}, sd", spreads))}


def by_attribute(outcomes: Mapping[Sequence, Outcome]) -> Table:
    table = {}
    for attribute in sorted({attribute for sequence in outcomes for attribute in sequence.attributes}):
        chosen = [outcome for sequence, outcome in outcomes.items() if attribute in sequence.attributes]
        table[attribute] = {"sequences": len(chosen), **summarise(chosen)}
    return table


def _cell(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return "" if math.isnan(value) else f"{value:.3f}" if abs(value) < 2 else f"{value:.1f}"


def _rows(table: Table, heading: str) -> list[list[str]]:
    columns = list(next(iter(table.values()), ()))
    return [[heading, *columns], *([name, *(_cell(row[c]) for c in columns)] for name, row in table.items())]


def markdown(table: Table, heading: str) -> str:
    """Padded, so that it also reads well as plain text."""
    rows = [[cell.replace("|", r"\|") for cell in row] for row in _rows(table, heading)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |" for row in rows
    )


def write_csv(table: Table, heading: str, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        # The apostrophe keeps a spreadsheet from running a sequence's name as a formula.
        csv.writer(file, lineterminator="\n").writerows(
            [f"'{name}" if name.startswith(("=", "+", "-", "@")) else name, *cells]
            for name, *cells in _rows(table, heading)
        )


def write_for_toolkits(sequence: Sequence, results: list[Result], path: Path) -> None:
    """x,y,w,h lines in the dataset's own coordinates. The format has no "lost", so that is an empty box."""
    shift = np.array([sequence.origin, sequence.origin, 0, 0])
    boxes = [result.estimate.box + shift if result.estimate.box else 0 * shift for result in results]
    np.savetxt(path, boxes, "%.2f", ",")
