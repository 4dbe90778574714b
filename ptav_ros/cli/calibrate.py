"""`ptav calibrate`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ptav_ros.cli import options
from ptav_ros.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", type=Path, nargs="+", metavar="DATASET", help="Folders of annotated sequences.")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("score.json"),
        metavar="FILE",
        help="For `fusion.weights`. By default, score.json.",
    )
    parser.add_argument(
        "--observations",
        type=Path,
        metavar="FOLDER",
        help="Where the runs' observations are kept; by default beside the file. All that are there are fitted to, "
        "and a sequence that has its own there is not run again.",
    )
    parser.add_argument(
        "--variants",
        type=options.names,
        default=["plain", "looking-away"],
        metavar="NAME,…",
        help="As for `ptav eval`; by default plain and looking-away.",
    )
    parser.add_argument(
        "--afresh",
        action="store_true",
        help="Start from round numbers. Otherwise the footage adjusts the present weights.",
    )
    options.add_jobs(parser)
    options.add_repeats(parser)
    options.add_config(parser, ("tracker", "device"))


def run(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation import calibration, report, variants
    from ptav_ros.evaluation.datasets import find_sequences
    from ptav_ros.evaluation.observing import observe
    from ptav_ros.media.outputs import writing
    from ptav_ros.verifiers.fusion.score import read_score, score_text

    config = options.config_of(arguments)
    if config.verifier != "fusion":
        raise InputError(f"calibrating runs the fusion verifier, not {config.verifier}; the file serves sam2 too")
    present = {name: read_score(name, config.fusion.weights) for name in ("fusion", "sam2")}
    priors = dict.fromkeys(present, calibration.COMMON_SENSE) if arguments.afresh else present
    found = [sequence for dataset in arguments.datasets for sequence in find_sequences(dataset)]
    shown = [sequence for variant in arguments.variants for sequence in variants.transformed(found, variant)]
    sequences = [sequence for repeat in variants.repeated(shown, arguments.repeats) for sequence in repeat]
    folder = arguments.observations or arguments.out.with_name(f"{arguments.out.stem}-observations")
    footage = [file for sequence in found for file in sequence.source.files]
    with writing(arguments.out, inputs=[*footage, *options.weights_files(config)]):
        samples = observe(config, sequences, folder, arguments.jobs)
        scores = calibration.fit(samples, priors)
        videos = len({sample.video for sample in samples})
        arguments.out.write_text(score_text(scores, {"videos": videos, "observations": len(samples)}), encoding="utf-8")
    print(report.markdown(calibration.validate(samples, present["fusion"], priors["fusion"]), "candidates"), end="\n\n")
    before, after = calibration.held_out_overlaps(samples, present["fusion"].framing, priors["fusion"].framing)
    print(f"A held box overlaps its label by {before:.3f} before, and {after:.3f} refitted.")
    print("Each refitted figure is from weights that did not see that video.")
    print(f"To use the new weights, set fusion.weights:={arguments.out}")
