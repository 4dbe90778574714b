"""What ends a node's process: SIGINT, SIGTERM and SIGHUP, or being stuck."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable, Iterator

LIMIT = 30  # seconds
asked = False


def _handle(handler: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: handler())


def _note() -> None:
    global asked
    asked = True


def limit_time(limited: bool = True) -> None:
    """Until the next call. Fast DDS can hang with the GIL held, and only a node that ends is started again."""
    signal.alarm(LIMIT if limited else 0)


@contextlib.contextmanager
def at_once(put_away: Callable[[], object] = lambda: None) -> Iterator[None]:
    """For slow loading: a signal ends the process. Afterwards it only sets `asked`, and time is limited.

    An exception could be swallowed by whichever library is being imported. A node must be destroyed in `put_away`:
    cut short, Fast DDS keeps its memory taken, and may leave a file that hangs other processes.
    """

    def end() -> None:
        _handle(_note)
        limit_time()
        put_away()
        os._exit(0)

    limit_time(False)
    _handle(end)
    if asked:
        end()
    try:
        yield
    finally:
        _handle(_note)
        limit_time()
