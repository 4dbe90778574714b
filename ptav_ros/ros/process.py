"""One node's process, from its first import to its exit code."""

from __future__ import annotations

import gc
import importlib
import sys

from ptav_ros.environment import configure_libraries
from ptav_ros.errors import InputError
from ptav_ros.ros import stopping

BAD_INPUT = 2  # the exit code that restarting will not cure


def main(name: str, arguments: list[str] | None = None) -> int:
    """Run the class `NameNode` of the module `name`. ROS's `arguments` are by default the process's."""
    try:
        _run(name, arguments)
    except (InputError, ChildProcessError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else 1
    return 0


def _run(name: str, arguments: list[str] | None) -> None:
    with stopping.at_once():
        gc.disable()  # Imports make many objects and little garbage.
        configure_libraries()
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        kind = getattr(importlib.import_module(f"ptav_ros.nodes.{name}"), f"{name.capitalize()}Node")
        gc.freeze()
        gc.enable()

    # rclpy's own handlers end the context at once, too early for the follower to command zero.
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    executor = SingleThreadedExecutor()
    node = None
    try:
        node = kind()
        executor.add_node(node)
        node.start()
        while not (node.finished or stopping.asked):
            executor.spin_once(timeout_sec=0.1)
    finally:
        if node:
            node.finish()
            node.close()
            executor.shutdown()
            node.destroy_node()
        rclpy.try_shutdown()
        gc.freeze()  # Python's last collection would take longer than all the rest of stopping.
