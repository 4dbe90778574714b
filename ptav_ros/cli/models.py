"""`ptav models`."""

from __future__ import annotations

import argparse

from ptav_ros.errors import InputError

DEFAULT = ["sam2", "dinov2"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", default=DEFAULT, metavar="NAME", help="By default, sam2 and dinov2.")


def run(arguments: argparse.Namespace) -> None:
    from ptav_ros.networks.hub import MODELS, model_folder

    for name in arguments.names:
        if name.lower() not in MODELS:
            raise InputError(f"there is no model {name!r}. The models are: {', '.join(MODELS)}")
        print(model_folder(name.lower()).parents[1])
    print("These are ready. For a robot with no network, copy them to its ~/.cache/huggingface/hub with `rsync -a`.")
