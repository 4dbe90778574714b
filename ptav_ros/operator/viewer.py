"""One browser's connection. Nothing queues for it: it gets the newest picture, once it has shown the last."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import WSMsgType, web

from ptav_ros.errors import InputError
from ptav_ros.operator.commands import Allowance, Command, parse
from ptav_ros.operator.picture import Picture, next_grade

SHORTEST_PERIOD = 1 / 40  # seconds between pictures
ABSENT = 1.0  # seconds without a round trip after which the operator cannot count on Stop
GONE = 10.0  # and after which the connection is closed
COMMAND_RATE = 10  # a second; more are refused, but never Stop
MESSAGE_RATE = 200  # a second; more end the connection

Perform = Callable[["Viewer", Command], Awaitable[dict[str, Any]]]


class Viewer:
    def __init__(self, socket: web.WebSocketResponse, perform: Perform) -> None:
        self._socket = socket
        self._perform = perform
        self._pictures: asyncio.Queue[Picture] = asyncio.Queue(1)
        self._statuses: asyncio.Queue[dict[str, Any]] = asyncio.Queue(1)
        self._shown = asyncio.Event()
        self._opened = time.monotonic()
        self._answered = -math.inf  # when the newest status that the browser has answered was sent
        self._clocks: tuple[float, float] | None = None  # the browser's time of that answer, and ours as it came
        self._commands = Allowance(COMMAND_RATE)
        self._messages = Allowance(MESSAGE_RATE)
        self._under_way: set[asyncio.Task[None]] = set()

    @property
    def present(self) -> bool:
        """Whether the link works both ways, now. Any thread may ask."""
        return time.monotonic() - self._answered < ABSENT

    def show(self, picture: Picture) -> None:
        _replace(self._pictures, picture)

    def tell(self, status: dict[str, Any]) -> None:
        _replace(self._statuses, status)

    async def serve(self) -> None:
        """Until the browser leaves, falls silent or breaks the rules."""
        jobs = (self._listen(), self._send_pictures(), self._send_statuses(), self._await_silence())
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            with contextlib.suppress(ConnectionError):
                done.pop().result()
        finally:
            self._answered = -math.inf
            for task in tasks:
                task.cancel()

    async def _await_silence(self) -> None:
        while time.monotonic() - max(self._opened, self._answered) < GONE:
            await asyncio.sleep(1.0)

    async def _send_pictures(self) -> None:
        grade = 0
        while True:
            packet = (await self._pictures.get()).packet(grade)
            sent = time.monotonic()
            self._shown.clear()
            await self._socket.send_bytes(packet)
            await self._shown.wait()
            round_trip = time.monotonic() - sent
            grade = next_grade(grade, round_trip)
            await asyncio.sleep(SHORTEST_PERIOD - round_trip)

    async def _send_statuses(self) -> None:
        while True:
            status = await self._statuses.get()
            await self._socket.send_json({"status": status, "sent": time.monotonic(), "clocks": self._clocks})

    async def _listen(self) -> None:
        async for message in self._socket:
            if message.type != WSMsgType.TEXT or not self._messages.take(time.monotonic()):
                return
            try:
                self._take(parse(message.data))
            except InputError as error:
                await self._socket.send_json({"id": None, "refusal": str(error)})

    def _take(self, command: Command) -> None:
        now = time.monotonic()
        if command.action == "shown":
            self._shown.set()
        elif command.action == "beat":
            self._answered = min(command.values["sent"], now)
            self._clocks = command.values["at"], now
        else:
            # In a task of its own, so that Stop does not wait for a click. It outlives the connection, as Stop must.
            task = asyncio.create_task(self._answer(command))
            self._under_way.add(task)
            task.add_done_callback(self._under_way.discard)

    async def _answer(self, command: Command) -> None:
        try:
            if command.action != "stop" and not self._commands.take(time.monotonic()):
                raise InputError("too many commands at once: try again")
            reply = await self._perform(self, command)
        except InputError as error:
            reply = {"refusal": str(error)}
        with contextlib.suppress(ConnectionError):
            await self._socket.send_json({"id": command.id, **reply})


def _replace(slot: asyncio.Queue[Any], item: Any) -> None:
    if slot.full():
        slot.get_nowait()
    slot.put_nowait(item)
