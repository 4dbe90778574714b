"""The tracker node: a box for every frame."""

from __future__ import annotations

import contextlib
import gc
import random
import time

from std_msgs.msg import Header

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import State
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.msg import Selection
from ptav_ros.ros import stopping, topics
from ptav_ros.ros.boxes import Boxes
from ptav_ros.ros.camera import Camera
from ptav_ros.ros.conversions import nanoseconds
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.ros.links import VerifierLink
from ptav_ros.ros.pictures import Pictures
from ptav_ros.ros.stamps import Stamps
from ptav_ros.ros.stored import RestartCopy
from ptav_ros.ros.stream_time import StreamClock
from ptav_ros.ros.targeting import Targeting
from ptav_ros.trackers import make_tracker

USES = ("image_topic", "box", "tracker", "verifier", "shared_verifier", "nano", "camera_", "compress", "loop.")


class TrackerNode(ManagedNode):
    # These exist while the node is configured,
    _side: TrackingSide
    _boxes: Boxes
    _pictures: Pictures
    _targeting: Targeting
    # and this one while it is active.
    _camera: Camera

    def __init__(self) -> None:
        super().__init__("tracker", USES)
        self._stream = StreamClock()
        self._stamps = Stamps()
        self._restart_copy = RestartCopy()
        self._verifier: VerifierLink | None = None

    def configure(self) -> None:
        config = self.config
        with stopping.at_once(self.destroy_node):
            tracker = make_tracker(config)
        # A random first id, so that a verifier takes no other tracker's target for ours, nor one from before a restart.
        first_id = random.randrange(1, 2**31)
        self._side = TrackingSide(tracker, config.loop, first_id, unverified=config.verifier == "none")
        self._stamps = Stamps()
        self._boxes = Boxes(self, self._side, self._stamps)
        self._pictures = Pictures(self, self._side)
        self._targeting = Targeting(self, self._side, self._stamps, self._restart_copy, self._ask)
        gc.freeze()  # A full collection over Numba's objects would take several frames.

    def activate(self) -> None:
        if self.config.verifier != "none":
            self._verifier = VerifierLink(self, self._side)
        self._targeting.open()
        self.create_subscription(Selection, topics.SELECTION, self._on_selection, 1)
        self._camera = Camera(self, self.config.image_topic, self._on_frame)
        self.every(0.1, self._watch_camera)

    def deactivate(self) -> None:
        self._boxes.publish_lost()
        self._side.cut()
        self._targeting.close()
        self._verifier = None
        del self._camera

    def cleanup(self) -> None:
        if self._side.target_id and not self.finished:  # A process that is ending leaves the target to the next.
            self._targeting.clear()
        del self._side, self._boxes, self._pictures, self._targeting
        gc.unfreeze()

    def parameters_changed(self) -> None:
        if self.configured:
            self._side.config = self.config.loop

    def _on_frame(self, frame: Frame, header: Header) -> None:
        side = self._side
        stamp = nanoseconds(header.stamp)
        if self._stream.goes_back(stamp) or self._camera_stopped():
            side.cut()
        had_target = side.target_id
        side.track(frame, self._stream.advance(stamp, time.monotonic()))
        assert side.history.newest
        self._stamps.add(side.history.newest.number, stamp, kept=len(side.history))
        if had_target and not side.target_id:
            self.get_logger().warning(f"The image changed shape, to {frame.width}x{frame.height}: set the target again")
            self._targeting.clear()
        self._targeting.begin()
        target = self._boxes.publish(frame, header)
        self._ask()
        self._pictures.publish(frame, target)  # last, so that no box or request waits for them

    def _ask(self) -> None:
        if self._verifier:
            self._verifier.ask()

    def _camera_stopped(self) -> bool:
        return self._stream.silence(time.monotonic()) > self.config.camera_timeout

    def _watch_camera(self) -> None:
        if self._camera_stopped():
            self._boxes.publish_lost()

    def _on_selection(self, message: Selection) -> None:
        with contextlib.suppress(InputError):  # Its frame has left the history.
            frame = self._stamps.frame_at(nanoseconds(message.stamp))
            self._side.adopt(message.target_id, frame, Box(*message.box.tolist()))

    def report(self) -> None:
        side = self._side
        problems, values = self._camera.report()
        state = State.LOST if side.target_id and self._camera_stopped() else side.estimate.state
        verified = side.is_verified(self._stream.time)
        if side.target_id and not verified:
            problems.append(f"unverified: {self._verifier.why_silent() if self._verifier else 'there is no verifier'}")
        values |= {"state": state.name, "verified": verified, "corrections": side.corrections}
        if self._verifier:
            values |= self._verifier.report()
        self.diagnose(state.name, problems, values)
