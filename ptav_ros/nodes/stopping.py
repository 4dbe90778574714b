"""What SIGINT, SIGTERM and SIGHUP do to a node's process."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable, Iterator

asked = False


def _handle(handler: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: handler())


def _note() -> None:
    global asked
    asked = True


@contextlib.contextmanager
def at_once(put_away: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Within, a signal ends the process; afterwards it only sets `asked`. This is for slow loading.

    An exception could be swallowed by whichever library is being imported. A node must be destroyed in `put_away`:
    cut short, Fast DDS keeps its memory taken, and may leave a file that hangs other processes.
    """

    def end() -> None:
        _handle(_note)
        put_away()
        os._exit(0)

    _handle(end)
    if asked:
        end()
    try:
        yield
    finally:
        _handle(_note)
