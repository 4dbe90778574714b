"""The localizer: a bearing for every box that is TRACKING, and a range where there is reason to believe one."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.following import ranging
from ptav_ros.following.box_range import BoxRange
from ptav_ros.following.depth_range import DepthImage, DepthRange, check_registered
from ptav_ros.following.geometry import Pose
from ptav_ros.following.messages import Location, Sighting
from ptav_ros.following.projection import Projection
from ptav_ros.following.ranging import Depth, Extent
from ptav_ros.following.shape import Shape
from ptav_ros.loop.messages import State

OUTLINING_VERIFIERS = ("fusion", "sam2")
DEPTH_LASTS = 0.25  # seconds for which a depth reading bridges missing ones
UNSEEN_GROWTH = 0.25  # the power of a fast tracker's scale by which a target may have grown unmeasured
POSE_LASTS = 1.0  # seconds, the oldest that the size behind a pose may be

NO_DEPTH_IMAGE = "no depth image has come with the same stamp as the image"
NO_CAMERA_POSE = "there is no transform from the camera to localizer.fixed_frame"


class Fix(NamedTuple):
    """The localizer's answer for one frame, in the camera's optical frame."""

    location: Location
    bearing: np.ndarray | None = None  # a unit ray
    position: np.ndarray | None = None  # only where it is in true metres, and no cue disputes it
    superseded: bool = False  # a later frame has been located, so this location must not reach the follower


class Localizer:
    """Give it `calibrate` for each CameraInfo or image size, `locate` for each frame, and `add_depth` for each pair."""

    def __init__(self, config: Config) -> None:
        self._settings = config.localizer
        self._outlined = config.verifier in OUTLINING_VERIFIERS
        rectified = self._settings.rectified
        self._rectified = "rect" in config.image_topic if rectified == "auto" else rectified == "true"
        #: Why the calibration was not used for the last box, if there is one.
        self.calibration_fault = ""
        self._projection = Projection.assumed(Box(0, 0, 1, 1))
        self._refusal = ""
        self._target_id = 0
        self._newest: Sighting | None = None
        self._boxes: dict[bool, BoxRange] = {}  # by whether the projection is calibrated
        self._depths = DepthRange(self._settings.target_height)
        self._depth = Depth(None)  # the last that had a value
        self._depth_time = -math.inf
        self._depth_doubt = Depth(None, NO_DEPTH_IMAGE)
        self._doubt_time = -math.inf

    @property
    def calibrated(self) -> bool:
        return self._projection.calibrated

    def calibrate(self, info: Any, image: Box) -> None:
        """`info` has the fields of a CameraInfo, or is None."""
        self._projection = Projection.assumed(image)
        self._refusal = ""
        try:
            if info is not None:
                self._projection = Projection.of(info, image, self._rectified)
        except InputError as error:
            self._refusal = str(error)
        self.calibration_fault = self._refusal

    def locate(self, sighting: Sighting, camera: Pose | None = None) -> Fix:
        self._newest = sighting
        if sighting.target_id != self._target_id:
            self._start(sighting.target_id)
        if sighting.state != State.TRACKING or not (sighting.box and sighting.box.area):
            return Fix(Location(sighting.target_id, sighting.state, sighting.repeated))
        extent, calibrated = self._extent(sighting.box)
        source = self._settings.range if calibrated else "none"
        if self.calibrated and not calibrated:
            # A lens that is far from the assumed one: turn towards the middle of the image, where it may hold.
            return self._fix(sighting, extent, Depth(None, f"the calibration is wrong: {self.calibration_fault}"))
        if source == "depth":
            return self._fix(sighting, extent, self._recent_depth(sighting.time))
        if source != "ground":
            reading = ranging.from_height(extent, self._settings.target_height)
        elif camera:
            reading = ranging.from_ground(extent, camera, self._settings.target_height)
        else:
            return self._fix(sighting, extent, Depth(None, NO_CAMERA_POSE))
        if calibrated not in self._boxes:
            shape = Shape(sighting, extent, not reading.exact, self._settings.target_height)
            self._boxes[calibrated] = BoxRange(shape, source == "ground", self._outlined)
        boxes = self._boxes[calibrated]
        fix = self._fix(sighting, extent, boxes.measure(sighting, extent, reading))
        fix = fix._replace(location=self._with_margin(fix.location, sighting))
        if source != "none":
            return fix._replace(location=fix.location._replace(rough=not boxes.outlines.settled))
        first_depth = boxes.shape.first_depth
        first_range = first_depth and first_depth * float(np.linalg.norm(extent.centre))
        return Fix(fix.location._replace(first_range=first_range, rough=True), fix.bearing)

    def add_depth(self, sighting: Sighting, frame: str, depth: DepthImage) -> Fix | None:
        """For a sighting that `locate` has had, and the depth of the same moment. `frame` is the image's."""
        if sighting.target_id != self._target_id or sighting.state != State.TRACKING or not sighting.box:
            return None
        extent, calibrated = self._extent(sighting.box)
        if not calibrated:
            return None
        try:
            check_registered(depth, frame, self._projection)
        except InputError as error:
            found = Depth(None, f"the depth is not registered to the image: {error}")
        else:
            found = self._depths.measure(depth.values, sighting.box, extent, self._projection.image)
        if found.metres:
            self._depth = found
            self._depth_time = sighting.time
            return self._fix(sighting, extent, found)._replace(superseded=sighting != self._newest)
        self._depth_doubt = found
        self._doubt_time = sighting.time
        return None

    def _with_margin(self, location: Location, sighting: Sighting) -> Location:
        """A fast tracker's scale reads less than a real target grows, and here nothing else corrects the box."""
        if self._outlined or not (location.range and sighting.scale):
            return location
        return location._replace(range=location.range / max(sighting.scale, 1.0) ** UNSEEN_GROWTH)

    def _start(self, target_id: int) -> None:
        self._target_id = target_id
        self._boxes.clear()
        self._depths = DepthRange(self._settings.target_height)
        self._depth_time = -math.inf

    def _extent(self, box: Box) -> tuple[Extent, bool]:
        """And whether it is by the calibration."""
        self.calibration_fault = self._refusal
        try:
            return Extent.of(box, self._projection), self.calibrated
        except InputError as error:
            self.calibration_fault = str(error)
            return Extent.of(box, Projection.assumed(self._projection.image)), False

    def _recent_depth(self, time: float) -> Depth:
        """For a frame whose own depth has not come yet."""
        if 0 <= time - self._depth_time <= DEPTH_LASTS:
            return self._depth._replace(age=time - self._depth_time, borrowed=True)
        return self._depth_doubt if abs(time - self._doubt_time) < 1.0 else Depth(None, NO_DEPTH_IMAGE)

    def _fix(self, sighting: Sighting, extent: Extent, depth: Depth) -> Fix:
        x, y, _ = extent.centre
        length = float(np.linalg.norm(extent.centre))
        location = Location(
            sighting.target_id,
            sighting.state,
            sighting.repeated,
            azimuth=math.atan(-x),
            elevation=math.atan2(-y, math.hypot(x, 1.0)),
            range=depth.metres and depth.metres * length,
            range_age=depth.age,
            doubt=depth.doubt,
        )
        if not depth.metres or depth.doubt or depth.borrowed or depth.age > POSE_LASTS:
            return Fix(location, extent.centre / length)
        return Fix(location, extent.centre / length, depth.metres * extent.centre)
