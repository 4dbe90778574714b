"""Python processes that end when their parent does."""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


def start_child(
    module_and_arguments: Sequence[str], orphan_signal: int, environment: Mapping[str, str], files: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """The child gets `orphan_signal` if we die. It does not get the terminal's Ctrl-C: stopping it is left to us."""
    return subprocess.Popen(
        [sys.executable, "-m", *module_and_arguments],
        env={**os.environ, **environment, "PYTHONSAFEPATH": "1"},
        pass_fds=files,
        start_new_session=True,
        preexec_fn=lambda: _libc.prctl(_PR_SET_PDEATHSIG, orphan_signal),
    )
