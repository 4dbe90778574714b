"""Run the default verifier over sequences, and keep what it observed."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from tqdm import tqdm

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.evaluation.runner import shared_pipeline
from ptav_ros.evaluation.samples import Sample, Seen, labelled, read_samples, write_samples
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.evaluation.workers import in_parallel
from ptav_ros.loop.messages import Request
from ptav_ros.media.outputs import writing
from ptav_ros.verifiers.fusion.observe import Candidate
from ptav_ros.verifiers.fusion.verifier import Fusion


def _samples(config: Config, sequence: Sequence) -> list[Sample]:
    run: list[Seen] = []

    def record(request: Request, candidate: Candidate, drawn: Box) -> None:
        box, tight = candidate.sighting.box, candidate.sighting.outline.box
        run.append(Seen(request.frame, box, candidate.observation, candidate.chance, request.box, tight, drawn))

    pipeline = shared_pipeline(config)
    assert isinstance(pipeline.verifier, Fusion)
    pipeline.verifier.recorder = record
    for _ in pipeline.run(sequence.frames(), sequence.first_box, sequence.fps):
        pass
    pipeline.verifier.recorder = None
    return labelled(sequence, run)


def observe(config: Config, sequences: list[Sequence], folder: Path, jobs: int) -> list[Sample]:
    """Every sample in `folder`, once the sequences that have none there have been run."""

    def path(sequence: Sequence) -> Path:
        return folder / f"{sequence.label}.observed.csv"

    todo = sorted((sequence for sequence in sequences if not path(sequence).is_file()), key=len, reverse=True)
    finished = in_parallel(partial(_samples, config), todo, jobs)
    for sequence, samples in tqdm(finished, total=len(todo), unit="sequence", disable=None, leave=False):
        with writing(path(sequence)):
            write_samples(path(sequence), samples)
    return [sample for file in sorted(folder.rglob("*.observed.csv")) for sample in read_samples(file)]
