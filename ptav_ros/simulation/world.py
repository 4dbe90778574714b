"""A level pinhole camera in a world of flat ground and upright pictures. x is forward, y left and z up, in metres."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.frame import resample
from ptav_ros.simulation import figures

TEXELS_PER_METRE = 40


class Camera(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    z: float = 1.2
    yaw: float = 0.0
    width: int = 640
    height: int = 480

    @property
    def focal(self) -> float:
        return 0.8 * self.width

    @property
    def bounds(self) -> Box:
        return Box(0.0, 0.0, float(self.width), float(self.height))

    @property
    def matrix(self) -> list[float]:
        """K, as a CameraInfo has it."""
        return [self.focal, 0.0, self.width / 2 - 0.5, 0.0, self.focal, self.height / 2 - 0.5, 0.0, 0.0, 1.0]


class Prop(NamedTuple):
    """A BGRA picture that stands on the ground and faces the camera."""

    picture: np.ndarray
    x: float
    y: float
    height: float

    def seen_from(self, camera: Camera) -> tuple[float, Box | None]:
        """Its depth along the optical axis, and its box, or none if it is not in front of the camera."""
        seen = complex(self.x - camera.x, self.y - camera.y) * cmath.rect(1, -camera.yaw)
        depth, left = seen.real, seen.imag
        if depth < 0.3:
            return depth, None
        scale = camera.focal / depth
        aspect = self.picture.shape[1] / self.picture.shape[0]
        cx = camera.width / 2 - left * scale
        cy = camera.height / 2 + (camera.z - self.height / 2) * scale
        return depth, Box.around(cx, cy, aspect * self.height * scale, self.height * scale)


class Shot(NamedTuple):
    image: np.ndarray
    depth: np.ndarray  # metres along the optical axis; infinite in the sky
    box: Box | None  # the first prop's, while at least a quarter of it shows
    visible: float  # the share of the first prop that shows
    mask: np.ndarray  # the pixels in which it shows


def _backdrop(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    horizon = camera.height // 2
    right = ((np.arange(camera.width, dtype=np.float32) + 0.5 - camera.width / 2) / camera.focal)[None]
    down = ((np.arange(camera.height, dtype=np.float32) + 0.5 - horizon) / camera.focal)[:, None]
    skyline = figures.skyline()
    foot = len(skyline) - 1
    per_radian = skyline.shape[1] / math.tau
    turn = np.repeat((np.arctan(right) - camera.yaw) * per_radian, horizon, axis=0)
    rise = np.clip(foot + round(per_radian) * down[:horizon] / np.hypot(1, right), 0, foot)
    sky = cv2.remap(skyline, turn, rise, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    ahead = camera.z / down[horizon:]
    cos, sin = math.cos(camera.yaw), math.sin(camera.yaw)
    x = camera.x + ahead * (cos + right * sin)
    y = camera.y + ahead * (sin - right * cos)
    floor = cv2.remap(
        figures.ground(), x * TEXELS_PER_METRE, y * TEXELS_PER_METRE, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    depth = np.full((camera.height, camera.width), np.inf, np.float32)
    depth[horizon:] = ahead
    return np.vstack([sky, floor]), depth


def render(camera: Camera, props: Sequence[Prop]) -> Shot:
    image, depth = _backdrop(camera)
    mask = np.zeros(depth.shape, bool)
    places = [prop.seen_from(camera) for prop in props]
    for prop, (distance, box) in sorted(zip(props, places, strict=True), key=lambda pair: -pair[1][0]):
        if box is None:
            continue
        x, y, w, h = map(int, box.clipped(camera.bounds))
        if min(w, h) > 0:
            source = Box(x, y, w, h).mapped(box, Box(0, 0, *prop.picture.shape[1::-1]))
            patch = resample(prop.picture, source, (w, h))
            solid = patch[..., 3] > 200
            cv2.copyTo(patch[..., :3], solid.view(np.uint8), image[y : y + h, x : x + w])
            depth[y : y + h, x : x + w][solid] = distance
            mask[y : y + h, x : x + w][solid] = prop is props[0]
    box = places[0][1]
    if box is None:
        return Shot(image, depth, None, 0.0, mask)
    visible = float(np.count_nonzero(mask) / ((props[0].picture[..., 3] > 200).mean() * box.area))
    return Shot(image, depth, box.clipped(camera.bounds) if visible >= 0.25 else None, visible, mask)
