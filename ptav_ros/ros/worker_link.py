"""The verifier node's end of its worker process, and what the two send each other."""

from __future__ import annotations

import contextlib
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from multiprocessing import Pipe
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Feedback, Request
from ptav_ros.ros.children import start_child
from ptav_ros.ros.turns import Click


class LoadWarning(NamedTuple):
    text: str


class Loaded(NamedTuple):
    device: str = ""
    can_pick: bool = False
    refusal: str = ""


class Checked(NamedTuple):
    feedback: Feedback
    seconds: float


class Picked(NamedTuple):
    number: int
    box: Box | None = None
    refusal: str = ""


class WorkerLink:
    def __init__(self, wake: Callable[[], object]) -> None:
        """`wake` is called, from another thread, whenever `results` has more."""
        self._wake = wake
        self._connection, theirs = Pipe()
        with theirs:
            self._process = start_child(
                ["ptav_ros.ros.worker", str(theirs.fileno())], signal.SIGKILL, {}, files=[theirs.fileno()]
            )
        self._results: queue.SimpleQueue[Checked | Picked] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)

    def load(self, config: Config, warn: Callable[[str], object]) -> Loaded:
        """Wait until the networks are loaded and warm. Raises InputError with the reason if they cannot be."""
        try:
            self._connection.send(config)
            while isinstance(message := self._connection.recv(), LoadWarning):
                warn(message.text)
        except (EOFError, OSError):
            message = Loaded(refusal=f"loading its networks ended {self._ending()}")
        if message.refusal:
            self.close()
            raise InputError(message.refusal)
        self._reader.start()
        return message

    def send(self, job: Request | Click) -> None:
        with contextlib.suppress(OSError):  # `check` reports a worker that has died.
            self._connection.send(job)

    def results(self) -> Iterator[Checked | Picked]:
        while not self._results.empty():
            yield self._results.get()

    def check(self) -> None:
        if self._process.poll() is not None:
            raise ChildProcessError(f"the process with the networks ended {self._ending()}")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._reader.is_alive():
            self._reader.join()
        self._connection.close()

    def _read(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._results.put(self._connection.recv())
                self._wake()

    def _ending(self) -> str:
        code = self._process.wait()
        if code == -signal.SIGKILL:
            return "by SIGKILL, which most often means that memory ran out"
        return f"by {signal.Signals(-code).name}" if code < 0 else "with the error that is logged above"
