"""What `ptav eval` does: run a set's variants, each several times, and write the tables and plots."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from ptav_ros.errors import InputError
from ptav_ros.evaluation import plots, report
from ptav_ros.evaluation.metrics import Outcome, summarise
from ptav_ros.evaluation.report import Table
from ptav_ros.evaluation.runner import Trial, evaluate, track_path
from ptav_ros.evaluation.sequence import Sequence
from ptav_ros.evaluation.variants import VARIANTS, repeated, transformed
from ptav_ros.media.outputs import check_outputs, writing
from ptav_ros.media.results import read_results

Outcomes = Mapping[Sequence, Outcome]
BREAKDOWNS = {"attribute": report.by_attribute, "video": report.by_video, "sequence": report.by_sequence}


def _toolkit_path(folder: Path, sequence: Sequence) -> Path:
    return folder / "toolkit" / f"{sequence.name}.txt"


class Study:
    def __init__(self, sequences: list[Sequence], variants: list[str], repeats: int = 0) -> None:
        names = [name for word in variants for name in (VARIANTS if word == "all" else [word])]
        made = {name: transformed(sequences, name) for name in names}
        #: For each variant, the sequences of each repeat.
        self._runs = {name: repeated(group, repeats) for name, group in made.items() if group}
        if not self._runs:
            raise InputError(f"no sequence is long enough for {', '.join(variants)}")

    def run(self, trial: Trial, folder: Path, jobs: int = 1) -> dict[str, Table]:
        """The tables that are worth showing, by their headings. All of them are written to `folder`."""
        sequences = [sequence for repeats in self._runs.values() for group in repeats for sequence in group]
        unchanged = [sequence for sequence in sequences if not sequence.variant]
        reports = [
            *(folder / f"by_{heading}.csv" for heading in (*BREAKDOWNS, "variant")),
            *(folder / name for name in plots.CURVES),
            *(_toolkit_path(folder, sequence) for sequence in unchanged),
        ]
        check_outputs(reports)
        outcomes = evaluate(trial, sequences, folder, jobs)
        tables = {heading: self._breakdown(outcomes, by) for heading, by in BREAKDOWNS.items()}
        tables["variant"] = self._summary(outcomes)
        with writing(*reports):
            for sequence in unchanged:
                results = read_results(track_path(folder, sequence))
                report.write_for_toolkits(sequence, results, _toolkit_path(folder, sequence))
            plots.plot_curves(self._curves(outcomes, trial.name), folder)
            for heading, table in tables.items():
                report.write_csv(table, heading, folder / f"by_{heading}.csv")
        if len({sequence.video for sequence in sequences}) == len({sequence.name for sequence in sequences}):
            del tables["video"]
        if len(self._runs) > 1:  # The others would fill many screens.
            return {"variant": tables["variant"]}
        return {heading: table for heading, table in tables.items() if table}

    def _breakdown(self, outcomes: Outcomes, by: Callable[[Outcomes], Table]) -> Table:
        """Means over the repeats. The rows of a variant are named after it."""
        rows: dict[str, Mapping[str, float]] = {}
        for variant, repeats in self._runs.items():
            means = report.over_repeats([by({s: outcomes[s] for s in group}) for group in repeats])
            rows |= {name if variant == "plain" else f"{variant}/{name}": row for name, row in means.items()}
        return rows

    def _summary(self, outcomes: Outcomes) -> Table:
        rows: dict[str, Mapping[str, float]] = {}
        for variant, repeats in self._runs.items():
            figures = [{"sequences": len(group), **summarise([outcomes[s] for s in group])} for group in repeats]
            rows |= report.with_spread([{variant: row} for row in figures])
        return rows

    def _curves(self, outcomes: Outcomes, name: str) -> dict[str, list[Outcome]]:
        return {
            name if variant == "plain" else f"{name}, {variant}": [outcomes[s] for group in repeats for s in group]
            for variant, repeats in self._runs.items()
        }
