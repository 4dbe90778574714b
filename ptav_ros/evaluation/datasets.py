"""Annotated sequences, in the layouts in which OTB, TC128, UAV123 and VOT are distributed."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.evaluation.annotations import read_boxes, read_text
from ptav_ros.frame import Frame
from ptav_ros.media.sources import IMAGE_SUFFIXES, Source, files_in, image_source, natural_key, open_source
from ptav_ros.settings import SETTINGS

# The OTB sequences whose folders hold more images than were annotated, with the first annotated image.
OTB_FIRST_FRAMES = {"David": 300, "Diving": 1, "Football1": 1, "Freeman3": 1, "Freeman4": 1}
UAV_ATTRIBUTES = ("SV", "ARC", "LR", "FM", "FOC", "POC", "OV", "BC", "IV", "VC", "CM", "SOB")


@dataclass(frozen=True, eq=False)
class Sequence:
    name: str
    footage: Path | tuple[Path, ...]
    truth: np.ndarray  # frames x 4, from 0, NaN where the target is absent
    origin: int = 1  # the dataset's number for the first pixel
    fps: float = 0.0  # 0 for the footage's own
    attributes: tuple[str, ...] = ()

    @property
    def first_box(self) -> Box:
        return Box(*self.truth[0].tolist())

    def source(self) -> Source:
        source = open_source(self.footage) if isinstance(self.footage, Path) else image_source(self.footage)
        return source._replace(fps=self.fps or source.fps)

    def frames(self) -> Iterator[Frame]:
        """Counted as they are read, since a video's header can be wrong."""
        count = 0
        for count, frame in enumerate(self.source().frames(), 1):
            if count <= len(self.truth):
                yield frame
        self.check_count(count)

    def check_count(self, frames: int) -> None:
        if frames != len(self.truth):
            raise InputError(f"{self.name} has {frames} frames but {len(self.truth)} lines of ground truth")


def find_sequences(root: Path, names: list[str] | None = None) -> list[Sequence]:
    """The sequences of a dataset's folder, or the one whose folder `root` is; all of them, or those in `names`."""
    root = root.expanduser().resolve()
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    if (root / "data_seq").is_dir():
        found = [s for folder in _folders(root / "anno") if folder.name != "UAV20L" for s in _uav(root, folder)]
    elif root.parent.name == "anno" and (root.parents[1] / "data_seq").is_dir():
        found = list(_uav(root.parents[1], root))
    else:
        parent = root / "sequences" if (root / "sequences").is_dir() else root
        found = list(_in_folder(root)) or [s for folder in _folders(parent) for s in _in_folder(folder)]
    if not found:
        raise InputError(f"{root} holds no sequences: each needs a folder with its frames and groundtruth_rect.txt")
    if unknown := set(names or ()) - {s.name for s in found}:
        raise InputError(
            f"no sequence is named {', '.join(sorted(unknown))}. There are: {', '.join(s.name for s in found)}"
        )
    found = _with_index([s for s in found if not names or s.name in names], root)
    for sequence in found:
        if not len(sequence.truth) or np.isnan(sequence.truth[0]).any():
            raise InputError(f"{sequence.name} has no box on its first frame")
        if isinstance(sequence.footage, tuple):
            sequence.check_count(len(sequence.footage))
    return found


def _folders(parent: Path) -> list[Path]:
    return sorted((path for path in parent.glob("*") if path.is_dir()), key=natural_key)


def _footage(folder: Path, first: int | None = None, count: int = 0) -> Path | tuple[Path, ...]:
    """A folder's images, or `count` of them from the one numbered `first`; the folder itself if it has a video."""
    inner = next((path for path in (folder / "img", folder / "color") if path.is_dir()), folder)
    images = files_in(inner, IMAGE_SUFFIXES)
    if len(images) <= 1:
        return folder
    if first is not None and len(images) != count:
        images = [path for path in images if first <= int(re.sub(r"\D", "", path.stem) or -1) < first + count]
    return tuple(images)


