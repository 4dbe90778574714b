"""What a simulated robot's drivers publish, with a scenario's faults."""

from __future__ import annotations

import math
from types import SimpleNamespace

import numpy as np

from ptav_ros.box import Box
from ptav_ros.following.depth_range import DepthImage
from ptav_ros.frame import resample
from ptav_ros.simulation.scenarios import Fault
from ptav_ros.simulation.world import Camera, Shot

FRAME = "camera_optical_frame"
WIDER = 1.5  # than the image's, the view of depth that has another
ASIDE = 0.25  # of the image's width, the shift of depth from another camera
_HOLES = {Fault.DEPTH_NAN: math.nan, Fault.DEPTH_ZERO: 0, Fault.DEPTH_MINUS_INF: -math.inf, Fault.DEPTH_65535: 65535}


def calibration(camera: Camera, fault: Fault = Fault.NONE) -> SimpleNamespace:
    """The fields of a CameraInfo."""
    folded = fault == Fault.FOLDED_FISHEYE
    return SimpleNamespace(
        width=camera.width,
        height=camera.height,
        k=np.eye(3).ravel() if fault == Fault.IDENTITY_K else camera.matrix,
        p=np.zeros(12),
        d=[-2.0, 0.5, 0.0, 0.0] if folded else [],
        distortion_model="equidistant" if folded else "plumb_bob",
        binning_x=0,
        binning_y=0,
        roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
    )


def depth_image(camera: Camera, shot: Shot, fault: Fault) -> DepthImage:
    values = shot.depth
    if fault in (Fault.DEPTH_ZERO, Fault.DEPTH_65535):
        values = np.where(values < 65, values * 1000, 0).astype(np.uint16)
    if fault in _HOLES:
        return DepthImage(np.where(shot.mask, values.dtype.type(_HOLES[fault]), values), FRAME)
    if fault == Fault.DEPTH_VIEW:
        info = calibration(camera)
        info.k[0] = info.k[4] = camera.focal / WIDER
        return DepthImage(_seen_as(values, camera.bounds.scaled(WIDER)), FRAME, info)
    if fault in (Fault.DEPTH_FRAME, Fault.DEPTH_UNDECLARED):
        values = _seen_as(values, camera.bounds.shifted(ASIDE * camera.width, 0))
    return DepthImage(values, "depth_optical_frame" if fault == Fault.DEPTH_FRAME else FRAME)


def _seen_as(values: np.ndarray, region: Box) -> np.ndarray:
    return resample(values, region, (values.shape[1], values.shape[0]))
