"""The default verifier: SAM says where an object's edges are, and DINOv2 and colour say whether it is the target."""

from __future__ import annotations

from collections.abc import Callable

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.loop.messages import Request
from ptav_ros.loop.verifying import Verifier
from ptav_ros.networks.interfaces import Embedder, Segmenter
from ptav_ros.verifiers import picking
from ptav_ros.verifiers.fusion.appearance import SQUARE_GRID, TALL_GRID
from ptav_ros.verifiers.fusion.detector import CELLS, Tiler
from ptav_ros.verifiers.fusion.observe import Observer, Recorder
from ptav_ros.verifiers.fusion.score import Score
from ptav_ros.verifiers.fusion.target import FusionTarget


class Fusion(Verifier):
    """With no `embedder` this is the `sam2` verifier."""

    def __init__(self, segmenter: Segmenter, embedder: Embedder | None, score: Score, rests: bool) -> None:
        self._rests = rests
        self._segmenter = segmenter
        self._embedder = embedder
        self._tiler = Tiler(embedder) if embedder else None
        self.score = score
        #: Is told of every candidate that is scored, for calibration.
        self.recorder: Recorder | None = None

    def warm_up(self) -> None:
        self._segmenter.warm_up()
        if embedder := self._embedder:
            for rows, columns in (TALL_GRID, SQUARE_GRID, (CELLS, CELLS)):
                embedder.warm_up(rows * embedder.stride, columns * embedder.stride)

    def pick(self, image: Window, x: float, y: float, pause: Callable[[], object] = lambda: None) -> Box:
        return picking.pick(self._segmenter, image, x, y, pause)

    def introduce(self, request: Request) -> FusionTarget:
        observer = Observer(self._segmenter, self._embedder, self.score, request, self.recorder)
        return FusionTarget(observer, self._tiler, request, self._rests)
