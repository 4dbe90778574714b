"""The Python API: a configured tracker and verifier, run over frames in one process."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Request, Row
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import VerifyingSide
from ptav_ros.offline import Delay, live_rows, revised_rows
from ptav_ros.pacing.ensemble import Ensemble
from ptav_ros.pacing.selecting import run_paced
from ptav_ros.trackers import make_tracker
from ptav_ros.verifiers import make_verifier


class Pipeline:
    """Loads the networks once. Each call of `run` is independent of those before it."""

    def __init__(self, config: Config | None = None) -> None:
        self.config = config or Config()
        self.tracker = make_tracker(self.config)
        self.verifier = make_verifier(self.config)
        self.ensemble = Ensemble.configured(self.config, self.tracker) if self.config.pacing != "none" else None

    def run(
        self,
        frames: Iterable[Frame],
        box: Box | None,
        fps: float = 30.0,
        delay: float | Delay = 0.1,
        revised: bool = False,
        times: Iterable[float] | None = None,
        known: Request | None = None,
    ) -> Iterator[Row]:
        """Track from `box` on the first frame, with the verifier's replies `delay` seconds late.

        A target that is `known` by a stored introduction is resumed at `box` or, without one, searched for.
        """
        if box and revised and self.ensemble and not self.verifier:
            return run_paced(self.ensemble, frames, box)
        tracking = TrackingSide(self.tracker, self.config.loop, unverified=self.verifier is None)
        verifying = VerifyingSide(self.verifier) if self.verifier else None
        rows = live_rows(tracking, verifying, frames, box, fps, delay, self.ensemble, times, known)
        return revised_rows(tracking, rows) if revised else rows
