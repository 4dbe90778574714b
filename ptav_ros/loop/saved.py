"""A target on disk: the windows in which the operator gave it and what was learned since, as a NumPy archive."""

from __future__ import annotations

import contextlib
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ptav_ros.box import Box, check_target
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame, Window
from ptav_ros.loop.messages import Lesson, Request, Role

VERSION = 2  # Version 1 has no lessons.
MAX_BYTES = 16 * 2**20


def target_bytes(introduction: Request) -> bytes:
    near = introduction.windows[Role.CLOSE_UP]
    wide = introduction.windows[Role.SURROUNDINGS]
    arrays: dict[str, Any] = {
        "version": VERSION,
        "id": introduction.target_id,
        "boxes": np.array([introduction.box, introduction.bounds, near.region, wide.region]),
        "near": near.pixels,
        "wide": wide.pixels,
        "slots": np.array([(slot, len(data)) for slot, data in introduction.lessons], np.uint32).reshape(-1, 2),
        "lessons": np.frombuffer(b"".join(lesson.data for lesson in introduction.lessons), np.uint8),
    }
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return archive.getvalue()


def save_target(path: Path, introduction: Request) -> None:
    """Replaces the file in one step, so that a crash leaves the old one or the new."""
    unfinished = path.with_suffix(".part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(target_bytes(introduction))
        unfinished.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            unfinished.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _read_arrays(source: Path | io.BytesIO) -> dict[str, np.ndarray]:
    """Every entry is read to its end, where zipfile checks its CRC, before NumPy parses any of it."""
    try:
        with zipfile.ZipFile(source) as archive:
            entries = archive.infolist()
            if sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise InputError("it holds more than 16 MiB")
            contents = {entry.filename.removesuffix(".npy"): archive.read(entry) for entry in entries}
        return {name: np.load(io.BytesIO(content)) for name, content in contents.items()}
    except Exception as error:  # Damage shows as a dozen unrelated types, from zipfile and each of its decompressors.
        raise InputError(str(error) or "it is damaged") from None


def _lessons(file: dict[str, np.ndarray]) -> tuple[Lesson, ...]:
    """Each row of `slots` gives a lesson's slot and length, and `lessons` holds their bytes one after another."""
    data = io.BytesIO(file["lessons"].tobytes())
    return tuple(Lesson(slot, data.read(length)) for slot, length in file["slots"].tolist())


def load_target(path: Path) -> Request:
    return _target(path, str(path))


def target_from(data: bytes, name: str) -> Request:
    return _target(io.BytesIO(data), name)


def _target(source: Path | io.BytesIO, name: str) -> Request:
    try:
        file = _read_arrays(source)
        if file["version"] > VERSION:
            raise InputError(f"its format is version {file['version']}, which needs a newer ptav_ros")
        box, bounds, near, wide = (Box(*row) for row in file["boxes"].tolist())
        check_target(box, bounds)
        windows = {
            Role.CLOSE_UP: Window(near, Frame(file["near"]).pixels),
            Role.SURROUNDINGS: Window(wide, Frame(file["wide"]).pixels),
        }
        lessons = _lessons(file) if file["version"] > 1 else ()
        return Request(int(file["id"]), 0, box, bounds, windows, introduces=True, lessons=lessons)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{name} is not a saved target: {error}") from None
