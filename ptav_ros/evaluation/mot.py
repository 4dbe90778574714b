"""MOTChallenge videos, in which everyone is labelled, as single-target sequences."""

from __future__ import annotations

import configparser
from pathlib import Path

import numpy as np

from ptav_ros.box import MIN_SIDE
from ptav_ros.errors import InputError
from ptav_ros.evaluation.annotations import read_numbers, read_text
from ptav_ros.evaluation.sequence import Mark, Sequence
from ptav_ros.media.folders import images_in

# The columns of gt.txt. Since MOT16 there are nine; MOT15 has ten, of which the last three are a place in the world.
FRAME, ID, BOX, CONSIDERED, CLASS, VISIBLE = 0, 1, slice(2, 6), 6, 7, 8
PEDESTRIAN = 1
HIDDEN_BELOW = 0.1
OBSCURED_BELOW = 0.7
SHORTEST = 2.0  # seconds, of a track that is taken without being asked for


def is_mot(folder: Path) -> bool:
    return (folder / "gt/gt.txt").is_file()


def _read_info(path: Path) -> tuple[float, int, int, int, str]:
    """The frame rate, the number of frames, their width and height, and the folder that holds them."""
    if not path.is_file():
        raise InputError(f"{path}, which gives the video's rate and size, is missing")
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string("\n".join(line.strip() for line in read_text(path).splitlines()), str(path))
        fps = parser.getfloat("Sequence", "frameRate")
        length, width, height = (parser.getint("Sequence", key) for key in ("seqLength", "imWidth", "imHeight"))
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{path} needs numbers for frameRate, seqLength, imWidth and imHeight: {error}") from None
    if not (0 < fps <= 1000 and 0 < length <= 10**7 and min(width, height) > 0):
        raise InputError(f"{path} has a frameRate, seqLength, imWidth or imHeight that is out of range")
    return fps, length, width, height, parser.get("Sequence", "imDir", fallback="img1")


class MotVideo:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self._path = folder / "gt/gt.txt"
        self._fps, self._length, width, height, images = _read_info(folder / "seqinfo.ini")
        self._footage = tuple(images_in(folder / images)) if (folder / images).is_dir() else folder
        self._rows = read_numbers(self._path, "frame,id,x,y,w,h", columns=range(6, 11))
        self._check()
        self._has_visibility = self._rows.shape[1] == VISIBLE + 1
        labelled = self._rows[:, BOX]
        starts = np.clip(labelled[:, :2] - 1, 0, [width, height])
        ends = np.clip(labelled[:, :2] - 1 + labelled[:, 2:], 0, [width, height])
        self._boxes = np.hstack([starts, ends - starts])

    def _check(self) -> None:
        keys = self._rows[:, [FRAME, ID]]
        if (keys % 1).any() or keys[:, FRAME].min() < 1 or keys[:, FRAME].max() > self._length:
            raise InputError(f"{self._path}: ids must be whole numbers, and frames from 1 to {self._length}")
        pairs, counts = np.unique(keys.astype(int), axis=0, return_counts=True)
        for frame, track_id in pairs[counts > 1]:
            raise InputError(f"{self._path} has two boxes for id {track_id} on frame {frame}")
        if isinstance(self._footage, tuple) and len(self._footage) != self._length:
            raise InputError(f"{self.name} has {len(self._footage)} frames but a seqLength of {self._length}")

    def _shown(self, row: int) -> float:
        """The share of a box in view. Unless labelled, what is in the image and behind nobody whose feet are lower."""
        if self._has_visibility:
            return float(self._rows[row, VISIBLE])
        box = self._boxes[row]
        others = self._boxes[self._rows[:, FRAME] == self._rows[row, FRAME]]
        nearer = others[others[:, 1] + others[:, 3] > box[1] + box[3]]
        shared = np.minimum(nearer[:, :2] + nearer[:, 2:], box[:2] + box[2:]) - np.maximum(nearer[:, :2], box[:2])
        covered = shared.clip(0).prod(1).max(initial=0)
        return float((box[2:].prod() - covered) / self._rows[row, BOX][2:].prod())

    def track(self, track_id: int, name: str) -> Sequence:
        """One id over the whole video. Where it has no line, the target is gone."""
        if track_id not in self._rows[:, ID]:
            raise InputError(f"{self._path} has no id {track_id}")
        truth = np.full((self._length, 4), np.nan)
        marks = np.zeros(self._length, np.uint8)
        for row in np.flatnonzero((self._rows[:, ID] == track_id) & (self._boxes[:, 2:] > 0).all(1)):
            number = int(self._rows[row, FRAME]) - 1
            shown = self._shown(row)
            truth[number] = self._boxes[row]
            if shown < HIDDEN_BELOW and self._has_visibility:
                marks[number] = Mark.HIDDEN
            elif shown < OBSCURED_BELOW or self._boxes[row, 2:].min() < MIN_SIDE:
                marks[number] = Mark.OBSCURED
        return Sequence(name, self._footage, truth, stated_fps=self._fps, video=self.name, marks=marks)

    def everyone(self) -> list[Sequence]:
        """Each pedestrian, from their first clear view to their last box."""
        rows = self._rows[self._rows[:, CLASS] == PEDESTRIAN] if self._has_visibility else self._rows
        if rows.shape[1] > CONSIDERED:
            rows = rows[rows[:, CONSIDERED] != 0]
        sequences = []
        for track_id in np.unique(rows[:, ID]).astype(int):
            whole = self.track(track_id, f"{self.name}_id{track_id}")
            clear = np.flatnonzero(whole.visible & ~whole.marked(Mark.OBSCURED))
            if len(clear):
                last = np.flatnonzero(~np.isnan(whole.truth[:, 0]))[-1]
                sequences.append(whole.cut(slice(int(clear[0]), int(last) + 1)))
        return [sequence for sequence in sequences if sequence.seconds >= SHORTEST]
