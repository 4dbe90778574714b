"""For a node whose work must not delay the tracker's."""

import contextlib
import os
from pathlib import Path

NICENESS = 10


def give_way() -> None:
    """This thread, and those that it starts, get about a tenth of a core that another wants, and never interrupt it."""
    os.nice(NICENESS)
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # Linux may share the CPU between sessions first, and under `ptav up` each node leads one of its own.
    if os.getsid(0) == os.getpid():
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(NICENESS), encoding="ascii")
