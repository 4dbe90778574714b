"""`ptav up`."""

from __future__ import annotations

import argparse
import time

from ptav_ros.settings import SETTINGS, split_assignments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "names:\n  namespace, params_file\n" + "\n".join(f"  {s.name}: {s.help}" for s in SETTINGS.values())
    parser.add_argument("assignments", nargs="*", metavar="NAME:=VALUE", help="The arguments of track.launch.py.")


def run(arguments: argparse.Namespace) -> int:
    try:
        from ptav_ros.ros.supervisor import Supervisor

        with Supervisor(split_assignments(arguments.assignments)) as supervisor:
            while (code := supervisor.poll()) is None:
                time.sleep(0.1)
            return code
    except KeyboardInterrupt:
        return 0
