"""`ptav track`."""

from __future__ import annotations

import argparse
import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ptav_ros.box import check_target, parse_box
from ptav_ros.cli import options
from ptav_ros.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="A video, an image folder, a ROS 2 bag or a camera.")
    parser.add_argument("--box", metavar="X,Y,W,H", help="The target on the first frame, in pixels from 0.")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv", help="The result file.")
    parser.add_argument("--video", type=Path, metavar="FILE.mp4", help="Also write an annotated video.")
    options.add_config(parser, (*options.NAMED, "image_topic"))
    options.add_timing(parser)


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ptav_ros.media.drawing import VideoWriter, annotate
    from ptav_ros.media.results import Result, write_results
    from ptav_ros.media.sources import open_source
    from ptav_ros.pipeline import Pipeline

    config = options.config_of(arguments)
    if not config.box:
        raise InputError("give the target with --box X,Y,W,H")
    paths = [Path(path).resolve() for path in (config.source, arguments.out, arguments.video) if path]
    if len(set(paths)) < len(paths):
        raise InputError("the source, --out and --video must be different files")
    box, source = parse_box(config.box), open_source(config.source, config.fps, config.image_topic)
    frames = source.frames()
    first = next(frames)
    check_target(box, first.bounds)
    delay = options.delay_of(arguments)
    rows = Pipeline(config).run(itertools.chain([first], frames), box, source.fps, delay, arguments.revised)
    states: Counter[str] = Counter()

    def results() -> Iterator[Result]:
        with VideoWriter(arguments.video, source.fps) as video:
            for row in tqdm(rows, total=source.length, unit="frame", disable=None):
                if arguments.video:
                    video.write(annotate(row.frame.bgr(), row.estimate))
                states[row.estimate.state.name] += 1
                yield Result(row.estimate, row.ms)

    write_results(arguments.out, results())
    print(f"{arguments.out}: {states.total()} frames, " + ", ".join(f"{n} {state}" for state, n in states.items()))
