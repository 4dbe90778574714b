"""`ptav bench`."""

from __future__ import annotations

import argparse
import importlib
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from ptav_ros.cli import bench_follow, options
from ptav_ros.errors import InputError

if TYPE_CHECKING:
    from ptav_ros.evaluation.report import Table

# Each part is a function of this name in one of evaluation's modules.
FULL_RATE = 25  # frames a second. A peer's CPU time grows with the rate, and a resting verifier's does not.
SPEED_PARTS = {
    **dict.fromkeys(("trackers", "loop", "verifiers", "pacing"), "speed"),
    **dict.fromkeys(("encodings", "sources", "commands"), "input_speed"),
    "latency": "node_benchmarks",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(bench=_speed, parts=[], set=[], params_file=None)
    benches = parser.add_subparsers(metavar="BENCHMARK")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        bench = benches.add_parser(name, help=summary, description=summary)
        bench.set_defaults(bench=globals()[f"_{name}"])
        if name not in ("ablations", "clicks"):
            options.add_config(bench)
        if name in ("peers", "live", "link", "ablations"):
            options.add_dataset(bench)
        return bench

    add("speed", "time everything (the default)").add_argument("parts", nargs="*", help=f"Of {', '.join(SPEED_PARTS)}.")
    peers = add("peers", "run OpenCV's trackers and ours side by side, and plot accuracy against speed")
    peers.add_argument(
        "--weights", type=Path, required=True, metavar="FOLDER", help="VitTrack's and NanoTrack v2's ONNX files."
    )
    peers.add_argument("--out", type=Path, default=Path("results/peers"), metavar="FOLDER")
    peers.add_argument("--peers", type=options.names, metavar="NAME,…", help="Of csrt, kcf, vit, nano; by default all.")
    peers.add_argument("--variant", default="plain", metavar="NAME", help="One of `ptav eval`'s --variants.")
    options.add_repeats(peers)
    options.add_delay(peers)
    add("live", "play annotated sequences through the real nodes at camera pace")
    add("link", "the same, with the verifier across a slow, lossy link between two network namespaces")
    add("page", "the age of the picture on the operator's page, and the page's cost, in a real browser")
    clicks = add("clicks", "click on each sequence's first frame, and count how often that gives the whole object")
    clicks.add_argument("datasets", type=Path, nargs="+", metavar="DATASET")
    clicks.add_argument("--count", type=options.bounded(int, 1, 100), default=2, help="Clicks with each aim, on each.")
    clicks.add_argument("--seed", type=options.bounded(int, 0, 1e9), default=0)
    clicks.add_argument("--fit", action="store_true", help="Refit the score, and validate it by video.")
    bench_follow.add_arguments(
        benches.add_parser("follow", help=bench_follow.SUMMARY, description=bench_follow.SUMMARY)
    )
    gpu = add("gpu", "check the networks on a GPU against the CPU, and time them")
    gpu.add_argument("--random-weights", action="store_true", help="Download nothing. This needs transformers.")
    soak = add("soak", "watch the nodes' memory and speed over a long run")
    soak.add_argument("--frames", type=options.bounded(int, 1, 1e9), default=100_000)
    ablations = add("ablations", "regenerate the ablation tables")
    ablations.add_argument("--groups", type=options.names, metavar="NAME,…", help="By default, all.")
    ablations.add_argument("--out", type=Path, default=Path("results/ablations"), metavar="FOLDER")
    options.add_jobs(ablations)


def run(arguments: argparse.Namespace) -> int | None:
    status: int | None = arguments.bench(arguments)
    return status


def _show(table: Table, heading: str, caption: str | None = None) -> None:
    from ptav_ros.evaluation.report import markdown

    if caption:
        print(caption, end="\n\n")
    print(markdown(table, heading), end="\n\n", flush=True)


def _module(name: str) -> ModuleType:
    if name in ("node_benchmarks", "link_benchmark", "page_benchmark"):
        from ptav_ros.ros.supervisor import require_ros

        require_ros()
    return importlib.import_module(f"ptav_ros.evaluation.{name}")


def _speed(arguments: argparse.Namespace) -> None:
    if unknown := set(arguments.parts) - set(SPEED_PARTS):
        raise InputError(f"there is no part {', '.join(sorted(unknown))}. The parts are: {', '.join(SPEED_PARTS)}")
    config = options.config_of(arguments)
    for part in arguments.parts or SPEED_PARTS:
        measure = getattr(_module(SPEED_PARTS[part]), part)
        _show(measure(config), part, measure.__doc__)


def _peers(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation import peers, plots, report, variants
    from ptav_ros.evaluation.datasets import find_sequences
    from ptav_ros.evaluation.metrics import summarise
    from ptav_ros.evaluation.runner import Trial
    from ptav_ros.media.outputs import check_outputs, writing
    from ptav_ros.settings import make_config

    sequences = variants.transformed(find_sequences(arguments.dataset, arguments.only), arguments.variant)
    if not sequences:
        raise InputError(f"no sequence is long enough for {arguments.variant}")
    files = "by_tracker.csv", "auc_by_sequence.csv", "accuracy_speed.png", *plots.CURVES
    by_tracker, by_sequence, tradeoff, *curves = (arguments.out / name for name in files)
    check_outputs([by_tracker, by_sequence, tradeoff, *curves])
    others = peers.opencv_trackers(arguments.weights, arguments.peers)
    trials = [Trial(options.config_of(arguments), options.delay_of(arguments))]
    if "KCF" in others and trials[0].name != "kcf":
        trials.append(Trial(make_config({"tracker": "kcf", "verifier": "none"})))
    with writing(by_tracker, by_sequence, tradeoff, *curves):
        repeats = [peers.compare(trials, each, others) for each in variants.repeated(sequences, arguments.repeats)]
        summaries: list[Table] = [{name: summarise(group) for name, group in runs.items()} for runs in repeats]
        aucs: list[Table] = [
            {s.name: {name: summarise([runs[name][i]])["auc"] for name in runs} for i, s in enumerate(sequences)}
            for runs in repeats
        ]
        report.write_csv(report.with_spread(summaries), "tracker", by_tracker)
        report.write_csv(report.over_repeats(aucs), "sequence", by_sequence)
        plots.plot_curves({name: [o for runs in repeats for o in runs[name]] for name in repeats[0]}, arguments.out)
        plots.plot_tradeoff(report.over_repeats(summaries), tradeoff)
    _show(report.with_spread(summaries), "tracker", f"Tables and plots are in {arguments.out}")
    fast = [i for i, sequence in enumerate(sequences) if sequence.fps >= FULL_RATE]
    if 0 < len(fast) < len(sequences):
        subsets: list[Table] = [
            {name: summarise([group[i] for i in fast]) for name, group in runs.items()} for runs in repeats
        ]
        _show(report.with_spread(subsets), "tracker", f"The {len(fast)} with {FULL_RATE} or more frames a second")


def _live(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation.datasets import find_sequences
    from ptav_ros.evaluation.report import by_sequence

    sequences = find_sequences(arguments.dataset, arguments.only)
    _show(by_sequence(_module("node_benchmarks").live(options.config_of(arguments), sequences)), "sequence")


def _link(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation.datasets import find_sequences

    link = _module("link_benchmark").link
    _show(link(options.config_of(arguments), find_sequences(arguments.dataset, arguments.only)), "run", link.__doc__)


def _page(arguments: argparse.Namespace) -> None:
    page = _module("page_benchmark").page
    _show(page(options.config_of(arguments)), "viewer", page.__doc__)


def _clicks(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation import click_benchmark
    from ptav_ros.evaluation.datasets import find_sequences
    from ptav_ros.networks import devices, hub
    from ptav_ros.networks.segmenter import Sam2
    from ptav_ros.verifiers.picking import WEIGHTS

    sequences = [s for dataset in arguments.datasets for s in find_sequences(dataset, None) if not s.variant]
    segmenter = Sam2(devices.cpu_engine(threads=1), hub.pretrained("sam2"))
    trials = list(click_benchmark.run_trials(segmenter, sequences, arguments.count, arguments.seed))
    _show(click_benchmark.summarise(trials, arguments.fit), "aim")
    if arguments.fit:
        print("WEIGHTS =", dict(zip(WEIGHTS, click_benchmark.fit(trials).round(1).tolist(), strict=True)))


def _gpu(arguments: argparse.Namespace) -> int:
    from ptav_ros.networks import devices, hub

    device = options.config_of(arguments).device
    device = device if device.startswith("cuda") else "cuda"
    devices.require_gpu(device)
    from ptav_ros.evaluation import gpu_benchmark

    weights = gpu_benchmark.random_weights if arguments.random_weights else hub.pretrained
    return gpu_benchmark.report(device, weights)


def _soak(arguments: argparse.Namespace) -> int:
    table = _module("node_benchmarks").soak(options.config_of(arguments), arguments.frames)
    _show(table, "soak")
    return int(any(row["growth"] >= 0.05 for name, row in table.items() if name.endswith("MB")))


def _ablations(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation.ablations import GROUPS, run_ablations
    from ptav_ros.evaluation.datasets import find_sequences

    if unknown := set(arguments.groups or ()) - set(GROUPS):
        raise InputError(f"there is no group {', '.join(sorted(unknown))}. The groups are: {', '.join(GROUPS)}")
    sequences = find_sequences(arguments.dataset, arguments.only)
    for group, table in run_ablations(arguments.groups or list(GROUPS), sequences, arguments.out, arguments.jobs):
        _show(table, group)
