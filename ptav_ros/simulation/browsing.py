"""A real browser on the operator's page, a camera that keeps running, and a bad link between them."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import shutil
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

from ptav_ros.errors import InputError
from ptav_ros.simulation.driver import Driver

HOST = "127.0.0.1"
PHONE = {"viewport": {"width": 390, "height": 760}, "device_scale_factor": 2, "has_touch": True, "is_mobile": True}
LAPTOP = {"viewport": {"width": 1200, "height": 680}}


def require_browser() -> None:
    if not (shutil.which("chromium") and find_spec("playwright")):
        raise InputError("this needs chromium on the PATH, and Playwright: pip install playwright")


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    """It can reach loopback and nothing else."""
    require_browser()
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        arguments = [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}", "--no-proxy-server", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


def page_link(driver: Driver) -> tuple[int, str]:
    """The port and the token of the driver's page node."""
    assert driver.supervisor
    memo = driver.supervisor.graph.params_file.with_name("page.json")
    if not driver.wait(60, lambda: memo.is_file() and memo.stat().st_size):
        raise InputError("the page node did not start")
    port, token = json.loads(memo.read_text(encoding="utf-8"))
    return port, token


class Filming:
    """Shows `images` round and round, from a thread, since a browser's calls block. With none, the camera is off."""

    def __init__(self, driver: Driver, images: Sequence[Any], fps: float) -> None:
        self.images = images
        self._driver = driver
        self._period = 1 / fps
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        for number in itertools.count():
            if self._closing.wait(self._period - time.monotonic() % self._period):
                return
            if images := self.images:
                self._driver.show(images[number % len(images)])

    def close(self) -> None:
        self._closing.set()
        self._thread.join()


class Relay:
    """Passes connections on to a port on loopback, at `rate` bytes a second each way. At 0, nothing gets through."""

    def __init__(self, port: int, rate: float = math.inf) -> None:
        self.rate = rate
        self._upstream = HOST, port
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # The relay was closed.
            while True:
                near = self._listener.accept()[0]
                try:
                    far = socket.create_connection(self._upstream)
                except ConnectionError:
                    near.close()
                    continue
                self._sockets += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    threading.Thread(target=self._pump, args=[source, sink], daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                while not (rate := self.rate):
                    time.sleep(0.02)
                time.sleep(len(data) / rate)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.rate = math.inf
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
