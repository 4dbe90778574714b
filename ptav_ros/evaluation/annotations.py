"""The text files of a dataset: boxes a line a frame, rows of numbers, and tables with named columns."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ptav_ros.errors import InputError

MAX_BYTES = 64 * 2**20
ABSENT = [np.nan] * 4


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of 64 MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold something, each with its number."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line := line.replace('"', "").strip().strip(",; \t"):
            yield number, line


def _values(line: str) -> list[float]:
    # One kind of separator a line, so that decimal commas cannot pass for more columns.
    return [float(field) for field in line.split(next((mark for mark in ";," if mark in line), None))]


def _box(line: str) -> list[float]:
    # VOT's masks start with an m and their bounding box.
    values = _values(line[1:])[:4] if line.startswith("m") else _values(line)
    if values == [0] or np.isnan(values).any():
        return ABSENT
    if len(values) >= 6 and len(values) % 2 == 0:
        xs, ys = values[::2], values[1::2]
        values = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
    if len(values) != 4 or not np.isfinite(values).all():
        raise ValueError
    return values if min(values[2:]) > 0 else ABSENT


def read_boxes(path: Path, origin: int) -> np.ndarray:
    """frames x 4 boxes from 0, NaN where the target is absent. `origin` is the file's number for the first pixel."""
    boxes = []
    for number, line in _lines(path):
        try:
            boxes.append(_box(line))
        except ValueError:
            raise _unexpected(path, number, "x,y,w,h or a polygon's corners", line) from None
    return np.array(boxes).reshape(-1, 4) - [origin, origin, 0, 0]


def _unexpected(path: Path, number: int, expected: str, line: str) -> InputError:
    return InputError(f"{path}, line {number}: expected {expected}, with decimal points, not {line[:60]!r}")


def read_numbers(path: Path, expected: str, columns: range) -> np.ndarray:
    """Rows of finite numbers, all as long as the first."""
    rows: list[list[float]] = []
    for number, line in _lines(path):
        try:
            rows.append(_values(line))
        except ValueError:
            raise _unexpected(path, number, expected, line) from None
        if len(rows[-1]) not in columns or len(rows[-1]) != len(rows[0]) or not np.isfinite(rows[-1]).all():
            raise _unexpected(path, number, f"{expected} in the same columns on every line", line)
    if not rows:
        raise InputError(f"{path} is empty")
    return np.array(rows)


def read_table(path: Path, required: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """A CSV file's rows by their `name`, each by its columns' names in lower case. Empty cells are left out."""
    lines = read_text(path).splitlines(keepends=True)
    for start, line in enumerate(lines[:20]):  # Titles and notes may stand above the header.
        reader = csv.reader(lines[start:], delimiter=max(",;\t", key=line.count), skipinitialspace=True)
        header = ["_".join(cell.lower().split()) for cell in next(reader)]
        if set(required) <= set(header):
            break
    else:
        raise InputError(f"{path} needs a first line of column names, with {', '.join(required)} among them")
    rows: dict[str, dict[str, str]] = {}
    for cells in reader:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(f"{path}: the row of {cells[0]} has more cells than there are column names")
        if row := {column: cell.strip() for column, cell in zip(header, cells, strict=False) if cell.strip()}:
            if missing := [column for column in required if column not in row]:
                raise InputError(f"{path}: the row {','.join(cells)[:60]!r} has no {missing[0]}")
            if rows.setdefault(row["name"], row) != row:
                raise InputError(f"{path} has two different rows named {row['name']}")
    return rows
