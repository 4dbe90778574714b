"""The tracker node: a box for every frame."""

from __future__ import annotations

import contextlib
import gc
import random
import time

from builtin_interfaces.msg import Time
from cv_bridge import CvBridge
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from ptav_ros.box import Box, parse_box
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.media.drawing import annotate
from ptav_ros.msg import FrameFacts, Selection, TargetBox
from ptav_ros.ros import stopping, topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.camera import Camera
from ptav_ros.ros.clicks import Clicks
from ptav_ros.ros.conversions import box_of, nanoseconds, stamp_at, target_message
from ptav_ros.ros.links import VerifierLink
from ptav_ros.ros.services import offer
from ptav_ros.ros.stamps import Stamps
from ptav_ros.ros.stored import StoredTargets
from ptav_ros.srv import SetTarget, TargetFile
from ptav_ros.trackers import make_tracker


class TrackerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__(
            "tracker", ("image_topic", "box", "tracker", "verifier", "nano", "camera_", "compress", "loop.")
        )
        config = self.config
        with stopping.at_once(self.destroy_node):
            tracker = make_tracker(config)
        # A random first id, so that a verifier cannot take a restarted tracker's target for one that it knows.
        self.side = TrackingSide(
            tracker, config.loop, first_id=random.randrange(1, 2**31), unverified=config.verifier == "none"
        )
        self._stamps = Stamps()
        self._header = Header()
        self._verified: tuple[int | None, Time] = None, Time()
        self._verifier = VerifierLink(self, self.side) if config.verifier != "none" else None
        self._stored = StoredTargets(self.side, can_search=self._verifier is not None)
        self._first_box = parse_box(config.box) if config.box and not self._stored.restarted else None
        self._boxes = self.create_publisher(TargetBox, topics.TARGET_BOX, 30)
        self._facts = self.create_publisher(FrameFacts, topics.FRAME_FACTS, 30)
        self._pictures = self.create_publisher(Image, "debug_image", 1)
        self._size, self._sizes = CameraInfo(), self.create_publisher(CameraInfo, topics.IMAGE_SIZE, topics.LATEST)
        self._bridge = CvBridge()
        self._clicks = Clicks(self, self.side.history, self._stamps, self._set_target)
        self.create_subscription(Selection, topics.SELECTION, self._on_selection, 1)
        self._camera = Camera(self, config.image_topic, self._on_frame)
        offer(self, SetTarget, "set_target", self._on_set_target)
        offer(self, Trigger, "clear_target", lambda *_: self._clear_target())
        offer(self, TargetFile, "save_target", lambda request, _: self._stored.save(request.name))
        offer(self, TargetFile, "load_target", lambda request, _: self._load_target(request.name))
        self.every(0.1, self._watch_camera)
        self.every(1.0, self._report)
        gc.freeze()  # A full collection over Numba's objects would take several frames.

    def _on_frame(self, frame: Frame, header: Header) -> None:
        stamp, side = nanoseconds(header.stamp), self.side
        if self._stamps.goes_back(stamp):
            side.cut()
        if (frame.width, frame.height) != (self._size.width, self._size.height):
            self._size = CameraInfo(header=header, width=frame.width, height=frame.height)
            self._sizes.publish(self._size)
        had_target = side.target_id
        side.track(frame, time.monotonic())
        if had_target and not side.target_id:
            self.get_logger().warning(f"The image changed shape, to {frame.width}x{frame.height}: set the target again")
        assert side.history.newest
        self._stamps.add(side.history.newest.number, stamp, kept=len(side.history))
        self._header = header
        if self._first_box:
            box, self._first_box = self._first_box, None
            try:
                side.set_target(box)
            except InputError as error:
                self.get_logger().error(f"No target was set: {error}")
        self._stored.resume()
        self._facts.publish(FrameFacts(header=header, width=frame.width, height=frame.height, scale=1.0))
        self._publish(side.estimate, header)
        if self._verifier:
            self._verifier.ask()
        self._stored.keep()
        if self._pictures.get_subscription_count():
            picture = self._bridge.cv2_to_imgmsg(annotate(frame.bgr(), side.estimate), "bgr8")
            picture.header = header
            self._pictures.publish(picture)

    def _publish(self, estimate: Estimate, header: Header) -> None:
        number = self.side.verified_frame
        if number != self._verified[0]:
            self._verified = number, stamp_at(self._stamps.of(number))
        self._boxes.publish(target_message(estimate, header, self.side.target_id, self._verified[1]))

    def _camera_stopped(self) -> bool:
        newest = self.side.history.newest
        return newest is not None and time.monotonic() - newest.time > self.config.camera_timeout

    def _watch_camera(self) -> None:
        if self.side.target_id and self._camera_stopped():
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._header.frame_id)
            self._publish(Estimate(State.LOST), header)

    def _on_set_target(self, request: SetTarget.Request, response: SetTarget.Response) -> None:
        self._set_target(box_of(request), self._stamps.frame_at(nanoseconds(request.stamp)))
        response.target_id = self.side.target_id

    def _set_target(self, box: Box, frame: int | None) -> None:
        self.side.set_target(box, frame)
        self._target_changed()

    def _load_target(self, name: str) -> None:
        self._stored.load(name)
        self._target_changed()

    def _clear_target(self) -> None:
        self.side.clear_target()
        self._target_changed()

    def _target_changed(self) -> None:
        self._first_box = None
        self._clicks.cancel()
        self._stored.keep(changed=True)
        if self._verifier:
            self._verifier.ask()

    def _on_selection(self, message: Selection) -> None:
        with contextlib.suppress(InputError):  # Its frame has left the history.
            self.side.adopt(
                message.target_id, self._stamps.frame_at(nanoseconds(message.stamp)), Box(*message.box.tolist())
            )

    def _report(self) -> None:
        problems, values = self._camera.report()
        state = State.LOST if self.side.target_id and self._camera_stopped() else self.side.estimate.state
        verified = self.side.is_verified(time.monotonic())
        if self.side.target_id and not verified:
            problems.append(
                "unverified: " + ("the verifier is not answering" if self._verifier else "there is no verifier")
            )
        values |= {"state": state.name, "verified": verified, "corrections": self.side.corrections}
        self.diagnose(state.name, problems, values | (self._verifier.report() if self._verifier else {}))
