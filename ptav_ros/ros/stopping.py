"""The signals that end a node's process: SIGINT, SIGTERM and SIGHUP."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable, Iterator

asked = False


def _handle(handler: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Under nohup it stays ignored.
            signal.signal(number, lambda *_: handler())


def _note() -> None:
    global asked
    asked = True


@contextlib.contextmanager
def at_once(*put_away: Callable[[], object]) -> Iterator[None]:
    """For slow loading: a signal ends the process. Afterwards it only sets `asked`.

    An exception could be swallowed by whichever library is being imported. `put_away` should destroy the node, so
    that Fast DDS gives its shared memory back.
    """

    def end() -> None:
        _handle(_note)
        for step in put_away:
            step()
        os._exit(0)

    _handle(end)
    if asked:
        end()
    try:
        yield
    finally:
        _handle(_note)
