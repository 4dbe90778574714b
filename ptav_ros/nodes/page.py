"""The page node: serves the operator's page. While nobody views it, it subscribes to nothing."""

from __future__ import annotations

import contextlib
import os
import threading
import webbrowser
from pathlib import Path

from ptav_ros.operator.calls import Handover
from ptav_ros.operator.controls import Controls
from ptav_ros.operator.driving import Driving
from ptav_ros.operator.feed import Feed
from ptav_ros.operator.health import Health
from ptav_ros.operator.link import Link
from ptav_ros.operator.server import Server
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.graph import RUN_FOLDER

STATUS_PERIOD = 0.2  # seconds


class PageNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("page", ("image_topic", "page_"))
        handover = Handover(self)
        memo = Path(os.environ[RUN_FOLDER], "page.json") if RUN_FOLDER in os.environ else None
        self._link = Link(self.config.page_host, self.config.page_port, memo)
        self._driving = Driving(self, handover)
        self._controls = Controls(self, handover, self._driving)
        self._server = Server(self._link, self._controls, lambda: handover.submit(self._on_viewers))
        self._watching: contextlib.ExitStack | None = None

    def start(self) -> None:
        self._server.start()
        # Printed and not logged, since the log is published on /rosout.
        print(self._link.announcement(), end="", flush=True)
        if self.config.page_browser and self._link.is_new:
            threading.Thread(target=webbrowser.open, args=[self._link.url], daemon=True).start()

    def close(self) -> None:
        self._server.close()
        self._driving.release()

    def _on_viewers(self) -> None:
        if self._server.viewers and not self._watching:
            self._watching = self._watch()
        elif self._watching and not self._server.viewers:
            self._watching.close()
            self._watching = None

    def _watch(self) -> contextlib.ExitStack:
        """Subscribe to all that the page shows, until the stack is closed."""
        stack = contextlib.ExitStack()
        stack.enter_context(contextlib.closing(Feed(self, self._server.show)))
        stack.enter_context(self._driving.watching())
        health = stack.enter_context(contextlib.closing(Health(self)))
        stack.callback(self.destroy_timer, self.every(STATUS_PERIOD, lambda: self._tell(health)))
        self._tell(health)
        return stack

    def _tell(self, health: Health) -> None:
        status = {
            **health.describe(),
            "topic": self.resolve_topic_name(self.config.image_topic),
            "can_record": self._controls.can_record,
        }
        for viewer in self._server.viewers:
            self._server.tell(viewer, {**status, "following": self._driving.describe(viewer)})
