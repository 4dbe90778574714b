"""`ptav train`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ptav_ros.cli import options
from ptav_ros.errors import InputError
from ptav_ros.settings import SETTINGS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_dataset(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE.safetensors", help="Use it as siamese.weights."
    )
    parser.add_argument("--backbone", default="dinov2", help=SETTINGS["siamese.backbone"].help)
    parser.add_argument("--weights", default="", metavar="FILE", help="Start from this: AlexNet's, or a trained file.")
    parser.add_argument("--attention", action="store_true", help="Add the occlusion attention module.")
    parser.add_argument(
        "--steps", type=options.bounded(int, 0, 1e7), default=500, help="By default 500; 0 only calibrates."
    )
    parser.add_argument(
        "--hold-out",
        type=options.bounded(int, 2, 1000),
        default=4,
        metavar="N",
        help="Every Nth sequence is left out of training, to calibrate and score on; by default every 4th.",
    )
    parser.add_argument("--device", default="auto", help=SETTINGS["device"].help)


def run(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation.datasets import find_sequences
    from ptav_ros.evaluation.report import markdown
    from ptav_ros.media.outputs import check_outputs, writing

    if arguments.out.suffix != ".safetensors":
        raise InputError(f"--out must end in .safetensors, not {arguments.out}")
    check_outputs([arguments.out], [Path(arguments.weights).expanduser()])
    name = SETTINGS["siamese.backbone"].parse(arguments.backbone)
    device = SETTINGS["device"].parse(arguments.device)
    sequences = find_sequences(arguments.dataset, arguments.only)
    left_out = sequences[:: arguments.hold_out] if arguments.steps else sequences
    if arguments.steps and len(sequences) < 2:
        raise InputError("training needs at least two sequences, since one is left out to calibrate on")
    from ptav_ros.networks import devices

    devices.require("training", "torch")
    import torch

    from ptav_ros.networks.roi import Attention
    from ptav_ros.networks.weights import open_backbone, save_backbone
    from ptav_ros.verifiers.siamese import training

    torch.manual_seed(0)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    elif device != "cpu":
        devices.require_gpu(device)
    backbone = open_backbone(name, arguments.weights, device)
    if arguments.attention and not backbone.attention:
        backbone.attention = Attention(backbone.channels)
    backbone.to(device).eval()
    examples = {
        sequence: training.cut_examples(sequence.frames(), sequence.visible_truth, backbone.side)
        for sequence in sequences
    }
    checks = [examples[sequence] for sequence in left_out]
    if all(len(check) < 2 for check in checks):
        raise InputError("the sequences that are left out show the target in only one frame each")
    table = {"before": training.shares_found(backbone, checks)}
    if arguments.steps:
        training.train(backbone, [examples[s] for s in sequences if s not in left_out], arguments.steps)
        table["after"] = training.shares_found(backbone, checks)
    backbone.thresholds = training.calibrate(training.trial_scores(backbone, checks))
    with writing(arguments.out):
        save_backbone(backbone, arguments.out)
    print(f"Left out of training: {','.join(sequence.name for sequence in left_out)}\n{markdown(table, 'training')}")
    print(f"{arguments.out} has {backbone.thresholds}")
    if table.get("after", table["before"])["found"] < table["before"]["found"]:
        print("It does worse than before on the sequences left out. Add more sequences, or only calibrate: --steps 0")
