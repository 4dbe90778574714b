"""`ptav bench follow`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ptav_ros.cli import options
from ptav_ros.errors import InputError
from ptav_ros.settings import SETTINGS, find_setting, read_params_file, split_assignments

SUMMARY = "run the follower's scenarios in closed loop, in simulation"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(bench=run)
    parser.add_argument(
        "scenarios",
        nargs="*",
        metavar="SCENARIO",
        help="`safety`, `jobs`, or the start of a name, such as corner. By default all. The jobs need MuJoCo.",
    )
    parser.add_argument("--seeds", type=options.bounded(int, 1, 10_000), default=20, metavar="N", help="By default 20.")
    parser.add_argument("--seed", type=options.bounded(int, 0, 1e9), metavar="N", help="Run only this one.")
    parser.add_argument("--scripted", action="store_true", help="Run no networks: answer from the simulator's truth.")
    parser.add_argument("--video", action="store_true", help="Also write each run as a video, and its steps as CSV.")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("results/follow"),
        metavar="FOLDER",
        help="Each run is kept here, and is not repeated until the code or the parameters change.",
    )
    options.add_config(parser, ("tracker", "device", "nano_weights"))
    options.add_jobs(parser)


def _scenarios(words: list[str]) -> list[str]:
    from ptav_ros.evaluation.follow.cases import SAFETY
    from ptav_ros.simulation.spatial.jobs import JOBS

    groups = {"safety": list(SAFETY), "jobs": list(JOBS)}
    names = [*SAFETY, *JOBS]
    chosen = []
    for word in words or groups:
        found = groups.get(word) or [name for name in names if name.lower().startswith(word.lower())]
        if not found:
            raise InputError(f"there is no scenario {word!r}. They are: {'; '.join(names)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def _parameters(arguments: argparse.Namespace) -> tuple[tuple[str, object], ...]:
    """Those that the user gave, even at their defaults."""
    given = read_params_file(arguments.params_file) if arguments.params_file else {}
    given |= split_assignments(arguments.set)
    given |= {name: value for name, value in vars(arguments).items() if name in SETTINGS and value is not None}
    values = {find_setting(name).name: find_setting(name).parse(value) for name, value in given.items()}
    if values.get("pacing", "none") != "none":
        raise InputError("the closed loop has no update pacing: leave `pacing` at none")
    return tuple(sorted(values.items()))


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from ptav_ros.evaluation.follow import runs
    from ptav_ros.evaluation.follow.cases import Case
    from ptav_ros.evaluation.report import markdown

    names = _scenarios(arguments.scenarios)
    seeds = range(arguments.seeds) if arguments.seed is None else [arguments.seed]
    parameters = _parameters(arguments)
    # Seed by seed, so that a benchmark which is cut short has some of every scenario.
    cases = [Case(name, seed, arguments.scripted, parameters) for seed in seeds for name in names]
    cases = [case for case in cases if case.applies]
    if not cases:
        raise InputError("these parameters leave out the depth camera or the verifier that those scenarios are about")
    outcomes: dict[str, list[runs.Outcome]] = {case.scenario: [] for case in cases}
    finished = runs.run_all(cases, arguments.out, arguments.video, arguments.jobs)
    for case, outcome in tqdm(finished, total=len(cases), unit="run", leave=False, disable=None):
        outcomes[case.scenario].append(outcome)
        if faults := outcome.dangers + outcome.failures:
            tqdm.write(f"{case}: {'; '.join(faults)}", sys.stderr)
    mode = (
        "Scripted from the simulator's truth, with no networks"
        if arguments.scripted
        else "The real tracker and verifier"
    )
    print(f"{mode}. Each run is in {arguments.out}", end="\n\n")
    print(markdown({name: runs.summarise(group) for name, group in outcomes.items()}, "scenario"))
    return int(not all(runs.passes(name, group) for name, group in outcomes.items()))
