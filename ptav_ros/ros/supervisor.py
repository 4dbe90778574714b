"""Starts, respawns and stops a graph's processes where `ros2 launch` is absent."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from ptav_ros.errors import InputError
from ptav_ros.ros.graph import RESPAWN_DELAY, plan
from ptav_ros.ros.process import BAD_INPUT

STOP_TIMEOUT = 5.0
_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


def require_ros() -> None:
    if not (find_spec("rclpy") and find_spec("ptav_ros.msg")):
        raise InputError("this needs ROS 2: source your workspace, or install ptav_ros with pip and its `ros` extra")
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)  # ROS from wheels lives in the virtual environment.


class Supervisor:
    """A context in which the nodes run. They also stop if this process is killed."""

    def __init__(self, arguments: Mapping[str, str]) -> None:
        require_ros()
        self._folder = tempfile.TemporaryDirectory(prefix="ptav_")
        self.graph = plan(arguments, Path(self._folder.name))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._died: dict[str, float] = {}

    def __enter__(self) -> Supervisor:
        for name in self.graph.nodes:
            self.start(name)
        return self

    def start(self, name: str) -> None:
        graph = self.graph
        arguments = ["--ros-args", "-r", f"__ns:={graph.namespace}", "--params-file", str(graph.params_file)]
        self.processes[name] = subprocess.Popen(
            [sys.executable, "-m", "ptav_ros.nodes", name, *arguments],
            env={**os.environ, **graph.environment, "PYTHONSAFEPATH": "1"},
            preexec_fn=lambda: _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )

    def poll(self) -> int | None:
        """Respawn what died. The exit code once the source has ended or a node has refused its input."""
        for name, process in list(self.processes.items()):
            code = process.poll()
            if code is None:
                continue
            if name == "source" or code == BAD_INPUT:
                return code if code >= 0 else 1
            if time.monotonic() - self._died.setdefault(name, time.monotonic()) >= RESPAWN_DELAY:
                print(f"The {name} node exited with code {code}; starting it again", file=sys.stderr)
                del self._died[name]
                self.start(name)
        return None

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.terminate()
            process.send_signal(signal.SIGCONT)
        for process in self.processes.values():
            try:
                process.wait(STOP_TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._folder.cleanup()
