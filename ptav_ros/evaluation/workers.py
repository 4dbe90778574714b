"""One function over many items, in processes that end with the one that started them."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import TypeVar

from ptav_ros.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def _start_worker(lifeline: Connection) -> None:
    def end_when_cut() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_when_cut, daemon=True).start()


def in_parallel(work: Callable[[Item], Answer], items: list[Item], jobs: int) -> Iterator[tuple[Item, Answer]]:
    """Each item with its answer, as they finish. With one job it all happens in this process."""
    if min(jobs, len(items)) <= 1:
        yield from ((item, work(item)) for item in items)
        return
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    with ProcessPoolExecutor(min(jobs, len(items)), context, _start_worker, (lifeline,)) as pool:
        futures = {pool.submit(work, item): item for item in items}
        try:
            for future in as_completed(futures):
                yield futures[future], future.result()
                del futures[future]
        except BrokenProcessPool:
            raise InputError(
                "a worker was killed, perhaps for lack of memory. Run the command again to go on, with fewer --jobs"
            ) from None
        finally:
            if futures:  # Otherwise the pool would wait for the work that is left.
                our_end.close()
