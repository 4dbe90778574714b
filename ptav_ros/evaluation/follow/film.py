"""A run for a person to study: a video of the camera beside a plan, and a table of its steps."""

from __future__ import annotations

import cmath
import csv
from collections.abc import Generator, Sequence
from pathlib import Path

import cv2
import numpy as np

from ptav_ros.evaluation.follow.measures import is_on_stranger
from ptav_ros.following.follower import PERIOD
from ptav_ros.media.drawing import VideoWriter, annotate
from ptav_ros.media.outputs import writing
from ptav_ros.simulation.stage import Exposure
from ptav_ros.simulation.stream import Moment, StreamLoop

PLAN_SPAN = 5.0  # set distances across the plan
TRAIL = 300  # steps
ROBOT, TARGET, OTHER, WALL, INK = (190, 110, 20), (40, 60, 215), (90, 160, 90), (150, 150, 150), (40, 40, 40)


def filmed(loop: StreamLoop, distance: float, stem: Path) -> Generator[Moment, None, None]:
    """The loop's moments, which are also written to `stem` as .mp4 and .csv."""
    video_path, table_path = stem.with_name(f"{stem.name}.mp4"), stem.with_name(f"{stem.name}.csv")
    frames: list[Exposure] = []
    loop.watch = frames.append
    moments: list[Moment] = []
    with (
        writing(video_path, table_path),
        VideoWriter(video_path, 1 / (PERIOD * loop.stage.steps_per_frame)) as video,
        table_path.open("w", newline="", encoding="utf-8") as file,
    ):
        table = csv.writer(file, lineterminator="\n")
        for moment in loop.run():
            row = _row(moment)
            table.writerows([row.values()] if moments else [row, row.values()])
            moments.append(moment)
            while frames:
                view = annotate(frames.pop(0).shot.image.copy(), moment.sight.estimate)
                video.write(np.hstack([view, _plan(moments[-TRAIL:], loop.stage.solids, len(view), distance)]))
            yield moment


def _row(moment: Moment) -> dict[str, object]:
    sight = moment.sight
    numbers = {
        "time": moment.time,
        "x": moment.camera.x,
        "y": moment.camera.y,
        "yaw": moment.camera.yaw,
        "target_x": moment.places[0].real,
        "target_y": moment.places[0].imag,
        "distance": moment.clearance,
        "range": sight.range or np.nan,
        "gap": moment.gap,
        "visible": sight.target.visible,
        **{f"command_{name}": value for name, value in moment.command._asdict().items()},
    }
    return {
        **{name: f"{value:.2f}" for name, value in numbers.items()},
        "state": sight.estimate.state.name,
        "on_stranger": int(is_on_stranger(sight)),
        "status": "; ".join(filter(None, moment.status)),
    }


def _plan(moments: Sequence[Moment], solids: np.ndarray, side: int, distance: float) -> np.ndarray:
    """From above, around the robot, with x to the right."""
    now = moments[-1]
    scale = side / (PLAN_SPAN * distance)
    image = np.full((side, side, 3), 245, np.uint8)

    def pixel(place: complex) -> tuple[int, int]:
        offset = (place - now.place) * scale
        return round(side / 2 + offset.real), round(side / 2 - offset.imag)

    for west, south, east, north in solids:
        cv2.rectangle(image, pixel(complex(west, south)), pixel(complex(east, north)), WALL, cv2.FILLED)
    for trail, colour in (([m.places[0] for m in moments], TARGET), ([m.place for m in moments], ROBOT)):
        cv2.polylines(image, [np.array([pixel(place) for place in trail], np.int32)], False, colour, 1, cv2.LINE_AA)
    for place, colour in ((now.place, ROBOT), (now.places[0], TARGET), *((place, OTHER) for place in now.places[1:])):
        cv2.circle(image, pixel(place), max(4, round(0.28 * scale)), colour, cv2.FILLED, cv2.LINE_AA)
    cv2.line(image, pixel(now.place), pixel(now.place + cmath.rect(distance / 3, now.camera.yaw)), INK, 1, cv2.LINE_AA)
    lines = f"{now.time:.1f} s  {now.clearance:.1f} m  {now.velocity.forward:.1f} m/s", now.status.summary
    for line, height in zip(lines, (14, side - 6), strict=True):
        cv2.putText(image, line, (4, height), cv2.FONT_HERSHEY_SIMPLEX, 0.4, INK, 1, cv2.LINE_AA)
    return image
