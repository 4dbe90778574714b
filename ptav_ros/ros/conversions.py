"""Between the core's values and ROS messages."""

from __future__ import annotations

import itertools
from array import array
from typing import Any

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ptav_ros import msg
from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.loop.messages import (
    Estimate,
    Feedback,
    Finding,
    Lesson,
    Neighbour,
    Polygon,
    Request,
    Role,
    State,
    Verdict,
    View,
)

JPEG_QUALITY = 60


def nanoseconds(stamp: Time) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def stamp_at(nanos: int) -> Time:
    return Time(sec=nanos // 10**9, nanosec=nanos % 10**9)


def as_bytes(values: np.ndarray) -> array[int]:
    """The one type that a message's `data` takes without checking each byte."""
    data = array("B")
    data.frombytes(np.ascontiguousarray(values).data.cast("B"))
    return data


def image_message(pixels: np.ndarray, header: Header, encoding: str = "bgr8") -> Image:
    height, width = pixels.shape[:2]
    return Image(
        header=header, height=height, width=width, encoding=encoding, step=pixels[0].nbytes, data=as_bytes(pixels)
    )


def box_fields(box: Box) -> dict[str, float]:
    return {"center_x": float(box.cx), "center_y": float(box.cy), "width": float(box.w), "height": float(box.h)}


def box_of(message: Any) -> Box:
    return Box.around(message.center_x, message.center_y, message.width, message.height)


def target_message(estimate: Estimate, header: Header, target_id: int, verified: Time) -> msg.TargetBox:
    return msg.TargetBox(
        header=header,
        target_id=target_id,
        state=int(estimate.state),
        confidence=float(estimate.confidence),
        verified_stamp=verified,
        **(box_fields(estimate.box) if estimate.box else {}),
    )


def estimate_of(message: msg.TargetBox) -> Estimate:
    return Estimate(State(message.state), box_of(message) if message.width else None, message.confidence)


def _floats(box: Box | None) -> list[float]:
    return [float(value) for value in box or ()]


def _box(values: Any) -> Box:
    return Box(*map(float, values))


def window_message(window: Window, jpeg: bool, role: Role = Role.CLOSE_UP) -> msg.Window:
    height, width = window.pixels.shape[:2]
    data = cv2.imencode(".jpg", window.pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1] if jpeg else window.pixels
    return msg.Window(
        region=_floats(window.region), width=width, height=height, jpeg=jpeg, data=as_bytes(data), role=int(role)
    )


def window_of(message: msg.Window) -> Window:
    data = np.frombuffer(message.data, np.uint8)
    pixels = cv2.imdecode(data, cv2.IMREAD_COLOR) if message.jpeg else data
    return Window(_box(message.region), pixels.reshape(message.height, message.width, 3))


def _neighbour_messages(neighbours: tuple[Neighbour, ...]) -> list[msg.Neighbour]:
    return [msg.Neighbour(id=n.id, frame=n.frame, box=_floats(n.box)) for n in neighbours]


def _neighbours_of(message: Any) -> tuple[Neighbour, ...]:
    return tuple(Neighbour(n.id, n.frame, _box(n.box)) for n in message.neighbours)


def _lesson_messages(lessons: tuple[Lesson, ...]) -> list[msg.Lesson]:
    return [msg.Lesson(slot=lesson.slot, data=array("B", lesson.data)) for lesson in lessons]


def _lessons_of(message: Any) -> tuple[Lesson, ...]:
    return tuple(Lesson(lesson.slot, bytes(lesson.data)) for lesson in message.lessons)


def request_message(request: Request, jpeg: bool) -> msg.VerifyRequest:
    return msg.VerifyRequest(
        target_id=request.target_id,
        frame=request.frame,
        box=_floats(request.box),
        bounds=_floats(request.bounds),
        windows=[window_message(window, jpeg, role) for role, window in request.windows.items()],
        introduces=request.introduces,
        lost=request.lost,
        time=float(request.time),
        unverified_for=float(request.unverified_for),
        weakest_match=float(request.weakest_match),
        scale=float(request.scale),
        camera=[float(value) for value in request.camera],
        confirmed=request.confirmed,
        refused=request.refused,
        neighbours=_neighbour_messages(request.neighbours),
        lessons=_lesson_messages(request.lessons),
    )


def request_of(message: msg.VerifyRequest) -> Request:
    return Request(
        target_id=message.target_id,
        frame=message.frame,
        box=_box(message.box),
        bounds=_box(message.bounds),
        windows={Role(window.role): window_of(window) for window in message.windows},
        introduces=message.introduces,
        lost=message.lost,
        time=message.time,
        unverified_for=message.unverified_for,
        weakest_match=message.weakest_match,
        scale=message.scale,
        camera=(float(message.camera[0]), float(message.camera[1])),
        confirmed=message.confirmed,
        refused=message.refused,
        neighbours=_neighbours_of(message),
        lessons=_lessons_of(message),
    )


def feedback_message(feedback: Feedback, device: str) -> msg.VerifyFeedback:
    finding = feedback.finding
    return msg.VerifyFeedback(
        target_id=feedback.target_id,
        frame=feedback.frame,
        verdict=int(finding.verdict),
        box=_floats(finding.box),
        confidence=float(finding.confidence),
        views=[
            msg.View(region=_floats(v.region), width=v.size[0], height=v.size[1], follows=v.follows, role=int(v.role))
            for v in finding.views
        ],
        interval=finding.interval,
        rest=float(finding.rest),
        neighbours=_neighbour_messages(finding.neighbours),
        lessons=_lesson_messages(finding.lessons),
        partly_hidden=finding.partly_hidden,
        outline=[value for polygon in finding.outline for corner in polygon for value in corner],
        corner_counts=[len(polygon) for polygon in finding.outline],
        device=device,
    )


def _outline_of(message: msg.VerifyFeedback) -> tuple[Polygon, ...]:
    corners = zip(message.outline[::2], message.outline[1::2], strict=True)
    return tuple(tuple(itertools.islice(corners, count)) for count in message.corner_counts)


def feedback_of(message: msg.VerifyFeedback) -> Feedback:
    finding = Finding(
        verdict=Verdict(message.verdict),
        box=_box(message.box) if len(message.box) else None,
        confidence=message.confidence,
        views=tuple(View(_box(v.region), (v.width, v.height), v.follows, Role(v.role)) for v in message.views),
        interval=message.interval,
        rest=message.rest,
        neighbours=_neighbours_of(message),
        lessons=_lessons_of(message),
        partly_hidden=message.partly_hidden,
        outline=_outline_of(message),
    )
    return Feedback(message.target_id, message.frame, finding)
