"""How long it takes to get a box from each kind of input, decoding included."""

from __future__ import annotations

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import av
import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.evaluation.report import Table
from ptav_ros.evaluation.speed import FULL_HD, UHD, VGA, cpu_ms, footage, size_label
from ptav_ros.frame import Frame
from ptav_ros.media.drawing import VideoWriter
from ptav_ros.media.encoders import encode, write_bag
from ptav_ros.media.encodings import Decoder
from ptav_ros.media.sources import open_source
from ptav_ros.pipeline import Pipeline

ENCODINGS = ("bgr8", "rgb8", "rgba8", "mono8", "mono16", "bayer_rggb8", "yuyv", "nv12", "jpeg", "png")
WARM = 12  # frames that are not timed, in which caches fill
TIMED = 36
Item = TypeVar("Item")


def _unverified(config: Config) -> Pipeline:
    return Pipeline(replace(config, verifier="none", pacing="none"))


def _looped(items: list[Item]) -> Iterator[Item]:
    return itertools.islice(itertools.cycle(items), WARM + TIMED)


def _ms_a_frame(pipeline: Pipeline, frames: Iterator[Frame], box: Box) -> float:
    rows = pipeline.run(frames, box)
    for _ in range(WARM):
        next(rows)
    return cpu_ms(lambda: sum(1 for _ in rows)) / TIMED


def encodings(config: Config) -> Table:
    """CPU milliseconds to decode and track a frame. The target is a fifth of the image's height, or 20 pixels."""
    pipeline = _unverified(config)
    table: dict[str, dict[str, float]] = {name: {} for name in ENCODINGS}
    for size in (VGA, UHD):
        images, box = footage(size)
        boxes = {size_label(size): box} | ({"4K, 20 px": box.resized(20, 20)} if size == UHD else {})
        for name in ENCODINGS:
            messages = [encode(image, name) for image in images[:2]]
            for label, target in boxes.items():
                frames = map(Decoder().decode, _looped(messages))
                table[name][label] = _ms_a_frame(pipeline, frames, target)
    return table


def _write_h264(path: Path, images: list[np.ndarray]) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", 30, options={"preset": "superfast"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for image in _looped(images):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode(None))


def _write_mpeg4(path: Path, images: list[np.ndarray]) -> None:
    with VideoWriter(path, 30) as writer:
        for image in _looped(images):
            writer.write(image)


def _written(folder: Path, images: list[np.ndarray]) -> Iterator[tuple[str, Path]]:
    """The same footage as each kind of source."""
    _write_h264(folder / "h264.mp4", images)
    yield "H.264", folder / "h264.mp4"
    _write_mpeg4(folder / "mpeg4.mp4", images)
    yield "MPEG-4", folder / "mpeg4.mp4"
    (folder / "pictures").mkdir()
    for number, image in enumerate(_looped(images)):
        cv2.imwrite(str(folder / f"pictures/{number}.jpg"), image)
    yield "a folder of JPEGs", folder / "pictures"
    for storage, encoding in (("MCAP", "jpeg"), ("MCAP", "bgr8"), ("SQLITE3", "bgr8")):
        bag = folder / f"{storage}-{encoding}"
        write_bag(bag, storage, {"/image": (encode(image, encoding) for image in _looped(images))})
        yield f"{encoding} in an {storage} bag", bag


def sources(config: Config) -> Table:
    """CPU milliseconds to read and track a frame at 1920x1080, and to write one of an annotated video."""
    pipeline = _unverified(config)
    images, box = footage(FULL_HD)
    with tempfile.TemporaryDirectory() as folder:
        times = {
            label: _ms_a_frame(pipeline, open_source(path).frames(), box)
            for label, path in _written(Path(folder), images)
        }
        times["writing a video"] = cpu_ms(_write_mpeg4, Path(folder, "out.mp4"), images) / (WARM + TIMED)
    return {label: {"ms": ms} for label, ms in times.items()}


def _wall_ms(*words: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ptav_ros", *map(str, words)], capture_output=True, check=True)
    return 1000 * (time.perf_counter() - started)


def commands(_: Config) -> Table:
    """Milliseconds on the clock for whole commands, on a video of 1920x1080."""
    images, box = footage(FULL_HD)
    with tempfile.TemporaryDirectory() as folder:
        _write_h264(Path(folder, "video.mp4"), images)
        track = "track", Path(folder, "video.mp4"), "--box", box, "--out", Path(folder, "out.csv")
        times = {
            "ptav --help": _wall_ms("--help"),
            f"ptav track, {WARM + TIMED} frames, no verifier": _wall_ms(*track, "--verifier", "none"),
            f"ptav track, {WARM + TIMED} frames": _wall_ms(*track),
        }
    return {label: {"ms": ms} for label, ms in times.items()}
