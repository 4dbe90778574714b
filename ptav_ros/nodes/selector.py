"""The trajectory-selection node: update pacing beside the tracker, which it corrects and never delays."""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import NamedTuple

from std_msgs.msg import Header

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import View
from ptav_ros.msg import Selection, TargetBox
from ptav_ros.pacing.ensemble import Ensemble
from ptav_ros.pacing.selecting import SelectingSide
from ptav_ros.ros import stopping, topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.camera import Camera
from ptav_ros.ros.conversions import box_of, nanoseconds
from ptav_ros.trackers import make_tracker

KEPT_PIXELS = 960 * 540  # A window of frames is held in memory, so larger ones are shrunk.
VERIFIED_WITHIN = 1e9  # nanoseconds


class Sample(NamedTuple):
    frame: Frame
    bounds: Box  # the camera's
    target: TargetBox

    @property
    def held(self) -> Box | None:
        tracking = self.target.state == TargetBox.TRACKING
        return box_of(self.target).mapped(self.bounds, self.frame.bounds) if tracking else None

    @property
    def verified(self) -> Box | None:
        checked = nanoseconds(self.target.verified_stamp)
        return self.held if checked and nanoseconds(self.target.header.stamp) - checked < VERIFIED_WITHIN else None


class SelectorNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("selector", ("image_topic", "tracker", "nano", "pacing", "selector."))
        with stopping.at_once(self.destroy_node):
            self._ensemble = Ensemble.configured(self.config, make_tracker(self.config))
        self._frames: deque[tuple[int, Frame]] = deque(maxlen=10)
        self._targets: deque[TargetBox] = deque(maxlen=10)
        # Judging a window takes seconds, so a thread does it while frames go on being collected.
        self._backlog: deque[Sample] = deque(maxlen=self._ensemble.window)
        self._windows = 0
        self._overruns = 0
        self._selections = self.create_publisher(Selection, topics.SELECTION, 1)
        self._camera = Camera(self, self.config.image_topic, self._on_frame)
        self.create_subscription(TargetBox, topics.TARGET_BOX, self._on_target, 10)
        self.every(1.0, self._report)
        self._worker = threading.Thread(target=self._select, daemon=True)
        self._worker.start()

    def _on_frame(self, frame: Frame, header: Header) -> None:
        self._frames.append((nanoseconds(header.stamp), frame))
        self._pair()

    def _on_target(self, target: TargetBox) -> None:
        self._targets.append(target)
        self._pair()

    def _pair(self) -> None:
        frames = dict(self._frames)
        while any(nanoseconds(target.header.stamp) in frames for target in self._targets):
            target = self._targets.popleft()
            if frame := frames.get(nanoseconds(target.header.stamp)):
                self._overruns += len(self._backlog) == self._backlog.maxlen
                kept = Frame(frame.sample(frame.bounds, View.of(frame.bounds, KEPT_PIXELS).size))
                self._backlog.append(Sample(kept, frame.bounds, target))

    def _select(self) -> None:
        side = None
        following = None  # the target, the image's size and the count of overruns that `side` began with
        while not self.finished:
            if not self._backlog:
                time.sleep(0.02)
                continue
            sample = self._backlog.popleft()
            # After an overrun the frames have a gap, so the ensemble starts again from the tracker's box.
            key = sample.target.target_id, sample.bounds, self._overruns
            if side is None or key != following:
                side = SelectingSide(self._ensemble, sample.frame, sample.held) if sample.held else None
                following = key
            elif side.take(sample.frame, sample.verified):
                self._windows += 1
                self._publish(side, sample, list(self._backlog.copy()))

    def _publish(self, side: SelectingSide, last: Sample, since: list[Sample]) -> None:
        box = side.selection([sample.frame for sample in since])
        newest = since[-1] if since else last
        if box and not self.finished and newest.bounds == last.bounds:
            place = [float(value) for value in box.mapped(last.frame.bounds, last.bounds)]
            self._selections.publish(
                Selection(target_id=last.target.target_id, stamp=newest.target.header.stamp, box=place)
            )

    def _report(self) -> None:
        if not self._worker.is_alive() and not self.finished:
            raise RuntimeError("the selection thread has died")
        problems = ["too slow for the camera: lower selector.trackers"] if self._overruns else []
        self.diagnose("ready", problems, {"selections": self._windows, "backlog": len(self._backlog)})
