"""What the tracker node makes of a frame for viewers, each only while it has a subscriber."""

from __future__ import annotations

from array import array

import cv2
import numpy as np
from sensor_msgs.msg import Image

from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Request, Role
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.media.drawing import annotate
from ptav_ros.msg import Contour, Neighbour, Overlay, TargetBox
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import image_message

PORTRAIT_SIDE = 192  # pixels
PORTRAIT_MARGIN = 1.25  # the portrait's side over the box's longer one
SUBPIXEL_BITS = 4


def portrait(introduction: Request) -> np.ndarray:
    """A square JPEG of the target as it was first given."""
    box = introduction.box
    side = PORTRAIT_MARGIN * max(box.w, box.h)
    window = introduction.windows[Role.CLOSE_UP].window(box.resized(side, side), (PORTRAIT_SIDE, PORTRAIT_SIDE))
    return cv2.imencode(".jpg", window.pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]


class Pictures:
    def __init__(self, node: BaseNode, side: TrackingSide) -> None:
        self._side = side
        self._overlays = node.create_publisher(Overlay, topics.OVERLAY, 5)
        self._masks = node.create_publisher(Image, topics.TARGET_MASK, 1)
        self._annotated = node.create_publisher(Image, "debug_image", 1)

    def publish(self, frame: Frame, target: TargetBox) -> None:
        if self._overlays.get_subscription_count():
            self._overlays.publish(self._overlay(target))
        if self._masks.get_subscription_count():
            self._masks.publish(image_message(self._mask(frame, target), target.header, "mono8"))
        if self._annotated.get_subscription_count():
            self._annotated.publish(image_message(annotate(frame.bgr(), self._side.estimate), target.header))

    def _overlay(self, target: TargetBox) -> Overlay:
        outline = [Contour(points=array("f", polygon.ravel().tolist())) for polygon in self._side.outline]
        neighbours = [
            Neighbour(id=number, box=[float(value) for value in box])
            for number, box in self._side.neighbours.boxes.items()
        ]
        return Overlay(target=target, outline=outline, neighbours=neighbours)

    def _mask(self, frame: Frame, target: TargetBox) -> np.ndarray:
        """An image carries no state, so the mask of a mere candidate is left out."""
        mask = np.zeros((frame.height, frame.width), np.uint8)
        if target.state == TargetBox.TRACKING:
            # OpenCV counts from the first pixel's centre.
            polygons = [np.rint((polygon - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32) for polygon in self._side.outline]
            cv2.fillPoly(mask, polygons, 255, shift=SUBPIXEL_BITS)
        return mask
