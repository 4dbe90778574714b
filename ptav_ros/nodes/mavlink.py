"""The MAVLink node: a tracking camera to a ground station and, if asked, setpoints for the autopilot."""

from __future__ import annotations

import time
from typing import Any

from std_msgs.msg import Header

from ptav_ros.box import Box
from ptav_ros.following.localizer import OUTLINING_VERIFIERS
from ptav_ros.following.messages import Sighting
from ptav_ros.mavlink.camera import TrackingCamera
from ptav_ros.mavlink.link import Link
from ptav_ros.mavlink.vehicle import HEARTBEAT_LASTS
from ptav_ros.ros.autopilot import AutopilotTopics
from ptav_ros.ros.following import Sightings
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.ros.remote_targets import RemoteTargets

POLL_PERIOD = 0.02  # seconds


class MavlinkNode(ManagedNode):
    """The port is open only while the node is active."""

    def __init__(self) -> None:
        super().__init__("mavlink", ("mavlink", "mav."))
        self._link = Link(self.config.mavlink, self.config.mav)
        self._targets: Any = None
        self._camera: Any = None
        self._autopilot: AutopilotTopics | None = None

    def activate(self) -> None:
        config = self.config
        self._targets = RemoteTargets(self, config.mav.station_delay)
        can_pick = config.verifier in OUTLINING_VERIFIERS
        self._camera = TrackingCamera(self._link, self._targets, can_pick, time.monotonic())
        if config.mav.velocity or config.mav.gimbal:
            self._autopilot = AutopilotTopics(self, self._link)
        Sightings(self, self._on_sighting)
        self.every(POLL_PERIOD, self._poll)

    def deactivate(self) -> None:
        if self._autopilot:
            self._autopilot.stop()
        self._autopilot = None
        self._link.close()

    def _on_sighting(self, header: Header, sighting: Sighting, image: Box) -> None:
        self._targets.see(header)
        self._camera.see(time.monotonic(), sighting.state, sighting.box, image)

    def _poll(self) -> None:
        messages = self._link.receive(time.monotonic())
        now = time.monotonic()
        for part in filter(None, (self._camera, self._autopilot)):
            for message in messages:
                part.handle(now, message)
            part.step(now)

    def report(self) -> None:
        problems = self._autopilot.problems() if self._autopilot else []
        if self._link.fault:
            problems = [self._link.fault]
        for number, problem in enumerate(problems):
            self.warn(f"problem {number}", f"MAVLink: {problem}")
        heard = time.monotonic() - self._link.heard <= HEARTBEAT_LASTS
        self.diagnose("connected" if heard else f"nothing is heard on {self.config.mavlink}", problems, {})
