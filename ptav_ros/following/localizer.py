"""The localizer: a bearing for every box that is TRACKING, and a range where there is reason to believe one."""

from __future__ import annotations

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.following import ranging
from ptav_ros.following.air_range import RangeFromAbove, is_far_above
from ptav_ros.following.box_range import BoxRange
from ptav_ros.following.depth_obstacles import DepthObstacles
from ptav_ros.following.depth_range import DepthImage, DepthRange, check_registered
from ptav_ros.following.estimator import Belief
from ptav_ros.following.gate import Gate
from ptav_ros.following.geometry import Pose, camera_mount
from ptav_ros.following.messages import Location, Sighting
from ptav_ros.following.obstacles import Obstacles
from ptav_ros.following.projection import Projection
from ptav_ros.following.ranging import Depth, Extent
from ptav_ros.following.shape import Shape
from ptav_ros.following.stature import Stature
from ptav_ros.loop.messages import LIKELY, State

OUTLINING_VERIFIERS = ("fusion", "sam2")
DEPTH_LASTS = 0.25  # seconds for which a depth reading bridges missing ones
UNSEEN_GROWTH = 0.25  # the power of a fast tracker's scale by which a target may have grown unmeasured
FRAMES_KEPT = 30  # for depth that comes late
DOUBTFUL_ERROR = 0.1  # of a range on which the cues disagree
POSE_LASTS = 1.0  # seconds, the oldest that the size behind a pose may be

JUMPED = "the range has jumped by more than the target can have moved"
NO_DEPTH_IMAGE = "no depth image has come with the same stamp as the image"
NO_CAMERA_POSE = (
    "the camera's pose is unknown: it needs a transform to localizer.fixed_frame, "
    "or odometry and either a transform to the robot or localizer.camera_height"
)


class Fix(NamedTuple):
    """The localizer's answer for one frame, in the camera's optical frame."""

    location: Location
    bearing: np.ndarray | None = None  # a unit ray
    position: np.ndarray | None = None  # only where it is in true metres, and no cue disputes it
    superseded: bool = False  # a later frame has been located, so this location must not reach the follower


class _Frame(NamedTuple):
    """What `locate` was given."""

    sighting: Sighting
    camera: Pose | None
    mount: Pose | None


