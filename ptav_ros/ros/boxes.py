"""What the tracker node publishes about each frame."""

from __future__ import annotations

from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.msg import FrameFacts, TargetBox
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import stamp_at, target_message
from ptav_ros.ros.stamps import Stamps


class Boxes:
    def __init__(self, node: BaseNode, side: TrackingSide, stamps: Stamps) -> None:
        self._node = node
        self._side = side
        self._stamps = stamps
        self._facts = node.create_publisher(FrameFacts, topics.FRAME_FACTS, 30)
        self._boxes = node.create_publisher(TargetBox, topics.TARGET_BOX, 30)
        self._regained = node.create_publisher(TargetBox, topics.TARGET_REGAINED, 10)
        self._header = Header()  # the last frame's
        self._regains = 0
        self._verified_frame: int | None = None
        self._verified_stamp = Time()

    def publish(self, frame: Frame, header: Header) -> TargetBox:
        side = self._side
        self._header = header
        repeated, scale = side.facts
        scale = scale if side.tracker.measures_scale else 0.0  # A constant 1 would read as measured and unchanged.
        self._facts.publish(
            FrameFacts(header=header, width=frame.width, height=frame.height, repeated=repeated, scale=float(scale))
        )
        message = self._message(side.estimate, header)
        self._boxes.publish(message)
        if side.regains > self._regains:
            self._regains = side.regains
            self._regained.publish(message)
        return message

    def publish_lost(self) -> None:
        """For when no frame is being tracked. With a simulated clock that is not running, the stamp is the last."""
        if self._side.target_id:
            now = self._node.get_clock().now().nanoseconds
            header = Header(stamp=stamp_at(now) if now else self._header.stamp, frame_id=self._header.frame_id)
            self._boxes.publish(self._message(Estimate(State.LOST), header))

    def _message(self, estimate: Estimate, header: Header) -> TargetBox:
        if self._side.verified_frame != self._verified_frame:
            self._verified_frame = self._side.verified_frame
            self._verified_stamp = stamp_at(self._stamps.of(self._verified_frame))
        return target_message(estimate, header, self._side.target_id, self._verified_stamp)
