"""Result files: CSV with a row a frame. The header identifies the format, which is version 1."""

from __future__ import annotations

import contextlib
import csv
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Estimate, State

HEADER = ("frame", "x", "y", "width", "height", "confidence", "state", "ms")


class Result(NamedTuple):
    estimate: Estimate
    ms: float


def _line(number: int, result: Result) -> str:
    state, box, confidence = result.estimate
    place = [f"{value:.2f}" for value in box] if box else [""] * 4
    return ",".join([str(number), *place, f"{confidence:.4f}", state.name, f"{result.ms:.3f}"])


def write_results(path: Path, results: Iterable[Result]) -> None:
    """Whole rows are written as they come, so a run that is interrupted or fills the disk keeps what it had."""
    lines = itertools.starmap(_line, enumerate(results))
    first = list(itertools.islice(lines, 1))  # If there is none to be had, the old file stays.
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb", buffering=0) as file:
        whole = 0  # bytes
        for line in itertools.chain([",".join(HEADER)], first, lines):
            row = f"{line}\n".encode()
            try:
                written = 0
                while written < len(row):
                    written += file.write(row[written:])
            except OSError as error:
                with contextlib.suppress(OSError):
                    file.truncate(whole)
                raise InputError(f"cannot write {path}: {error.strerror}") from None
            whole += len(row)


def read_results(path: Path) -> list[Result]:
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.DictReader(file)
        if missing := [name for name in HEADER if name not in (reader.fieldnames or ())]:
            raise InputError(f"{path} is not a result file: its first line lacks the columns {','.join(missing)}")
        try:
            return [_result(row) for row in reader if any(row.values())]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}, line {reader.line_num}: cannot read the row ({error})") from None


def _result(row: dict[str, str]) -> Result:
    box = Box(*(float(row[name]) for name in HEADER[1:5])) if row["x"] else None
    return Result(Estimate(State[row["state"]], box, float(row["confidence"])), float(row["ms"]))
