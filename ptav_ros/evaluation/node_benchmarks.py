"""Benchmarks through the real nodes."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from std_msgs.msg import Header
from tqdm import tqdm

from ptav_ros.config import Config
from ptav_ros.evaluation.metrics import Outcome
from ptav_ros.evaluation.report import Table
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.evaluation.speed import SIZES, footage
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.media.results import Result
from ptav_ros.ros.conversions import estimate_of, image_message
from ptav_ros.settings import flatten
from ptav_ros.simulation import scene
from ptav_ros.simulation.driver import Answer, Driver, private_nodes


def arguments_of(config: Config) -> dict[str, str]:
    return {name: str(value) for name, value in flatten(config).items()}


def _latencies(answers: list[Answer | None]) -> dict[str, float]:
    ms = [1000 * answer.latency for answer in answers[1:] if answer]
    return {
        "median ms": float(np.median(ms)),
        "99% ms": float(np.percentile(ms, 99)),
        "dropped": answers.count(None) / len(answers),
    }


def latency(config: Config, frames: int = 450) -> Table:
    """From publishing an image to receiving its box, at 30 Hz, with the verifier busy."""
    started = time.monotonic()
    table = {}
    with private_nodes(arguments_of(config)) as driver:
        driver.connect(np.zeros((48, 64, 3), np.uint8))
        first = 1000 * (time.monotonic() - started)
        driver.await_verifier()
        ready = 1000 * (time.monotonic() - started)
        for size in SIZES:
            images, box = footage(size)
            messages = [image_message(image, Header()) for image in images]
            answers = driver.play(itertools.islice(itertools.cycle(messages), frames), 30, box)
            table[f"{size[0]}x{size[1]}"] = _latencies(answers)
    starts = {"launch to first box": first, "launch to a ready verifier": ready}
    return table | {name: {"median ms": ms, "99% ms": np.nan, "dropped": np.nan} for name, ms in starts.items()}


def play_sequences(driver: Driver, sequences: Iterable[Sequence]) -> dict[Sequence, Outcome]:
    """At each camera's own pace. A frame that gets no box counts as LOST, and `ms` is from image to box."""
    outcomes = {}
    for sequence in tqdm(sequences, unit="sequence", disable=None):
        answers = driver.play((frame.bgr() for frame in sequence.frames()), sequence.fps, sequence.first_box)
        rows = [
            Result(estimate_of(a.message), 1000 * a.latency) if a else Result(Estimate(State.LOST), np.nan)
            for a in answers
        ]
        rows[0] = Result(Estimate(State.TRACKING, sequence.first_box, 1.0), np.nan)
        outcomes[sequence] = Outcome.of(rows, sequence)
    return outcomes


def live(config: Config, sequences: list[Sequence]) -> dict[Sequence, Outcome]:
    with private_nodes(arguments_of(config)) as driver:
        driver.await_verifier()
        return play_sequences(driver, sequences)


def resident_megabytes(pid: int) -> float:
    """Of a process and its children."""
    own = int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return own + sum(resident_megabytes(int(child)) for child in children)


def _soak_rounds(driver: Driver, frames: int) -> Iterator[list[float]]:
    """The built-in scene over and over, as fast as it is answered, with a new target each time round."""
    shots = [scene.shot(number, 320, 240) for number in range(scene.FRAMES)]
    messages = [image_message(shot.image, Header()) for shot in shots]
    box = shots[0].box
    assert box
    for _ in tqdm(range(-(-frames // len(shots))), unit="round", disable=None):
        driver.set_target(box, driver.connect(messages[0]))
        for message in messages[1:]:
            stamp = driver.show(message)
            driver.wait(1.0, lambda stamp=stamp: stamp in driver.answers)  # type: ignore[misc]
        yield [1000 * answer.latency for answer in driver.answers.values()]
        driver.answers.clear()


def soak(config: Config, frames: int) -> Table:
    """Each node's megabytes and the median milliseconds a frame, after the first fifth of the run and at its end."""
    with private_nodes(arguments_of(config)) as driver:
        assert driver.supervisor
        driver.await_verifier()
        pids = {f"{name} MB": process.pid for name, process in driver.supervisor.processes.items()}
        samples = [
            [*map(resident_megabytes, pids.values()), float(np.median(latencies))]
            for latencies in _soak_rounds(driver, frames)
        ]
    fifth = max(1, len(samples) // 5)
    early = np.median(samples[fifth : 2 * fifth] or samples, axis=0)
    late = np.median(samples[-fifth:], axis=0)
    return {
        name: {"warm": a, "end": b, "growth": b / a - 1}
        for name, a, b in zip([*pids, "ms a frame"], early, late, strict=True)
    }
