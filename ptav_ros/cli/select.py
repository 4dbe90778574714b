"""`ptav select`."""

from __future__ import annotations

import argparse
import contextlib
from importlib.util import find_spec

from ptav_ros.errors import InputError
from ptav_ros.settings import split_assignments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "assignments", nargs="*", metavar="NAME:=VALUE", help="`image_topic` and `namespace`, as launched."
    )


def run(arguments: argparse.Namespace) -> None:
    from ptav_ros.ros.graph import namespace_of
    from ptav_ros.ros.supervisor import require_ros

    values = split_assignments(arguments.assignments)
    if unknown := set(values) - {"image_topic", "namespace"}:
        raise InputError(f"ptav select takes image_topic and namespace, not {', '.join(sorted(unknown))}")
    require_ros()
    if not find_spec("_tkinter"):
        raise InputError("ptav select needs Tk: sudo apt install python3-tk")
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from ptav_ros.operator.picker import Picker
    from ptav_ros.ros.base import BaseNode

    topic = values.get("image_topic", "image_raw")
    namespace = namespace_of(values.get("namespace", ""))
    words = ["--ros-args", "-r", f"__ns:={namespace}", "-p", f"image_topic:={topic}"]
    rclpy.init(args=words, signal_handler_options=SignalHandlerOptions.NO)
    node = BaseNode("select", ("image_topic",))
    with contextlib.suppress(KeyboardInterrupt):
        Picker(node).run()
    node.destroy_node()
    rclpy.try_shutdown()
