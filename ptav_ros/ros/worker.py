"""The process that holds the verifier's networks. It knows no ROS.

Ending a process is the only way to get back all that a network library takes, on the CPU and the GPU. It also keeps
the node answering while the networks run, and alive to say why if loading them crashes.
"""

from __future__ import annotations

import contextlib
import gc
import queue
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Request
from ptav_ros.loop.verifying import Verifier, VerifyingSide
from ptav_ros.ros.turns import Click, Turns
from ptav_ros.ros.worker_link import Checked, Loaded, LoadWarning, Picked
from ptav_ros.verifiers import make_verifier


class Worker:
    def __init__(self, verifier: Verifier, connection: Connection) -> None:
        self._side = VerifyingSide(verifier)
        self._connection = connection
        self._turns = Turns()
        self._arrived: queue.SimpleQueue[Request | Click] = queue.SimpleQueue()

    def run(self) -> None:
        # A thread empties the pipe, so that the node never waits to send.
        threading.Thread(target=self._receive, daemon=True).start()
        while True:
            self._collect()
            job = self._turns.take()
            if isinstance(job, Click):
                self._pick(job)
            elif job:
                self._check(job)
            elif not self._side.do_chore():
                self._turns.add(self._arrived.get())

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, OSError):  # The node has gone, and this process is about to be killed.
            while True:
                self._arrived.put(self._connection.recv())

    def _collect(self) -> None:
        while not self._arrived.empty():
            self._turns.add(self._arrived.get())

    def _check(self, request: Request) -> None:
        started = time.monotonic()
        feedback = self._side.reply(request)
        self._connection.send(Checked(feedback, time.monotonic() - started))
        self._side.do_chore()

    def _pick(self, click: Click) -> None:
        verifier: Any = self._side.verifier
        try:
            picked = Picked(click.number, verifier.pick(click.image, click.x, click.y, lambda: self._pause(click)))
        except InputError as error:
            picked = Picked(click.number, refusal=str(error))
        self._connection.send(picked)

    def _pause(self, click: Click) -> None:
        self._collect()
        for request in self._turns.during(click):
            self._check(request)
            self._collect()


def main(connection: Connection) -> None:
    try:
        verifier = make_verifier(connection.recv(), warn=lambda text: connection.send(LoadWarning(text)))
    except InputError as error:
        connection.send(Loaded(refusal=str(error)))
        return
    assert verifier
    gc.freeze()  # A full collection over the libraries' objects would delay a reply.
    connection.send(Loaded(verifier.device, hasattr(verifier, "pick")))
    Worker(verifier, connection).run()


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
