"""`ptav track`."""

from __future__ import annotations

import argparse
import contextlib
import itertools
from bisect import bisect
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ptav_ros.box import check_target, parse_box
from ptav_ros.cli import options
from ptav_ros.config import Config
from ptav_ros.errors import InputError

if TYPE_CHECKING:
    from ptav_ros.frame import Frame
    from ptav_ros.loop.messages import Row
    from ptav_ros.media.source import Reading, Source
    from ptav_ros.offline import Delay
    from ptav_ros.pipeline import Pipeline
    from ptav_ros.recording.replay import Cue

BACKLOG_BYTES = 256 * 2**20  # A live source's frames wait while the verifier works in line.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="A video, an image folder, a ROS 2 bag, a record, a camera or a stream's URL.")
    parser.add_argument(
        "--box", metavar="X,Y,W,H", help="The target on the first frame, in pixels from 0. A record needs none."
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv", help="The result file.")
    parser.add_argument("--video", type=Path, metavar="FILE.mp4", help="Also write an annotated video.")
    options.add_config(parser, (*options.NAMED, "image_topic"))
    options.add_timing(parser)


def _open(config: Config, topic_given: bool) -> Source:
    from ptav_ros.media.bags import Bag
    from ptav_ros.media.live import LiveSource
    from ptav_ros.media.sources import open_source

    source = open_source(config.source, config.fps, config.image_topic)
    if isinstance(source, Bag) and topic_given and source.topic.lstrip("/") != config.image_topic.lstrip("/"):
        raise InputError(f"{source.name} has no images on {config.image_topic}. They are on {source.topic}")
    if isinstance(source, LiveSource):
        source.backlog_bytes = BACKLOG_BYTES
    return source


def _cues(config: Config, source: Source) -> list[Cue]:
    """The target that the user gave, or else a record's own."""
    from ptav_ros.recording.replay import Cue, cues_in

    if config.box:
        box = parse_box(config.box)
        check_target(box, None if source.live else next(source.frames()).bounds)
        return [Cue(0, box)]
    bags = [file for file in source.files if file.suffix.lower() == ".mcap"]
    cues = cues_in(bags[0], can_search=config.verifier != "none") if bags else None
    if cues is None:
        raise InputError("give the target with --box X,Y,W,H")
    if len(bags) > 1:
        raise InputError(f"{source.name} holds several records: name one, such as {bags[-1]}")
    if not any(cue.box or cue.introduction for cue in cues):
        why = " that is TRACKING, and only a verifier can search" if config.verifier == "none" else ""
        raise InputError(f"{source.name} has no target{why}: give one with --box X,Y,W,H")
    return cues


def _rows(pipeline: Pipeline, source: Source, cues: list[Cue], delay: Delay, revised: bool) -> Iterator[Row | None]:
    """A row for each of the source's frames, with None for one that it had to skip."""
    from ptav_ros.loop.messages import Estimate, Row, State

    numbers: deque[int] = deque()
    times: deque[float] = deque()

    def frames(readings: Iterable[Reading]) -> Iterator[Frame]:
        for number, frame, time in readings:
            numbers.append(number)
            times.append(time)
            yield frame

    def follow(cue: Cue, readings: Iterable[Reading]) -> Iterator[Row]:
        if not (cue.box or cue.introduction):
            return (Row(frame, Estimate(State.IDLE), 0.0) for frame in frames(readings))
        times.clear()
        clock = iter(times.popleft, None)
        return pipeline.run(frames(readings), cue.box, source.fps, delay, revised, clock, cue.introduction)

    starts = [cue.frame for cue in cues]
    count = 0
    for passed, readings in itertools.groupby(source.readings(), lambda reading: bisect(starts, reading.number)):
        for row in follow(cues[passed - 1], readings):
            number = numbers.popleft()
            yield from [None] * (number - count)
            yield row
            count = number + 1


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ptav_ros.loop.messages import Estimate, State
    from ptav_ros.media.drawing import VideoWriter, annotate, container_for
    from ptav_ros.media.outputs import check_outputs, writing
    from ptav_ros.media.results import Result, write_results
    from ptav_ros.pipeline import Pipeline

    config = options.config_of(arguments)
    source = _open(config, topic_given=bool(arguments.image_topic) or config.image_topic != Config().image_topic)
    cues = _cues(config, source)
    outputs = [path for path in (arguments.out, arguments.video) if path]
    check_outputs(outputs, [*source.files, *options.weights_files(config)])
    if arguments.video:
        container_for(arguments.video)
    rows = _rows(Pipeline(config), source, cues, options.delay_of(arguments), arguments.revised)
    rows = itertools.chain([next(rows)], rows)  # Only now is a stream's rate known.
    video = VideoWriter(arguments.video, source.fps) if arguments.video else None
    counts: Counter[str] = Counter()

    def results() -> Iterator[Result]:
        for row in tqdm(rows, total=source.length, unit="frame", disable=None):
            counts[row.estimate.state.name if row else "skipped"] += 1
            if row and video:
                video.write(annotate(row.frame.bgr(), row.estimate))
            yield Result(row.estimate, row.ms) if row else Result(Estimate(State.LOST), 0.0)

    with writing(*outputs), video or contextlib.nullcontext():
        write_results(arguments.out, results())
    print(f"{arguments.out}: {counts.total()} frames, " + ", ".join(f"{n} {state}" for state, n in counts.items()))
