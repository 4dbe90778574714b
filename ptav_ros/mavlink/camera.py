"""The tracking part of MAVLink's camera protocol."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from pymavlink.dialects.v20 import common as mav

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.loop.messages import State
from ptav_ros.mavlink.link import Link

# All in seconds.
HEARTBEAT_PERIOD = 1.0
DEFAULT_STATUS_PERIOD = 0.1
SHORTEST_STATUS_PERIOD = 0.04
BOX_LASTS = 1.0
PROGRESS_PERIOD = 0.4
PATIENCE = 35.0  # for the tracker's answer. It gives a point up before that, so none is taken after we have said no.

TRACKING_COMMANDS = (
    mav.MAV_CMD_CAMERA_TRACK_POINT,
    mav.MAV_CMD_CAMERA_TRACK_RECTANGLE,
    mav.MAV_CMD_CAMERA_STOP_TRACKING,
)

#: Takes the reason for a refusal, or "" for success.
Done = Callable[[str], None]


class Targets(Protocol):
    """The tracker's services, in pixels. Each calls `done` later, or raises InputError."""

    def pick(self, x: float, y: float, done: Done) -> None: ...

    def set(self, box: Box, done: Done) -> None: ...

    def clear(self, done: Done) -> None: ...


class Request(NamedTuple):
    system: int  # the sender's
    component: int
    command: int
    parameters: tuple[float, ...]  # the first four


@dataclass
class Job:
    """A request that the tracker has been given."""

    request: Request
    began: float
    reported: float
    result: int = mav.MAV_RESULT_IN_PROGRESS


