"""Service calls that the server's thread awaits, and the node's thread makes."""

from __future__ import annotations

import asyncio
import queue
from collections.abc import Callable
from typing import Any

from ptav_ros.errors import InputError
from ptav_ros.ros.base import BaseNode

TIMEOUT = 3.0  # seconds


class Handover:
    """Runs jobs on the node's thread, in order."""

    def __init__(self, node: BaseNode) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._wake = node.create_guard_condition(self._run)

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)
        self._wake.trigger()

    def _run(self) -> None:
        while not self._jobs.empty():
            self._jobs.get()()


class Service:
    def __init__(self, node: BaseNode, handover: Handover, kind: Any, name: str, owner: str) -> None:
        """`owner` is the node that offers it, as the operator knows it."""
        self.client = node.create_client(kind, name)
        self._handover = handover
        self._kind = kind
        self._owner = owner

    async def call(self, timeout: float = TIMEOUT, **fields: Any) -> Any:
        """The response, if it is a success."""
        loop = asyncio.get_running_loop()
        responses: asyncio.Queue[Any] = asyncio.Queue()
        pending = []

        def deliver(response: Any) -> None:
            loop.call_soon_threadsafe(responses.put_nowait, response)

        def send() -> None:
            if not self.client.service_is_ready():
                return deliver(None)
            pending.append(self.client.call_async(self._kind.Request(**fields)))
            pending[0].add_done_callback(lambda future: deliver(future.result()))

        def forget() -> None:
            if pending and not pending[0].done():
                self.client.remove_pending_request(pending[0])

        self._handover.submit(send)
        try:
            response = await asyncio.wait_for(responses.get(), timeout)
        except asyncio.TimeoutError:
            self._handover.submit(forget)
            raise InputError(f"the {self._owner} did not answer") from None
        if response is None:
            raise InputError(f"the {self._owner} is not running")
        if not getattr(response, "success", True):
            raise InputError(response.message)
        return response
