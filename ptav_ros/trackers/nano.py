"""NanoTrack (Chu, 2022), a small Siamese network, from ONNX files that the user supplies."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.trackers.base import Tracker, TrackerState, confidence_of, located

TEMPLATE_SIDE = 127
SEARCH_SIDE = 255
STRIDE = 16
CHANGE_PENALTY = 0.14
CENTRE_WEIGHT = 0.455
SIZE_RATE = 0.35
DOUBTFUL_SCORE = 0.7


@dataclass(frozen=True, eq=False)
class NanoState(TrackerState):
    template: np.ndarray


def _model_files(folder: Path) -> tuple[Path, Path]:
    """A backbone and its head; the last by name, which is the newest version, where there are several."""
    for backbone in sorted(folder.glob("*backbone*.onnx"), reverse=True):
        if (head := backbone.with_name(backbone.name.replace("backbone", "head"))).is_file():
            return backbone, head
    raise InputError(
        f"the nano tracker needs NanoTrack's *backbone*.onnx and *head*.onnx, and {folder.resolve()} has no such pair: "
        "set nano_weights to their folder"
    )


def _context(w: np.ndarray | float, h: np.ndarray | float) -> np.ndarray:
    """The side of the square that holds a box and its context."""
    return np.sqrt((w + (w + h) / 2) * (h + (w + h) / 2))


class Nano(Tracker[NanoState]):
    measures_scale = True

    def __init__(self, folder: Path) -> None:
        backbone, head = _model_files(folder)
        try:
            # One copy for each input size, since OpenCV plans a network again whenever that changes.
            self._backbones = {side: cv2.dnn.readNet(str(backbone)) for side in (TEMPLATE_SIDE, SEARCH_SIDE)}
            self._head = cv2.dnn.readNet(str(head))
        except cv2.error as error:
            raise InputError(f"OpenCV cannot load {backbone} and {head.name}: {error.err}") from None

    def _describe(self, frame: Frame, box: Box, side: int) -> np.ndarray:
        reach = float(_context(box.w, box.h)) * side / TEMPLATE_SIDE
        network = self._backbones[side]
        network.setInput(cv2.dnn.blobFromImage(frame.sample(box.resized(reach, reach), (side, side), padded=True)))
        return network.forward().copy()

    def start(self, frame: Frame, box: Box) -> NanoState:
        return NanoState(box, 1.0, self._describe(frame, box, TEMPLATE_SIDE))

    def locate(self, state: NanoState, frame: Frame) -> NanoState:
        box = state.box
        self._head.setInput(state.template, "input1")
        self._head.setInput(self._describe(frame, box, SEARCH_SIDE), "input2")
        (logits,), (distances,) = self._head.forward(["output1", "output2"])
        scores = 0.5 + 0.5 * np.tanh((logits[1] - logits[0]) / 2)
        cells = len(scores)
        pixel = float(_context(box.w, box.h)) / TEMPLATE_SIDE
        left, up, right, down = np.maximum(distances, 1e-3) * pixel
        w, h = left + right, up + down
        size_change = np.abs(np.log(_context(w, h) / _context(box.w, box.h)))
        shape_change = np.abs(np.log(w / h) - math.log(box.w / box.h))
        penalised = scores * np.exp(-CHANGE_PENALTY * (np.exp(size_change + shape_change) - 1))
        ranked = (1 - CENTRE_WEIGHT) * penalised + CENTRE_WEIGHT * np.outer(np.hanning(cells), np.hanning(cells))
        at = divmod(int(ranked.argmax()), cells)
        row, column = at
        rate = SIZE_RATE * float(penalised[at])
        found = Box.around(
            box.cx + (column - cells // 2) * STRIDE * pixel + float(right[at] - left[at]) / 2,
            box.cy + (row - cells // 2) * STRIDE * pixel + float(down[at] - up[at]) / 2,
            box.w + rate * (float(w[at]) - box.w),
            box.h + rate * (float(h[at]) - box.h),
        )
        return located(state, found.confined(frame.bounds), confidence_of(float(scores[at]), DOUBTFUL_SCORE))

    def learn(self, state: NanoState, frame: Frame) -> NanoState:
        """NanoTrack keeps its first template."""
        return state
