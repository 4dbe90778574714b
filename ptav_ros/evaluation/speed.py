"""How long the trackers, the loop and the verifiers take, on footage that nothing was tuned on."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from ptav_ros.box import Box
from ptav_ros.config import TRACKERS, Config
from ptav_ros.evaluation.report import Table
from ptav_ros.frame import Frame, resample
from ptav_ros.loop.messages import Feedback, Request, Row
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import Verifier, VerifyingSide
from ptav_ros.offline import live_rows
from ptav_ros.pipeline import Pipeline
from ptav_ros.settings import make_config
from ptav_ros.simulation import scene

VGA = 640, 480
FULL_HD = 1920, 1080
UHD = 3840, 2160
SIZES = (320, 240), VGA, FULL_HD, UHD
FRAMES = 90


@lru_cache(maxsize=2)
def footage(size: tuple[int, int], target: float = 0.2) -> tuple[list[np.ndarray], Box]:
    """A loop that sways around a person, whose height is `target` pixels or, under 1, that share of the frame."""
    shot = scene.shot(130, 1280, 960)
    width, height = size
    assert shot.box
    zoom = (target if target > 1 else target * height) / shot.box.h
    view = shot.box.resized(width / zoom, height / zoom)
    sway = [view.shifted(0.5 * shot.box.w * np.sin(turn), 0) for turn in np.linspace(0, 2 * np.pi, 12, endpoint=False)]
    return [resample(shot.image, region, size) for region in sway], shot.box.mapped(view, Box(0, 0, width, height))


def _looped(images: list[np.ndarray], count: int = FRAMES) -> Iterator[Frame]:
    return map(Frame, itertools.islice(itertools.cycle(images), count))


def size_label(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"


def cpu_ms(action: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    action(*arguments)
    return 1000 * (time.process_time() - started)


def _mean_ms(rows: Iterator[Row]) -> float:
    return float(np.mean([row.ms for row in rows][1:]))


def trackers(config: Config) -> Table:
    """Milliseconds a frame for each tracker alone, which learns on every frame."""
    cases = {size_label(size): (size, 0.2) for size in SIZES} | {"4K, 10 px": (UHD, 10), "4K, half": (UHD, 0.5)}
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
    pipeline = Pipeline(config)
    table = {}
    for size in (VGA, UHD):
        images, box = footage(size)
        empty = [np.ascontiguousarray(images[0][::-1, ::-1] // 2)]
        rows = [row.ms for row in pipeline.run(itertools.chain(_looped(images), _looped(empty, 45)), box)]
        side = TrackingSide(pipeline.tracker, config.loop)
        for number, frame in enumerate(_looped(images, 150)):
            side.track(frame, number / 30)
        assert side.history.oldest
        setting = cpu_ms(side.set_target, box, side.history.oldest.number)
        replays = [cpu_ms(side.track, frame, 5 + number / 30) for number, frame in enumerate(_looped(images, 30))]
        table[size_label(size)] = {
            "held": float(np.mean(rows[1:FRAMES])),
            "lost": float(np.mean(rows[FRAMES:])),
            "worst": max(rows),
            "set target": setting,
            "worst replay": max(replays),
        }
    return table


class TimedSide(VerifyingSide):
    def __init__(self, verifier: Verifier) -> None:
        super().__init__(verifier)
        self.reply_ms: list[float] = []
        self.chore_ms = 0.0

    def reply(self, request: Request) -> Feedback:
        started = time.perf_counter()  # Not CPU time, which would leave out a GPU's.
        feedback = super().reply(request)
        self.reply_ms.append(1000 * (time.perf_counter() - started))
        return feedback

    def do_chore(self) -> bool:
        started = time.perf_counter()
        worked = super().do_chore()
        self.chore_ms += 1000 * (time.perf_counter() - started)
        return worked


def verifiers(config: Config) -> Table:
    """Milliseconds a reply, and of chores between replies, on the built-in scene with its occlusion and look-alike."""
    box = scene.shot(0).box
    table = {}
    for name in ("fusion", "sam2", "siamese"):
        started = time.perf_counter()
        pipeline = Pipeline(
            make_config({"verifier": name, "device": config.device, "verifier_threads": config.verifier_threads or 1})
        )
        assert pipeline.verifier and box
        pipeline.verifier.warm_up()
        loading = 1000 * (time.perf_counter() - started)
        frames = (Frame(scene.shot(number).image) for number in range(0, scene.FRAMES, 3))
        side = TimedSide(pipeline.verifier)
        for _ in live_rows(TrackingSide(pipeline.tracker, config.loop), side, frames, box, scene.FPS / 3):
            pass
        introduction, *replies = side.reply_ms
        table[f"{name} on {pipeline.verifier.device}"] = {
            "mean": statistics.mean(replies),
            "median": statistics.median(replies),
            "worst": max(replies),
            "chores": side.chore_ms / len(replies),
            "new target": introduction,
            "loading": loading,
        }
    return table


def pacing(_: Config) -> Table:
    """Frames a second for the paper's offline algorithm over KCF, on one full window."""
    images, box = footage(VGA)
    table = {}
    for name in ("mts", "mtm"):
        pipeline = Pipeline(make_config({"tracker": "kcf", "verifier": "none", "pacing": name}))
        assert pipeline.ensemble
        rows = pipeline.run(_looped(images, pipeline.ensemble.window + 1), box, revised=True)
        table[name] = {"frames a second": 1000 / _mean_ms(rows)}
    return table
