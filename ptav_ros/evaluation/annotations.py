"""Ground-truth files: a line a frame."""

from __future__ import annotations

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


def _box(line: str) -> list[float]:
    is_mask = line.startswith("m")  # VOT's masks start with their bounding box.
    line = line.removeprefix("m").replace('"', "").strip(",; \t")
    # One kind of separator a line, so that decimal commas cannot pass for a polygon.
    fields = line.split(next((mark for mark in ";," if mark in line), None))
    values = [float(field) for field in (fields[:4] if is_mask else fields)]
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
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip(",; \t"):
            try:
                boxes.append(_box(line.strip()))
            except ValueError:
                raise InputError(
                    f"{path}, line {number}: expected x,y,w,h or a polygon's corners, with decimal points, "
                    f"not {line[:60]!r}"
                ) from None
    return np.array(boxes).reshape(-1, 4) - [origin, origin, 0, 0]
