"""Our tracker as the VOT toolkits run one, so that their reset protocol and EAO need no copy here."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ptav_ros.box import MIN_SIDE, Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Row
from ptav_ros.media.folders import Images
from ptav_ros.media.source import DEFAULT_FPS
from ptav_ros.offline import Delay
from ptav_ros.pipeline import Pipeline


def serve(pipeline: Pipeline, delay: Delay) -> None:
    """Speak TraX on the standard streams. The toolkits want a box on every frame, so LOST repeats the last."""
    try:
        import trax
    except ImportError:
        raise InputError("ptav vot needs the vot-trax package, which comes with vot-toolkit") from None
    inbox: list[Frame] = []
    rows: Iterator[Row] = iter(())
    with trax.Server([trax.Region.RECTANGLE], [trax.Image.PATH], tracker_name="ptav_ros") as server:
        while (request := server.wait()).type != trax.TraxStatus.QUIT:
            inbox.extend(Images([Path(request.image["color"].path())]).frames())
            if request.type == trax.TraxStatus.INITIALIZE:
                box = Box(*request.objects[0][0].bounds())
                box = box.resized(max(box.w, MIN_SIDE), max(box.h, MIN_SIDE))
                rows = pipeline.run(iter(inbox.pop, None), box, pipeline.config.fps or DEFAULT_FPS, delay)
            estimate = next(rows).estimate
            box = estimate.box or box
            server.status([(trax.Rectangle.create(*box), {"confidence": estimate.confidence})])