class TrackingCamera:
    """Give it every message, and each frame's box, and call `step` often. `can_pick` says that a point will do."""

    def __init__(self, link: Link, targets: Targets, can_pick: bool, now: float) -> None:
        self._link = link
        self._targets = targets
        self._can_pick = can_pick
        self._began = now
        self._heartbeat_due = now
        self._status_due = now
        self._status_period: float | None = None
        self._job: Job | None = None
        self._image = Box(0, 0, 0, 0)
        self._state = State.IDLE
        self._box: Box | None = None
        self._seen = -math.inf

    def see(self, now: float, state: State, box: Box | None, image: Box) -> None:
        self._seen = now
        self._state = state
        self._box = box
        self._image = image

    def handle(self, now: float, message: Any) -> None:
        if message.get_type() not in ("COMMAND_LONG", "COMMAND_INT"):
            return
        us = self._link.mav
        if message.target_system not in (0, us.srcSystem) or message.target_component not in (0, us.srcComponent):
            return
        parameters = message.param1, message.param2, message.param3, message.param4
        request = Request(message.get_srcSystem(), message.get_srcComponent(), message.command, parameters)
        if request.command in TRACKING_COMMANDS:
            self._start(now, request, retried=getattr(message, "confirmation", 0) > 0)
        elif send := self._reply_to(request):
            self._acknowledge(request, mav.MAV_RESULT_ACCEPTED)
            send(now)
        elif message.target_component:  # What was sent to everyone, such as arming, is for another to answer.
            known = request.command in (mav.MAV_CMD_REQUEST_MESSAGE, mav.MAV_CMD_SET_MESSAGE_INTERVAL)
            self._acknowledge(request, mav.MAV_RESULT_DENIED if known else mav.MAV_RESULT_UNSUPPORTED)

    def step(self, now: float) -> None:
        if now >= self._heartbeat_due:
            self._heartbeat_due = now + HEARTBEAT_PERIOD
            self._link.mav.heartbeat_send(mav.MAV_TYPE_CAMERA, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE)
        if self._status_period and now >= self._status_due:
            self._status_due = max(self._status_due + self._status_period, now)
            self._send_status(now)
        job = self._job
        if job and job.result == mav.MAV_RESULT_IN_PROGRESS and now - job.reported >= PROGRESS_PERIOD:
            self._remind(now, job)

    def _remind(self, now: float, job: Job) -> None:
        job.reported = now
        if now - job.began > PATIENCE:
            return self._finish(job, "the tracker did not answer")
        self._acknowledge(job.request, job.result)
        if job.request.command == mav.MAV_CMD_CAMERA_STOP_TRACKING:
            self._ask_tracker(now, job)  # ROS can lose a request, and a stop does no harm twice.

    def _reply_to(self, request: Request) -> Callable[[float], None] | None:
        """What answers a request for messages, if we have them."""
        wanted, microseconds, *_ = request.parameters
        senders: dict[float, Callable[[float], None]] = {
            mav.MAVLINK_MSG_ID_CAMERA_INFORMATION: self._send_information,
            mav.MAVLINK_MSG_ID_CAMERA_SETTINGS: self._send_settings,
            mav.MAVLINK_MSG_ID_CAMERA_TRACKING_IMAGE_STATUS: self._send_status,
        }
        match request.command:
            case mav.MAV_CMD_REQUEST_MESSAGE:
                return senders.get(wanted)
            case mav.MAV_CMD_REQUEST_CAMERA_INFORMATION:
                return self._send_information
            case mav.MAV_CMD_REQUEST_CAMERA_SETTINGS:
                return self._send_settings
            case mav.MAV_CMD_SET_MESSAGE_INTERVAL if wanted == mav.MAVLINK_MSG_ID_CAMERA_TRACKING_IMAGE_STATUS:
                return (lambda now: self._stream(now, microseconds / 1e6)) if math.isfinite(microseconds) else None
        return None

    def _stream(self, now: float, period: float) -> None:
        """0 asks for the default rate, and less than that for silence."""
        self._status_period = None if period < 0 else max(period or DEFAULT_STATUS_PERIOD, SHORTEST_STATUS_PERIOD)
        self._status_due = now

    def _start(self, now: float, request: Request, retried: bool) -> None:
        last = self._job
        waiting = last is not None and last.result == mav.MAV_RESULT_IN_PROGRESS
        # By text, since an unused parameter may be NaN, which equals nothing.
        if last and repr(last.request) == repr(request) and (waiting or retried):
            # Our answer was lost. By now the same place in the image may show something else.
            return self._acknowledge(request, last.result)
        if last and waiting and last.request.command != request.command:
            self._acknowledge(last.request, mav.MAV_RESULT_FAILED)
        self._job = Job(request, began=now, reported=now)
        self._ask_tracker(now, self._job)

    def _ask_tracker(self, now: float, job: Job) -> None:
        try:
            self._call_service(now, job.request, lambda refusal: self._finish(job, refusal))
        except InputError as error:
            self._finish(job, str(error), mav.MAV_RESULT_DENIED)

    def _call_service(self, now: float, request: Request, done: Done) -> None:
        if request.command == mav.MAV_CMD_CAMERA_STOP_TRACKING:
            return self._targets.clear(done)
        if now - self._seen > BOX_LASTS:
            raise InputError("the tracker has no images")
        if request.command == mav.MAV_CMD_CAMERA_TRACK_POINT:
            return self._targets.pick(*self._pixel(*request.parameters[:2]), done)
        x1, y1 = self._pixel(*request.parameters[:2])
        x2, y2 = self._pixel(*request.parameters[2:])
        self._targets.set(Box(min(x1, x2), min(y1, y2), abs(x2 - x1), abs(y2 - y1)), done)

    def _pixel(self, x: float, y: float) -> tuple[float, float]:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise InputError(f"({x:g}, {y:g}) is not in the image, which runs from 0 to 1")
        return x * self._image.w, y * self._image.h

    def _finish(self, job: Job, refusal: str, failure: int = mav.MAV_RESULT_FAILED) -> None:
        if job is not self._job or job.result != mav.MAV_RESULT_IN_PROGRESS:
            return
        job.result = failure if refusal else mav.MAV_RESULT_ACCEPTED
        self._acknowledge(job.request, job.result)
        if refusal:
            self._link.tell(f"Tracking: {refusal}")

    def _acknowledge(self, request: Request, result: int) -> None:
        unknown_progress = 255
        progress = unknown_progress if result == mav.MAV_RESULT_IN_PROGRESS else 0
        self._link.mav.command_ack_send(request.command, result, progress, 0, request.system, request.component)

    def _milliseconds(self, now: float) -> int:
        return int((now - self._began) * 1000) % 2**32

    def _send_information(self, now: float) -> None:
        point = mav.CAMERA_CAP_FLAGS_HAS_TRACKING_POINT if self._can_pick else 0
        self._link.mav.camera_information_send(
            time_boot_ms=self._milliseconds(now),
            vendor_name=b"ptav_ros".ljust(32, b"\0"),
            model_name=b"Tracker".ljust(32, b"\0"),
            firmware_version=0,
            focal_length=math.nan,
            sensor_size_h=math.nan,
            sensor_size_v=math.nan,
            resolution_h=int(self._image.w),
            resolution_v=int(self._image.h),
            lens_id=0,
            flags=mav.CAMERA_CAP_FLAGS_HAS_TRACKING_RECTANGLE | point,
            cam_definition_version=0,
            cam_definition_uri=b"",
        )

    def _send_settings(self, now: float) -> None:
        self._link.mav.camera_settings_send(self._milliseconds(now), mav.CAMERA_MODE_VIDEO, math.nan, math.nan)

    def _send_status(self, now: float) -> None:
        """MAVLink has no state for a best guess, so only a box that is TRACKING is sent."""
        fresh = now - self._seen <= BOX_LASTS
        box = self._box
        image = self._image
        no_point = [math.nan] * 3
        if fresh and self._state == State.TRACKING and box:
            status = mav.CAMERA_TRACKING_STATUS_FLAGS_ACTIVE
            mode = mav.CAMERA_TRACKING_MODE_RECTANGLE
            data = mav.CAMERA_TRACKING_TARGET_DATA_IN_STATUS
            corners = [box.x / image.w, box.y / image.h, box.right / image.w, box.bottom / image.h]
        else:
            idle = self._state == State.IDLE
            status = mav.CAMERA_TRACKING_STATUS_FLAGS_IDLE if idle else mav.CAMERA_TRACKING_STATUS_FLAGS_ERROR
            mode = mav.CAMERA_TRACKING_MODE_NONE
            data = 0
            corners = [math.nan] * 4
        self._link.mav.camera_tracking_image_status_send(status, mode, data, *no_point, *corners)
