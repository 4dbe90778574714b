"""`ptav demo`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ptav_ros.settings import split_assignments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", "--video", type=Path, default=Path("demo.mp4"), metavar="FILE", help="By default, demo.mp4."
    )
    parser.add_argument("--follow", action="store_true", help="Close the loop: a simulated robot follows the target.")
    parser.add_argument(
        "assignments", nargs="*", metavar="NAME:=VALUE", help="Arguments for the nodes, as `ptav up` takes."
    )


def run(arguments: argparse.Namespace) -> int:
    from ptav_ros.media.outputs import writing
    from ptav_ros.ros.supervisor import require_ros

    require_ros()
    from ptav_ros.simulation import demos

    print("Starting the nodes. The first run compiles the tracker and downloads 250 MB of models.", flush=True)
    demo = demos.follow if arguments.follow else demos.watch
    with writing(arguments.out):
        checks = demo(split_assignments(arguments.assignments), arguments.out)
    for text, passed in checks.items():
        print("ok    " if passed else "FAILED", text)
    print(f"The video is {arguments.out}")
    if all(checks.values()):
        return 0
    print("The demo runs in real time, and needs two idle cores. Stop other work and run it again.")
    return 1
