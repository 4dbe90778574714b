"""The object under an operator's click."""

from __future__ import annotations

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Window
from ptav_ros.networks.interfaces import Segmenter
from ptav_ros.networks.sam import CLICK_SIDE
from ptav_ros.verifiers.outline import trace


def pick(segmenter: Segmenter, image: Window, x: float, y: float) -> Box:
    """The whole object under a point: the largest good mask that ends inside its window, at two zooms."""
    click = Box(x, y, 0, 0)
    found: list[tuple[Box, float]] = []
    for zoom in (1.0, 0.35):
        side = zoom * max(image.region.w, image.region.h)
        window = image.window(click.resized(side, side), (CLICK_SIDE, CLICK_SIDE))
        masks = segmenter.prompt_centre(segmenter.encode(window.pixels))
        for logits, quality in zip(masks.logits, masks.qualities, strict=True):
            if outline := trace(logits, window, image.region):
                box = outline.box
                bounded = box.share_in(window.region.scaled(0.96)) > 0.999
                if bounded and box.w < 0.9 * image.region.w and click.resized(1, 1).share_in(box) > 0:
                    found.append((box, float(quality)))
    if not found:
        raise InputError("no object stands out under the click: drag a box instead")
    good = 0.7 * max(quality for _, quality in found)
    return max((box for box, quality in found if quality >= good), key=lambda box: box.area)
