"""`ptav vot`."""

from __future__ import annotations

import argparse

from ptav_ros.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_delay(parser)


def run(arguments: argparse.Namespace) -> None:
    from ptav_ros.evaluation.trax import serve
    from ptav_ros.pipeline import Pipeline

    serve(Pipeline(options.config_of(arguments)), options.delay_of(arguments))
