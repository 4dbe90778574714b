"""The page's web server, in a thread of its own. It knows no ROS."""

from __future__ import annotations

import asyncio
import hmac
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Protocol

from aiohttp import web

from ptav_ros.errors import InputError
from ptav_ros.operator.commands import Command, is_name
from ptav_ros.operator.link import Link
from ptav_ros.operator.picture import Picture
from ptav_ros.operator.viewer import Viewer

FILES = Path(__file__).with_name("static")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
MAX_VIEWERS = 8
MAX_MESSAGE = 4096  # bytes
PORTRAIT_PAUSE = 0.05  # seconds between portraits, each of which takes the tracker a few milliseconds
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Robot(Protocol):
    """What stands behind the page. The server's thread calls these, and they refuse by raising InputError."""

    async def perform(self, viewer: Viewer, command: Command) -> dict[str, Any]: ...

    async def portrait(self, name: str) -> bytes: ...


class Server:
    def __init__(self, link: Link, robot: Robot, on_viewers: Callable[[], None]) -> None:
        """`on_viewers` is called, on the server's thread, whenever one has come or gone."""
        self.viewers: tuple[Viewer, ...] = ()  # replaced whole, so that any thread may read it
        self._link = link
        self._robot = robot
        self._on_viewers = on_viewers
        self._files = {path.name: path for path in FILES.iterdir()} | {"": FILES / "index.html"}
        self._portraits = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def start(self) -> None:
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()

    def show(self, picture: Picture) -> None:
        for viewer in self.viewers:
            self._loop.call_soon_threadsafe(viewer.show, picture)

    def tell(self, viewer: Viewer, status: dict[str, Any]) -> None:
        self._loop.call_soon_threadsafe(viewer.tell, status)

    def close(self) -> None:
        """The connections end with the process."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()

    async def _open(self) -> None:
        app = web.Application(middlewares=[self._guard], client_max_size=MAX_MESSAGE)
        app.router.add_get("/{token}", self._add_slash)
        app.router.add_get("/{token}/socket", self._socket)
        app.router.add_get("/{token}/portrait", self._portrait)
        app.router.add_get("/{token}/{file:[^/]*}", self._file)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.SockSite(runner, self._link.listener).start()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Callable[[web.Request], Awaitable[Any]]) -> Any:
        token = request.match_info.get("token", "")
        if not (token.isascii() and hmac.compare_digest(token, self._link.token)):
            raise web.HTTPForbidden(text="This page needs the whole link that the robot printed when it last started.")
        return await handler(request)

    async def _add_slash(self, _: web.Request) -> web.Response:
        raise web.HTTPFound(f"/{self._link.token}/")

    async def _file(self, request: web.Request) -> web.Response:
        if not (path := self._files.get(request.match_info["file"])):
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=TYPES[path.suffix], charset="utf-8", headers=HEADERS)

    async def _portrait(self, request: web.Request) -> web.Response:
        name = request.query.get("name", "")
        if not is_name(name):
            raise web.HTTPNotFound
        async with self._portraits:
            await asyncio.sleep(PORTRAIT_PAUSE)
            try:
                return web.Response(body=await self._robot.portrait(name), content_type="image/jpeg", headers=HEADERS)
            except InputError:
                raise web.HTTPNotFound from None

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        if request.headers.get("Origin") not in (f"http://{request.host}", f"https://{request.host}"):
            raise web.HTTPForbidden(text="Only the page itself may connect.")
        if len(self.viewers) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_VIEWERS} pages are open already.")
        socket = web.WebSocketResponse(max_msg_size=MAX_MESSAGE, compress=False, timeout=1.0)
        await socket.prepare(request)
        viewer = Viewer(socket, self._robot.perform)
        self.viewers = (*self.viewers, viewer)
        self._on_viewers()
        try:
            await viewer.serve()
        finally:
            self.viewers = tuple(other for other in self.viewers if other is not viewer)
            self._on_viewers()
        return socket
