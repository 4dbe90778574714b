"""Run one configuration over many sequences, in parallel, picking up where an interrupted run stopped."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.evaluation.metrics import Cpu, Outcome
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.evaluation.workers import in_parallel
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Row
from ptav_ros.media.outputs import check_outputs, writing
from ptav_ros.media.results import Result, read_results, write_results
from ptav_ros.offline import Delay
from ptav_ros.pipeline import Pipeline
from ptav_ros.settings import flatten

USUAL_DELAY = Delay(0.1)


class Run(NamedTuple):
    results: list[Result]
    cpu: Cpu


def metered(track: Callable[[Iterator[Frame]], Iterable[Row]], sequence: Sequence) -> Run:
    """Track through a sequence, counting the process's CPU time except while a frame is read."""
    reading = 0.0

    def frames() -> Iterator[Frame]:
        nonlocal reading
        asked = time.process_time()
        for frame in sequence.frames():
            reading += time.process_time() - asked
            yield frame
            asked = time.process_time()
        reading += time.process_time() - asked

    results = []
    verifier_ms = 0.0
    started = time.process_time()
    for row in track(frames()):
        results.append(Result(row.estimate, row.ms))
        verifier_ms += row.verifier_ms
    return Run(results, Cpu(time.process_time() - started - reading, verifier_ms / 1000))


def _checksum(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _states(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Changes when any of the files does."""
    return [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in paths]


@cache
def _code() -> str:
    package = Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return _checksum([path.read_bytes() for path in files], np.__version__, cv2.__version__)


@lru_cache(maxsize=2)
def shared_pipeline(config: Config) -> Pipeline:
    """One for each process, so that compiling and loading count as no sequence's CPU time."""
    cv2.setNumThreads(1)
    return Pipeline(replace(config, verifier_threads=config.verifier_threads or 1))


@dataclass(frozen=True)
class Trial:
    config: Config
    delay: Delay = USUAL_DELAY
    revised: bool = False

    def record(self) -> dict[str, Any]:
        delay = f"{self.delay.times_cpu:g}x" if self.delay.times_cpu else self.delay.seconds
        return {**flatten(self.config), "verifier_delay": delay, "revised": self.revised}

    @property
    def name(self) -> str:
        parts = self.config.tracker, self.config.verifier, self.config.pacing
        return "+".join(part for part in parts if part != "none")

    @property
    def digest(self) -> str:
        """Of the settings, the weights that they name, and our code."""
        named = [
            Path(value).expanduser() for name, value in self.record().items() if name.endswith("weights") and value
        ]
        files = [file for path in named for file in (path, *sorted(path.glob("*"))) if file.is_file()]
        return _checksum(self.record(), _states(files), _code())[:8]

    def run(self, sequence: Sequence) -> Run:
        fps = self.config.fps or sequence.fps
        run = partial(shared_pipeline(self.config).run, box=sequence.first_box, fps=fps, delay=self.delay)
        return metered(partial(run, revised=self.revised), sequence)


def track_path(folder: Path, sequence: Sequence) -> Path:
    return folder / "tracks" / f"{sequence.label}.csv"


def _note_path(folder: Path, sequence: Sequence) -> Path:
    """Beside a result file: what it was made from, and the CPU time that it took."""
    return folder / "tracks" / f"{sequence.label}.json"


def _origin(trial: Trial, sequence: Sequence) -> str:
    """Of everything that a sequence's results depend on."""
    shown = sequence.label, len(sequence), sequence.numbers, sequence.fps, sequence.first_box
    return _checksum(trial.digest, shown, _states(sequence.source.files))


def _note(folder: Path, sequence: Sequence) -> dict[str, Any]:
    finished = track_path(folder, sequence).is_file() and _note_path(folder, sequence).is_file()
    try:
        return dict(json.loads(_note_path(folder, sequence).read_text())) if finished else {}
    except ValueError:  # Writing it was cut short.
        return {}


def _claim(folder: Path, trial: Trial, sequences: list[Sequence]) -> None:
    """Record the settings, or check that the results already there were made with the same ones."""
    path = folder / "settings.json"
    record = trial.record()
    check_outputs([path, *(place(folder, s) for s in sequences for place in (track_path, _note_path))])
    if path.is_file() and any(folder.glob("tracks/**/*.csv")):
        before = json.loads(path.read_text() or "{}")
        if changed := [f"{k}={before[k]}" for k in record if before.get(k, record[k]) != record[k]]:
            raise InputError(
                f"{folder} holds results made with {', '.join(changed)}: choose another folder, or delete it"
            )
    with writing(path):
        path.write_text(json.dumps(record, indent=1))


def _store(run: Run, origin: str, folder: Path, sequence: Sequence) -> None:
    """The note goes first and comes back last, so that it never vouches for a file that was cut short."""
    track, note = track_path(folder, sequence), _note_path(folder, sequence)
    with writing(track, note):
        note.unlink(missing_ok=True)
        write_results(track, run.results)
        note.write_text(json.dumps({"origin": origin, "cpu": run.cpu._asdict()}))


def evaluate(trial: Trial, sequences: list[Sequence], folder: Path, jobs: int = 1) -> dict[Sequence, Outcome]:
    """Runs the sequences that have no results in `folder` from this code and this footage."""
    _claim(folder, trial, sequences)
    origins = {sequence: _origin(trial, sequence) for sequence in sequences}
    todo = [sequence for sequence in sequences if _note(folder, sequence).get("origin") != origins[sequence]]
    todo.sort(key=len, reverse=True)
    with tqdm(total=sum(map(len, todo)), unit="frame", desc=folder.name, disable=None, leave=False) as bar:
        for sequence, run in in_parallel(trial.run, todo, jobs):
            _store(run, origins[sequence], folder, sequence)
            bar.update(len(sequence))
    return {s: Outcome.of(read_results(track_path(folder, s)), s, Cpu(**_note(folder, s)["cpu"])) for s in sequences}
