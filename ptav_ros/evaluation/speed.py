"""How long the trackers, verifiers, encodings and sources take, on footage that nothing was tuned on."""

from __future__ import annotations

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.config import TRACKERS, Config
from ptav_ros.evaluation.report import Table
from ptav_ros.frame import Frame, resample
from ptav_ros.loop.messages import Feedback, Request, Row
from ptav_ros.loop.offline import live_rows
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import VerifyingSide
from ptav_ros.media.drawing import VideoWriter
from ptav_ros.media.encoders import encode, write_bag
from ptav_ros.media.encodings import Decoder
from ptav_ros.media.sources import open_source
from ptav_ros.pipeline import Pipeline
from ptav_ros.settings import make_config
from ptav_ros.simulation import scene

SIZES = ((320, 240), (640, 480), (1920, 1080), (3840, 2160))
VGA, UHD = SIZES[1], SIZES[3]
FRAMES = 90


@lru_cache(maxsize=2)
def footage(size: tuple[int, int], target: float = 0.2) -> tuple[list[np.ndarray], Box]:
    """A loop that sways around a person, whose height is `target` pixels or, under 1, that share of the frame."""
    shot, (width, height) = scene.shot(130, 1280, 960), size
    assert shot.box
    zoom = (target if target > 1 else target * height) / shot.box.h
    view = shot.box.resized(width / zoom, height / zoom)
    sway = [view.shifted(0.5 * shot.box.w * np.sin(turn), 0) for turn in np.linspace(0, 2 * np.pi, 12, endpoint=False)]
    return [resample(shot.image, region, size) for region in sway], shot.box.mapped(view, Box(0, 0, width, height))


def _looped(images: list[np.ndarray], count: int = FRAMES) -> Iterator[Frame]:
    return map(Frame, itertools.islice(itertools.cycle(images), count))


def _ms(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - started)


def _mean_ms(rows: Iterator[Row]) -> float:
    return float(np.mean([row.ms for row in rows][1:]))


def trackers(config: Config) -> Table:
    """Milliseconds a frame for each tracker alone, which learns on every frame."""
    cases = {f"{w}x{h}": ((w, h), 0.2) for w, h in SIZES} | {"4K, 10 px": (UHD, 10), "4K, half": (UHD, 0.5)}
    names = [name for name in TRACKERS if name != "nano" or config.nano_weights]
    pipelines = {
        name: Pipeline(make_config({"tracker": name, "verifier": "none", "nano_weights": config.nano_weights}))
        for name in names
    }
    table: dict[str, dict[str, float]] = {name: {} for name in names}
    for label, case in cases.items():
        images, box = footage(*case)
        for name, pipeline in pipelines.items():
            table[name][label] = _mean_ms(pipeline.run(_looped(images), box.resized(max(box.w, 4), box.h)))
    return table