class Localizer:
    """Give it `calibrate` for each CameraInfo or image size, `locate` for each frame, and `add_depth` for each pair."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._settings = config.localizer
        self._outlined = config.verifier in OUTLINING_VERIFIERS
        rectified = self._settings.rectified
        self._rectified = "rect" in config.image_topic if rectified == "auto" else rectified == "true"
        #: Why the calibration was not used for the last box, if there is one.
        self.calibration_fault = ""
        #: Metres above the floor, or 0 if that is not known.
        self.camera_height = self._settings.camera_height
        self._projection = Projection.assumed(Box(0, 0, 1, 1))
        self._refusal = ""
        self._target_id = 0
        self._frames: deque[_Frame] = deque(maxlen=FRAMES_KEPT)
        self._boxes: dict[bool, BoxRange] = {}  # by whether the projection is calibrated
        self._from_above = RangeFromAbove()
        self._stature = Stature(self._settings.target_height)
        self._gate = Gate(config.follower)
        self._obstacles = DepthObstacles(config.follower)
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

    def locate(self, sighting: Sighting, camera: Pose | None = None, mount: Pose | None = None) -> Fix:
        """`camera` is the optical frame's pose in the fixed frame, and `mount` its pose on the robot."""
        frame = _Frame(sighting, camera, mount)
        self._frames.append(frame)
        if sighting.target_id != self._target_id:
            self._start(sighting.target_id)
        if sighting.state != State.TRACKING or not (sighting.box and sighting.box.area):
            return Fix(self._of_candidate(frame))
        extent, calibrated = self._extent(sighting.box)
        source = self._settings.range if calibrated else "none"
        if self.calibrated and not calibrated:
            # A lens that is far from the assumed one: turn towards the middle of the image, where it may hold.
            return self._fix(frame, extent, Depth(None, f"the calibration is wrong: {self.calibration_fault}"))
        if source == "depth":
            return self._fix(frame, extent, self._recent_depth(sighting.time))
        if source == "ground" and not camera:
            return self._fix(frame, extent, Depth(None, NO_CAMERA_POSE))
        return self._by_box(frame, extent, source, calibrated)

    def add_depth(self, sighting: Sighting, frame_id: str, depth: DepthImage) -> Fix | None:
        """For a sighting that `locate` has had, and the depth of the same moment. `frame_id` is the image's."""
        frame = next((frame for frame in reversed(self._frames) if frame.sighting == sighting), None)
        if not (frame and sighting.target_id == self._target_id and sighting.state == State.TRACKING and sighting.box):
            return None
        extent, calibrated = self._extent(sighting.box)
        if not calibrated:
            return None
        found = self._by_depth(frame, sighting.box, extent, frame_id, depth)
        if found.metres:
            self._depth = found
            self._depth_time = sighting.time
            return self._fix(frame, extent, found)._replace(superseded=frame is not self._frames[-1])
        self._depth_doubt = found
        self._doubt_time = sighting.time
        return None

    def obstacles(self, frame_id: str, depth: DepthImage, mount: Pose | None = None) -> Obstacles | None:
        """For each depth image, whatever the target's state. None if it cannot be used."""
        if not self.calibrated:
            return None
        try:
            check_registered(depth, frame_id, self._projection)
            return self._obstacles.find(depth.values, self._projection, mount or camera_mount())
        except InputError:  # `add_depth` and `calibration_fault` give the reason.
            return None

    def belief(self, time: float) -> Belief | None:
        """The target in the fixed frame, predicted through a loss for as long as the follower would look for it."""
        return self._gate.belief(time, self._config.follower.resume_within)

    def _by_box(self, frame: _Frame, extent: Extent, source: str, calibrated: bool) -> Fix:
        sighting = frame.sighting
        height = self._settings.target_height
        if source == "ground" and frame.camera:
            reading = ranging.from_ground(extent, frame.camera, height)
        else:
            reading = ranging.from_height(extent, height)
        if calibrated not in self._boxes:
            shape = Shape(sighting, extent, not reading.exact, height)
            self._boxes[calibrated] = BoxRange(shape, source == "ground", self._outlined)
        boxes = self._boxes[calibrated]
        depth = boxes.measure(sighting, extent, reading)
        if source == "ground" and frame.camera and is_far_above(frame.camera, height):
            depth = self._from_above.measure(sighting.time, extent, reading)
        if source == "height":
            depth = self._by_stature(frame, extent, depth)
        if source != "none":
            depth = self._gated(frame, extent, depth)
        fix = self._fix(frame, extent, depth)
        location = self._with_margin(fix.location, sighting)
        if source != "none":
            least = self._stature.least if source == "height" else 1.0
            return fix._replace(location=location._replace(rough=not boxes.outlines.settled, least=least))
        first_depth = boxes.shape.first_depth
        first_range = first_depth and first_depth * float(np.linalg.norm(extent.centre))
        return Fix(location._replace(first_range=first_range, rough=True), fix.bearing)

    def _by_stature(self, frame: _Frame, extent: Extent, depth: Depth) -> Depth:
        if not depth.metres:
            return depth
        if self._config.follower.profile == "ground" and not (depth.doubt or extent.cut_short):
            self._stature.see(frame.sighting.time, extent, frame.mount or camera_mount(), self.camera_height)
        return depth._replace(metres=depth.metres * self._stature.share)

    def _by_depth(self, frame: _Frame, box: Box, extent: Extent, frame_id: str, depth: DepthImage) -> Depth:
        time = frame.sighting.time
        try:
            check_registered(depth, frame_id, self._projection)
        except InputError as error:
            return Depth(None, f"the depth is not registered to the image: {error}")
        found = self._depths.measure(time, depth.values, box, extent, self._projection.image)
        if not found.metres:
            return found
        if not self._gate.admits(time, found.metres * extent.centre, found.error, frame.camera):
            return Depth(None, JUMPED, hidden=True)
        self._depths.accept(time, found.metres, extent)
        return found

    def _gated(self, frame: _Frame, extent: Extent, depth: Depth) -> Depth:
        """A box that jumps may have been corrected, so the nearer of its range and the expected one is kept."""
        time = frame.sighting.time
        if not depth.metres or depth.doubt:
            return depth._replace(error=DOUBTFUL_ERROR)
        error = depth.error * (1 + depth.age / POSE_LASTS)
        if self._gate.admits(time, depth.metres * extent.centre, error, frame.camera):
            return depth
        expected = self._gate.expected_range(time, frame.camera) / float(np.linalg.norm(extent.centre))
        return depth._replace(metres=min(depth.metres, expected), doubt=JUMPED, hidden=True)

    def _with_margin(self, location: Location, sighting: Sighting) -> Location:
        """A fast tracker's scale reads less than a real target grows, and here nothing else corrects the box."""
        if self._outlined or not (location.range and sighting.scale):
            return location
        return location._replace(range=location.range / max(sighting.scale, 1.0) ** UNSEEN_GROWTH)

    def _start(self, target_id: int) -> None:
        self._target_id = target_id
        self._boxes.clear()
        self._from_above = RangeFromAbove()
        self._stature = Stature(self._settings.target_height)
        self._gate = Gate(self._config.follower)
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
        if abs(time - self._doubt_time) < 1.0:
            return self._depth_doubt
        # A target that has just been found again has had no time for its depth, which is no reason for a firm stop.
        just_found = any(
            frame.sighting.state != State.TRACKING and time - frame.sighting.time <= DEPTH_LASTS
            for frame in self._frames
        )
        return Depth(None, NO_DEPTH_IMAGE, hidden=just_found)

    def _location(self, frame: _Frame) -> Location:
        """All that does not depend on the box."""
        sighting = frame.sighting
        unheard = sighting.verified is None or sighting.time - sighting.verified > self._config.loop.verified_for
        # The tracker's confidence stays this high only while nothing has been said against its box.
        likely = sighting.state == State.UNCERTAIN and sighting.confidence >= LIKELY
        return Location(
            sighting.target_id,
            sighting.state,
            sighting.repeated,
            unverified=likely and unheard and self._config.verifier != "none",
            half_view=self._projection.half_view,
            mount=frame.mount,
        )

    def _of_candidate(self, frame: _Frame) -> Location:
        """A box that is UNCERTAIN gives a direction to look in, and nothing to move by."""
        box = frame.sighting.box
        location = self._location(frame)
        if frame.sighting.state != State.UNCERTAIN or not (box and box.area):
            return location
        return location._replace(azimuth=math.atan(-self._extent(box)[0].centre[0]))

    def _fix(self, frame: _Frame, extent: Extent, depth: Depth) -> Fix:
        x, y, _ = extent.centre
        length = float(np.linalg.norm(extent.centre))
        location = self._location(frame)._replace(
            azimuth=math.atan(-x),
            elevation=math.atan2(-y, math.hypot(x, 1.0)),
            range=depth.metres and depth.metres * length,
            range_age=depth.age,
            doubt=depth.doubt,
            hidden=depth.hidden,
            verified_age=0.0 if frame.sighting.verified is None else frame.sighting.time - frame.sighting.verified,
            range_error=depth.error,
        )
        if not depth.metres or depth.doubt or depth.borrowed or depth.age > POSE_LASTS:
            return Fix(location, extent.centre / length)
        return Fix(location, extent.centre / length, depth.metres * extent.centre)
