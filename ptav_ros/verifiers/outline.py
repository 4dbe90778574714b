"""From SAM's mask logits to an object's outline and box."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.frame import Window, resample
from ptav_ros.loop.messages import Polygon


class Outline(NamedTuple):
    window: Window
    mask: np.ndarray  # 0 or 1, at the window's resolution
    box: Box  # in the image

    @property
    def area(self) -> float:
        """In the image's pixels."""
        return float(self.mask.mean()) * self.window.region.area

    def polygons(self, box: Box) -> tuple[Polygon, ...]:
        """Its edges, holes included, in shares of the width and height of `box`, from that box's corner."""
        inner = self.window.inward(box)
        edges, _ = cv2.findContours(self.mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        simple = (cv2.approxPolyDP(edge, 0.7, closed=True)[:, 0] for edge in edges)
        shares = ((corners + 0.5 - (inner.x, inner.y)) / (inner.w, inner.h) for corners in simple if len(corners) > 2)
        return tuple(tuple((x, y) for x, y in corners.tolist()) for corners in shares)

    def coverage(self, region: Box, rows: int, columns: int) -> np.ndarray:
        """The share of each cell that the object covers, for a grid over `region`."""
        fine = resample(self.mask, self.window.inward(region), (8 * columns, 8 * rows), fill=0)
        return cv2.resize(fine, (columns, rows), interpolation=cv2.INTER_AREA)


def trace(logits: np.ndarray, window: Window, limit: Box) -> Outline | None:
    return main_pieces(cv2.resize(logits, window.pixels.shape[1::-1]) > 0, window, limit)


def main_pieces(mask: np.ndarray, window: Window, limit: Box) -> Outline | None:
    """The largest piece of a mask within `limit`, with the sizeable pieces near it."""
    allowed = window.inward(limit).clipped(window.bounds)
    part = np.s_[round(allowed.y) : round(allowed.bottom), round(allowed.x) : round(allowed.right)]
    solid = np.zeros(window.pixels.shape[:2], np.uint8)
    solid[part] = mask[part]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
    if count < 2:
        return None
    boxes, areas = [Box(*map(float, row[:4])) for row in stats[1:]], stats[1:, cv2.CC_STAT_AREA]
    largest = boxes[areas.argmax()]
    near = largest.resized(largest.w + largest.size, largest.h + largest.size)
    kept = [
        False,
        *(area >= 0.1 * areas.max() and box.share_in(near) > 0 for box, area in zip(boxes, areas, strict=True)),
    ]
    solid = solid if all(kept[1:]) else np.array(kept, np.uint8)[labels]
    return Outline(window, solid.astype(np.float32), window.outward(Box(*map(float, cv2.boundingRect(solid)))))


def ellipse(window: Window, box: Box) -> Outline:
    """The outline to assume where SAM finds nothing that fits a box."""
    inner, mask = window.inward(box), np.zeros(window.pixels.shape[:2], np.float32)
    cv2.ellipse(mask, ((inner.cx, inner.cy), (inner.w, inner.h), 0), 1, cv2.FILLED)
    return Outline(window, mask, box)
