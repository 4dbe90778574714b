"""Find a dataset's sequences, and apply the lists that users keep beside them: targets.csv and index.csv."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.evaluation.annotations import read_table
from ptav_ros.evaluation.layouts import folders_in, parse_rate, sequences_below, sequences_in, uav_sequences
from ptav_ros.evaluation.mot import MotVideo, is_mot
from ptav_ros.evaluation.sequence import Sequence


def find_sequences(root: Path, names: list[str] | None = None) -> list[Sequence]:
    """The sequences in or under `root`: all of them, or those whose name or video is in `names`."""
    root = root.expanduser().resolve()
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    if (root / "data_seq").is_dir():
        found = [
            s for folder in folders_in(root / "anno") if folder.name != "UAV20L" for s in uav_sequences(root, folder)
        ]
    elif root.parent.name == "anno" and (root.parents[1] / "data_seq").is_dir():
        found = list(uav_sequences(root.parents[1], root))
    elif targets := _targets_for(root):
        found = targets
    else:
        found = sequences_below(root, depth=2)
    if not found:
        raise InputError(f"{root} holds no sequences: each needs a folder with its frames and groundtruth_rect.txt")
    if unknown := set(names or ()) - {s.name for s in found} - {s.video for s in found}:
        raise InputError(
            f"no sequence is named {', '.join(sorted(unknown))}. There are: {', '.join(s.name for s in found)}"
        )
    if twice := [name for name, count in Counter(s.name for s in found).items() if count > 1]:
        raise InputError(f"{root} holds several sequences named {twice[0]}: name one of the folders in it")
    found = _with_index([s for s in found if not names or s.name in names or s.video in names], root)
    for sequence in found:
        if not len(sequence.truth) or np.isnan(sequence.truth[0]).any():
            raise InputError(f"{sequence.name} has no box on its first frame")
        if isinstance(sequence.footage, tuple) and sequence.numbers is None:
            sequence.check_count(len(sequence.footage))
    return found


def _targets_for(root: Path) -> list[Sequence]:
    """A targets.csv beside the videos' folders lists the sequences to cut from them."""
    path = next((path for path in (root / "targets.csv", root.parent / "targets.csv") if path.is_file()), None)
    if path is None:
        return []
    rows = read_table(path, ("name", "video")).values()
    if not rows:
        raise InputError(f"{path} lists no targets")
    crowd = cache(MotVideo)
    return [_target(path, row, crowd) for row in rows if root in (path.parent, path.parent / row["video"])]


def _target(path: Path, row: dict[str, str], crowd: Callable[[Path], MotVideo]) -> Sequence:
    name = row["name"]
    folder = path.parent / row["video"]
    where = f"{path}, {name}"

    def whole_number(column: str, default: int | None = None) -> int:
        if match := re.fullmatch(r"(\d+)(\.0)?", row.get(column, str(default))):
            return int(match[1])
        raise InputError(f"{where}: {column} must be a whole number, not {row.get(column, '')!r}")

    if "/" in name or name.startswith("."):
        raise InputError(f"{where}: a name becomes a file's, so it cannot hold a / or start with a dot")
    if is_mot(folder):
        whole = crowd(folder).track(whole_number("track_id"), name)
    elif len(found := list(sequences_in(folder))) == 1:
        whole = found[0]
    else:
        raise InputError(f"{where}: {folder} must hold gt/gt.txt or the annotations of one target")
    first, last = whole_number("first_frame", 1), whole_number("last_frame", len(whole))
    if not 1 <= first <= last <= len(whole):
        raise InputError(f"{where}: frames {first} to {last} are not among the video's, 1 to {len(whole)}")
    fps = parse_rate(row.get("fps", ""), where) or whole.stated_fps
    whole = replace(whole, name=name, video=row["video"], stated_fps=fps)
    return whole if last - first + 1 == len(whole) else whole.cut(slice(first - 1, last))


def _with_index(sequences: list[Sequence], root: Path) -> list[Sequence]:
    """An index.csv beside the sequences may give each one's `fps`, `attributes` and `video`, by `name`."""
    path = next((path for path in (root / "index.csv", root.parent / "index.csv") if path.is_file()), None)
    rows = read_table(path, ("name",)) if path else {}
    described = []
    for sequence in sequences:
        row = rows.get(sequence.name, {})
        described.append(
            replace(
                sequence,
                stated_fps=parse_rate(row.get("fps", ""), f"{path}, {sequence.name}") or sequence.stated_fps,
                attributes=tuple(re.findall(r"[^\s,;]+", row.get("attributes", ""))) or sequence.attributes,
                video=row.get("video", sequence.video),
            )
        )
    return described
