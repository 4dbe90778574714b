"""Run one configuration over many sequences, in parallel, picking up where an interrupted run stopped."""

from __future__ import annotations

import json
import multiprocessing
import signal
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.evaluation.datasets import Sequence
from ptav_ros.media.results import Result, read_results, write_results
from ptav_ros.pipeline import Pipeline
from ptav_ros.settings import flatten


@dataclass(frozen=True)
class Trial:
    config: Config
    delay: float = 0.1
    revised: bool = False

    def record(self) -> dict[str, Any]:
        return {**flatten(self.config), "verifier_delay": self.delay, "revised": self.revised}

    @property
    def name(self) -> str:
        return "+".join(
            part for part in (self.config.tracker, self.config.verifier, self.config.pacing) if part != "none"
        )

    @property
    def digest(self) -> str:
        """Of the settings and of our source, so that a folder named by it holds only this trial's results."""
        source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
        return f"{zlib.crc32(json.dumps(self.record()).encode() + source):08x}"

    def results(self, sequence: Sequence) -> Iterator[Result]:
        fps = self.config.fps or sequence.source().fps
        for row in _pipeline(self.config).run(sequence.frames(), sequence.first_box, fps, self.delay, self.revised):
            yield Result(row.estimate, row.ms)


@lru_cache(maxsize=1)
def _pipeline(config: Config) -> Pipeline:
    cv2.setNumThreads(1)
    return Pipeline(replace(config, verifier_threads=config.verifier_threads or 1))


def _claim(folder: Path, trial: Trial) -> None:
    """Record the settings, or check that the results already there were made with the same ones."""
    path, record = folder / "settings.json", trial.record()
    if path.is_file() and any(folder.glob("tracks/*.csv")):
        before = json.loads(path.read_text())
        if changed := [f"{k}={before[k]}" for k in record if before.get(k, record[k]) != record[k]]:
            raise InputError(
                f"{folder} holds results made with {', '.join(changed)}: choose another folder, or delete it"
            )
    (folder / "tracks").mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record, indent=1))


def _path(folder: Path, sequence: Sequence) -> Path:
    return folder / "tracks" / f"{sequence.name}.csv"


def _run(trial: Trial, folder: Path, sequence: Sequence) -> int:
    unfinished = _path(folder, sequence).with_suffix(".part")
    write_results(unfinished, trial.results(sequence))
    unfinished.rename(_path(folder, sequence))
    return len(sequence.truth)


def evaluate(trial: Trial, sequences: list[Sequence], folder: Path, jobs: int = 1) -> dict[Sequence, list[Result]]:
    _claim(folder, trial)
    todo = sorted((s for s in sequences if not _path(folder, s).is_file()), key=lambda s: -len(s.truth))
    work, jobs = partial(_run, trial, folder), min(jobs, len(todo))
    with tqdm(total=sum(len(s.truth) for s in todo), unit="frame", desc=folder.name, disable=None, leave=False) as bar:
        if jobs <= 1:
            for frames in map(work, todo):
                bar.update(frames)
        else:
            with multiprocessing.get_context("spawn").Pool(
                jobs, signal.signal, (signal.SIGINT, signal.SIG_IGN)
            ) as pool:
                for frames in pool.imap_unordered(work, todo):
                    bar.update(frames)
    results = {sequence: read_results(_path(folder, sequence)) for sequence in sequences}
    for sequence, rows in results.items():
        if len(rows) != len(sequence.truth):
            raise InputError(
                f"{_path(folder, sequence)} has {len(rows)} rows for {len(sequence.truth)} frames: delete it"
            )
    return results
