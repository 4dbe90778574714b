"""One target's annotated frames."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntFlag
from functools import cached_property
from pathlib import Path

import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media.folders import Images
from ptav_ros.media.source import Annotatable
from ptav_ros.media.sources import open_footage


class Mark(IntFlag):
    """What is known of a frame, beside its box."""

    HIDDEN = 1  # the target has a labelled box, but cannot be seen
    OBSCURED = 2  # it is partly covered or cut off, so this is no frame to start on
    BLACK = 4  # the tracker is shown a black image
    UNSCORED = 8


@dataclass(frozen=True, eq=False)
class Sequence:
    name: str
    footage: Path | tuple[Path, ...]  # a video or its folder, or the images
    truth: np.ndarray  # frames x 4, from 0, NaN where the target has no labelled box
    origin: int = 1  # the dataset's number for the first pixel
    stated_fps: float = 0.0  # 0 for the footage's own
    attributes: tuple[str, ...] = ()
    video: str = ""  # Sequences of one video are not independent. By default, the name.
    marks: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))  # a Mark a frame; by default, none
    numbers: range | None = None  # the footage's frames that are used, from 0; by default all, in order
    edits: tuple[Callable[[np.ndarray], np.ndarray], ...] = ()  # applied to each image, in order
    start: Box | None = None  # given to the tracker in place of the first labelled box
    variant: tuple[str, ...] = ()  # the names of the transformations that made this sequence

    def __post_init__(self) -> None:
        object.__setattr__(self, "video", self.video or self.name)
        if not len(self.marks):
            object.__setattr__(self, "marks", np.zeros(len(self.truth), np.uint8))

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def label(self) -> str:
        """Tells a sequence from its variants, and is its path among the results."""
        return f"{'+'.join(self.variant)}/{self.name}" if self.variant else self.name

    @property
    def first_box(self) -> Box:
        return self.start or Box(*self.truth[0].tolist())

    @property
    def fps(self) -> float:
        return self.stated_fps or self.source.fps

    @property
    def seconds(self) -> float:
        return len(self) / self.fps

    def marked(self, mark: Mark) -> np.ndarray:
        return (self.marks & int(mark)) != 0

    @property
    def visible(self) -> np.ndarray:
        return ~np.isnan(self.truth[:, 0]) & ~self.marked(Mark.HIDDEN | Mark.BLACK)

    @property
    def visible_truth(self) -> np.ndarray:
        """The boxes, with NaN wherever the target cannot be seen."""
        return np.where(self.visible[:, None], self.truth, np.nan)

    @cached_property
    def source(self) -> Annotatable:
        return open_footage(self.footage) if isinstance(self.footage, Path) else Images(self.footage)

    @cached_property
    def bounds(self) -> Box:
        return next(self.frames()).bounds

    def cut(self, part: slice) -> Sequence:
        """Some of the frames, at the pace of the original."""
        return replace(
            self,
            truth=self.truth[part],
            marks=self.marks[part],
            numbers=(self.numbers or range(len(self)))[part],
            stated_fps=self.fps / abs(part.step or 1),
            start=None if part.indices(len(self))[0] else self.start,
        )

    def frames(self) -> Iterator[Frame]:
        """Wholly decoded, so that a tracker's time does not depend on how the footage is stored."""
        black = self.marked(Mark.BLACK)
        count = 0
        for count, frame in enumerate(self.source.pick(self.numbers), 1):
            if count <= len(self):
                image = frame.bgr()
                for edit in self.edits:
                    image = edit(image)
                yield Frame(np.zeros_like(image) if black[count - 1] else image)
        self.check_count(count)  # Only now, since a video's header can be wrong.

    def check_count(self, frames: int) -> None:
        if frames != len(self):
            raise InputError(f"{self.name} has {frames} frames but {len(self)} lines of ground truth")
