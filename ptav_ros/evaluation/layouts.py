"""Annotated sequences, in the layouts in which OTB, TC128, UAV123, VOT, LaSOT, GOT-10k and MOTChallenge come."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ptav_ros.errors import InputError
from ptav_ros.evaluation.annotations import read_boxes, read_text
from ptav_ros.evaluation.mot import MotVideo, is_mot
from ptav_ros.evaluation.sequence import Mark, Sequence
from ptav_ros.media.folders import files_in, images_in, natural_key
from ptav_ros.media.sources import IMAGE_FOLDERS
from ptav_ros.settings import SETTINGS

# The OTB sequences whose folders hold more images than were annotated, with the first annotated image.
OTB_FIRST_FRAMES = {"David": 300, "Diving": 1, "Football1": 1, "Freeman3": 1, "Freeman4": 1}
GOT10K_FPS = 10.0
UAV_ATTRIBUTES = ("SV", "ARC", "LR", "FM", "FOC", "POC", "OV", "BC", "IV", "VC", "CM", "SOB")


def folders_in(parent: Path) -> list[Path]:
    return sorted((path for path in parent.glob("*") if path.is_dir()), key=natural_key)


def sequences_below(folder: Path, depth: int) -> list[Sequence]:
    """LaSOT has a folder for each class, and VOT's workspace and MOTChallenge one above their sequences."""
    found = list(sequences_in(folder))
    return (
        found if found or not depth else [s for inner in folders_in(folder) for s in sequences_below(inner, depth - 1)]
    )


def _video_of(name: str) -> str:
    """OTB and UAV123 number the targets or the parts of one video: Jogging-1, group2_3."""
    return re.sub(r"[-_.]\d$", "", name)


def parse_rate(text: str, where: object) -> float:
    try:
        return float(SETTINGS["fps"].parse(text or 0))
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _footage(folder: Path, first: int | None = None, count: int = 0) -> Path | tuple[Path, ...]:
    """A folder's images, or `count` of them from the one numbered `first`; the folder itself if it has a video."""
    inner = next((folder / name for name in IMAGE_FOLDERS if (folder / name).is_dir()), folder)
    images = images_in(inner)
    if len(images) <= 1:
        return folder
    if first is not None and len(images) != count:
        images = [path for path in images if first <= int(re.sub(r"\D", "", path.stem) or -1) < first + count]
    return tuple(images)


def _words(path: Path) -> tuple[str, ...]:
    return tuple(re.findall(r"[\w-]+", read_text(path))) if path.is_file() else ()


def sequences_in(folder: Path) -> Iterator[Sequence]:
    annotated = sorted(folder.glob("groundtruth_rect*.txt"))
    targets = [path for path in annotated if read_text(path).strip()]  # OTB's Human4 has an empty one beside its own.
    if annotated and not targets:
        raise InputError(f"{annotated[0]} is empty")
    for path in targets:  # OTB
        truth = read_boxes(path, origin=1)
        name = folder.name + (path.stem.removeprefix("groundtruth_rect") if len(targets) > 1 else "")
        footage = _footage(folder, OTB_FIRST_FRAMES.get(folder.name), len(truth))
        yield Sequence(name, footage, truth, attributes=_words(folder / "attrs.txt"), video=_video_of(name))
    if targets:
        return
    for path in folder.glob("*_gt.txt"):  # TC128
        stem = path.name.removesuffix("_gt.txt")
        truth = read_boxes(path, origin=1)
        first = next((int(word) for word in _words(folder / f"{stem}_frames.txt") if word.isdigit()), None)
        yield Sequence(
            folder.name, _footage(folder, first, len(truth)), truth, attributes=_words(folder / f"{stem}_att.txt")
        )
        return
    if is_mot(folder):
        yield from MotVideo(folder).everyone()
    elif (folder / "full_occlusion.txt").is_file():
        yield _lasot(folder)
    elif (folder / "absence.label").is_file():
        yield _got10k(folder)
    elif (folder / "groundtruth.txt").is_file():
        yield _vot(folder)


def _labels(path: Path, count: int) -> np.ndarray:
    """A whole number a frame."""
    words = _words(path)
    if len(words) != count or not all(word.isdecimal() for word in words):
        raise InputError(f"{path} needs a whole number for each of {count} frames, and has {len(words)} entries")
    return np.array([int(word) for word in words])


def _property(path: Path, pattern: str) -> str:
    match = re.search(pattern, read_text(path), re.MULTILINE | re.IGNORECASE) if path.is_file() else None
    return match[1] if match else ""


def _lasot(folder: Path) -> Sequence:
    truth = read_boxes(folder / "groundtruth.txt", origin=1)
    truth[_labels(folder / "out_of_view.txt", len(truth)) > 0] = np.nan
    hidden = _labels(folder / "full_occlusion.txt", len(truth)) > 0
    return Sequence(folder.name, _footage(folder), truth, marks=np.where(hidden, Mark.HIDDEN, 0).astype(np.uint8))


def _got10k(folder: Path) -> Sequence:
    """`cover` grades the visible share from 0 to 8. The toolkit scores the frames above 0."""
    truth = read_boxes(folder / "groundtruth.txt", origin=0)
    truth[_labels(folder / "absence.label", len(truth)) > 0] = np.nan
    cover = _labels(folder / "cover.label", len(truth))
    marks = np.select([cover == 0, cover < 6], [Mark.HIDDEN, Mark.OBSCURED]).astype(np.uint8)
    info = folder / "meta_info.ini"
    fps = parse_rate(_property(info, r"^\s*anno_fps\s*:\s*(.*?)\s*(?:Hz)?\s*$"), info) or GOT10K_FPS
    return Sequence(folder.name, _footage(folder), truth, origin=0, stated_fps=fps, marks=marks)


def _vot(folder: Path) -> Sequence:
    tags = tuple(tag.stem for tag in files_in(folder, (".tag", ".label")) if "1" in _words(tag))
    fps = parse_rate(_property(folder / "sequence", r"^\s*fps\s*=(.*)$").strip(), folder / "sequence")
    truth = read_boxes(folder / "groundtruth.txt", origin=0)
    return Sequence(folder.name, _footage(folder), truth, origin=0, stated_fps=fps, attributes=tags)


def uav_sequences(root: Path, annotations: Path) -> Iterator[Sequence]:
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
        yield Sequence(path.stem, _footage(folder, first, len(truth)), truth, 1, fps, attributes, folder.name)