def _words(path: Path) -> tuple[str, ...]:
    return tuple(re.findall(r"[\w-]+", read_text(path))) if path.is_file() else ()


def _in_folder(folder: Path) -> Iterator[Sequence]:
    targets = [path for path in sorted(folder.glob("groundtruth_rect*.txt")) if read_text(path).strip()]
    for path in targets:  # OTB
        truth = read_boxes(path, origin=1)
        name = folder.name + (path.stem.removeprefix("groundtruth_rect") if len(targets) > 1 else "")
        footage = _footage(folder, OTB_FIRST_FRAMES.get(folder.name), len(truth))
        yield Sequence(name, footage, truth, attributes=_words(folder / "attrs.txt"))
    if targets:
        return
    for path in folder.glob("*_gt.txt"):  # TC128
        stem, truth = path.name.removesuffix("_gt.txt"), read_boxes(path, origin=1)
        first = next((int(word) for word in _words(folder / f"{stem}_frames.txt") if word.isdigit()), None)
        yield Sequence(
            folder.name, _footage(folder, first, len(truth)), truth, attributes=_words(folder / f"{stem}_att.txt")
        )
        return
    if (path := folder / "groundtruth.txt").is_file():  # VOT
        tags = tuple(tag.stem for tag in files_in(folder, (".tag", ".label")) if "1" in _words(tag))
        yield Sequence(folder.name, _footage(folder), read_boxes(path, origin=0), origin=0, attributes=tags)


def _uav(root: Path, annotations: Path) -> Iterator[Sequence]:
    """UAV123 cuts several sequences from one video; configSeqs.m says where."""
    if not (root / "configSeqs.m").is_file():
        raise InputError(f"{root} lacks the dataset's configSeqs.m, which gives each sequence's frames")
    pattern = r"'name',\s*'(\w+)'.*?'startFrame',\s*(\d+),\s*'endFrame',\s*(\d+)"
    spans = [(name, int(a), int(b)) for name, a, b in re.findall(pattern, read_text(root / "configSeqs.m"))]
    videos = root / "data_seq" / annotations.name.replace("UAV20L", "UAV123")
    for path in files_in(annotations, (".txt",)):
        truth = read_boxes(path, origin=1)
        first = next((a for name, a, b in spans if name == path.stem and b - a + 1 == len(truth)), 1)
        folder = videos / (path.stem if (videos / path.stem).is_dir() else re.sub(r"_\d+$", "", path.stem))
        if not folder.is_dir():
            raise InputError(f"{folder}, which holds the frames of {path.stem}, is missing")
        flags = zip(UAV_ATTRIBUTES, _words(annotations / "att" / path.name), strict=False)
        attributes = tuple(name for name, flag in flags if flag == "1")
        fps = 10.0 if "10fps" in annotations.name else 0.0
        yield Sequence(path.stem, _footage(folder, first, len(truth)), truth, 1, fps, attributes)


def _with_index(sequences: list[Sequence], root: Path) -> list[Sequence]:
    """An index.csv beside the sequences may give each one's `fps` and `attributes`, by `name`."""
    path = next((path for path in (root / "index.csv", root.parent / "index.csv") if path.is_file()), None)
    if path is None:
        return sequences
    lines = read_text(path).strip().splitlines(keepends=True)
    reader = csv.DictReader(lines, restval="", delimiter=max(",;\t", key="".join(lines[:1]).count))
    reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
    if "name" not in reader.fieldnames:
        raise InputError(f"{path} needs a first line of column names, with `name` among them")
    rows = {row["name"].strip(): row for row in reader}
    described = []
    for sequence in sequences:
        row = rows.get(sequence.name, {})
        try:
            fps = SETTINGS["fps"].parse(row.get("fps", "").strip() or 0)
        except InputError as error:
            raise InputError(f"{path}, {sequence.name}: {error}") from None
        attributes = tuple(row.get("attributes", "").split()) or sequence.attributes
        described.append(replace(sequence, fps=fps or sequence.fps, attributes=attributes))
    return described
