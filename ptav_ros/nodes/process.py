"""One node's process, from its first signal handler to its exit code."""

from __future__ import annotations

import importlib
import os
import signal
import sys
from collections.abc import Callable

from ptav_ros.environment import configure_libraries
from ptav_ros.errors import InputError
from ptav_ros.nodes import shared_memory

BAD_INPUT = 2  # the exit code that restarting will not cure


def _on_stop(handler: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: handler())


def _stop_loading() -> None:
    """An exception could be swallowed by whichever library is being imported, and there is little to put away."""
    shared_memory.discard_segments()
    os._exit(0)


def main(name: str) -> int:
    """Run the class `NameNode` of the module `name`."""
    _on_stop(_stop_loading)
    configure_libraries()
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    # rclpy's own handlers end the context at once, too early for the follower to command zero.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = getattr(importlib.import_module(f"ptav_ros.nodes.{name}"), f"{name.capitalize()}Node")()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        _on_stop(node.finish)
        try:
            while not node.finished:
                executor.spin_once(timeout_sec=0.1)
        finally:
            _on_stop(lambda: None)
            node.close()
            executor.shutdown()
            node.destroy_node()
    except (InputError, shared_memory.StrandedError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else 1
    finally:
        rclpy.try_shutdown()
    return 0
