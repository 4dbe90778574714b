"""The bridge node: a `vision_msgs` detection becomes the target, and the target becomes a detection."""

from __future__ import annotations

from typing import Any

from ptav_ros.msg import TargetBox
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.optional import require
from ptav_ros.srv import SetTarget


class BridgeNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("bridge", ("bridge",))
        self._types = require("vision_msgs.msg", "bridge:=true")
        self._labels: dict[int, str] = {}
        self._detections = self.create_publisher(self._types.Detection2DArray, "target_detections", 10)
        self._set_target = self.create_client(SetTarget, "set_target")
        self.create_subscription(self._types.Detection2D, "set_target_detection", self._on_detection, 1)
        self.create_subscription(TargetBox, topics.TARGET_BOX, self._on_target, 10)

    def _on_detection(self, detection: Any) -> None:
        if not self._set_target.service_is_ready():
            self.get_logger().warning("Ignored a detection: the tracker is not running")
            return
        best = max(detection.results, key=lambda result: result.hypothesis.score, default=None)
        request = SetTarget.Request(
            center_x=detection.bbox.center.position.x,
            center_y=detection.bbox.center.position.y,
            width=detection.bbox.size_x,
            height=detection.bbox.size_y,
            stamp=detection.header.stamp,
        )

        def done(future: Any) -> None:
            response = future.result()
            if response.success:
                self._labels = {response.target_id: best.hypothesis.class_id} if best else {}
            else:
                self.get_logger().warning(f"The detection was refused: {response.message}")

        self._set_target.call_async(request).add_done_callback(done)

    def _on_target(self, target: TargetBox) -> None:
        """A detection has no state, so only TRACKING gives one."""
        array = self._types.Detection2DArray(header=target.header)
        if target.state == TargetBox.TRACKING:
            result = self._types.ObjectHypothesisWithPose()
            result.hypothesis.class_id = self._labels.get(target.target_id, "target")
            result.hypothesis.score = target.confidence
            detection = self._types.Detection2D(header=target.header, id=str(target.target_id), results=[result])
            box = detection.bbox
            box.center.position.x, box.center.position.y = target.center_x, target.center_y
            box.size_x, box.size_y = target.width, target.height
            array.detections = [detection]
        self._detections.publish(array)