def loop(config: Config) -> Table:
    """The tracking side's milliseconds with its verifier: held, lost, on setting a target, and catching up on 5 s."""
    pipeline, table = Pipeline(config), {}
    for size in (VGA, UHD):
        images, box = footage(size)
        empty = [np.ascontiguousarray(images[0][::-1, ::-1] // 2)]
        rows = [row.ms for row in pipeline.run(itertools.chain(_looped(images), _looped(empty, 45)), box)]
        side = TrackingSide(pipeline.tracker, config.loop)
        for number, frame in enumerate(_looped(images, 150)):
            side.track(frame, number / 30)
        assert side.history.oldest
        setting = _ms(side.set_target, box, side.history.oldest.number)
        replays = [_ms(side.track, frame, 5.0) for frame in _looped(images, 30)]
        table[f"{size[0]}x{size[1]}"] = {
            "held": float(np.mean(rows[1:FRAMES])),
            "lost": float(np.mean(rows[FRAMES:])),
            "worst": max(rows),
            "set target": setting,
            "worst replay": max(replays),
        }
    return table


def verifiers(config: Config) -> Table:
    """Milliseconds a request on the built-in scene, with its occlusion, look-alike and search."""

    class Timed(VerifyingSide):
        def reply(self, request: Request) -> Feedback:
            started, feedback = time.perf_counter(), super().reply(request)
            times.append(1000 * (time.perf_counter() - started))
            return feedback

    table, box = {}, scene.shot(0).box
    for name in ("fusion", "sam2", "siamese"):
        times: list[float] = []
        started = time.perf_counter()
        pipeline = Pipeline(
            make_config({"verifier": name, "device": config.device, "verifier_threads": config.verifier_threads or 1})
        )
        assert pipeline.verifier and box
        pipeline.verifier.warm_up()
        loading = 1000 * (time.perf_counter() - started)
        frames = (Frame(scene.shot(number).image) for number in range(0, scene.FRAMES, 3))
        list(
            live_rows(TrackingSide(pipeline.tracker, config.loop), Timed(pipeline.verifier), frames, box, scene.FPS / 3)
        )
        figures = {"mean": statistics.mean(times[1:]), "median": statistics.median(times[1:]), "worst": max(times[1:])}
        table[f"{name} on {pipeline.verifier.device}"] = {**figures, "new target": times[0], "loading": loading}
    return table


def pacing(_: Config) -> Table:
    """Frames a second for the paper's offline algorithm over KCF, on one full window."""
    (images, box), table = footage(VGA), {}
    for name in ("mts", "mtm"):
        pipeline = Pipeline(make_config({"tracker": "kcf", "verifier": "none", "pacing": name}))
        assert pipeline.ensemble
        rows = pipeline.run(_looped(images, pipeline.ensemble.window + 1), box, revised=True)
        table[name] = {"frames a second": 1000 / _mean_ms(rows)}
    return table


def encodings(config: Config) -> Table:
    """Milliseconds to decode and track a frame."""
    pipeline = Pipeline(
        make_config({"tracker": config.tracker, "verifier": "none", "nano_weights": config.nano_weights})
    )
    names = ("bgr8", "rgb8", "rgba8", "mono8", "mono16", "bayer_rggb8", "yuyv", "nv12", "jpeg", "png")
    table: dict[str, dict[str, float]] = {name: {} for name in names}
    for size, name in itertools.product((VGA, UHD), names):
        images, box = footage(size)
        messages = itertools.islice(itertools.cycle([encode(image, name) for image in images[:3]]), 30)
        rows = pipeline.run(map(Decoder().decode, messages), box)
        next(rows)
        table[name][f"{size[0]}x{size[1]}"] = _ms(list, rows) / 29
    return table


def commands(_: Config) -> Table:
    """Milliseconds for whole commands, and for reading a frame of each kind of source, at 1920x1080."""
    images, box = footage(SIZES[2])
    with tempfile.TemporaryDirectory() as folder:
        video, pictures = Path(folder, "video.mp4"), Path(folder, "pictures")
        pictures.mkdir()
        with VideoWriter(video, 30) as writer:
            for number, frame in enumerate(_looped(images)):
                writer.write(frame.pixels)
                cv2.imwrite(str(pictures / f"{number}.jpg"), frame.pixels)
        for storage in ("MCAP", "SQLITE3"):
            write_bag(Path(folder, storage), storage, {"/raw": (encode(f.pixels, "bgr8") for f in _looped(images))})

        def command(*words: object) -> float:
            return _ms(
                lambda: subprocess.run(
                    [sys.executable, "-m", "ptav_ros", *map(str, words)], capture_output=True, check=True
                )
            )

        def reading(path: Path) -> float:
            return _ms(lambda: sum(1 for _ in open_source(path).frames())) / FRAMES

        track = "track", video, "--box", box, "--out", Path(folder, "out.csv")
        times = {
            "ptav --help": command("--help"),
            f"ptav track, {FRAMES} frames, no verifier": command(*track, "--verifier", "none"),
            f"ptav track, {FRAMES} frames": command(*track),
            "a frame of MPEG-4": reading(video),
            "a frame of JPEG": reading(pictures),
            "a raw frame of an MCAP bag": reading(Path(folder, "MCAP")),
            "a raw frame of an SQLite bag": reading(Path(folder, "SQLITE3")),
        }
    return {name: {"ms": ms} for name, ms in times.items()}
