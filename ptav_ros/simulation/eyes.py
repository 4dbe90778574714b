"""Where a closed loop's boxes come from: the real tracking side, with a verifier that is real, scripted or absent."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from ptav_ros.box import Box
from ptav_ros.config import Config
from ptav_ros.following.messages import Sighting
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Estimate, Feedback
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.loop.verifying import Verifier, VerifyingSide
from ptav_ros.offline import Mail
from ptav_ros.simulation.scenarios import Fault, Scenario
from ptav_ros.simulation.scripted import ScriptedVerifier
from ptav_ros.simulation.stage import Exposure
from ptav_ros.trackers.base import Tracker

_CUT_OFF = (Fault.VERIFIER_DEAD, Fault.LINK_DOWN)


class Eyes(ABC):
    #: For the newest frame.
    estimate: Estimate

    @abstractmethod
    def see(self, now: float, exposure: Exposure, pick: Box | None) -> Sighting:
        """Answer a frame, on which the operator may have picked the target."""


class TrackerEyes(Eyes):
    """The verifier's replies are `delay` seconds late, unless the scenario has worse in store."""

    def __init__(
        self, config: Config, tracker: Tracker[Any], verifier: Verifier | None, delay: float, scenario: Scenario
    ) -> None:
        self._tracking = TrackingSide(tracker, config.loop, unverified=verifier is None)
        self.estimate = self._tracking.estimate
        self._verifying = VerifyingSide(verifier) if verifier else None
        self._delay = delay
        self._scenario = scenario
        self._replies = Mail()
        self._verified: tuple[int | None, float | None] = None, None  # a frame's number, and its time

    def see(self, now: float, exposure: Exposure, pick: Box | None) -> Sighting:
        side = self._tracking
        self._replies.deliver(now)
        side.track(Frame(exposure.shot.image), exposure.time)
        if pick:
            side.set_target(pick)
        self._ask_verifier(now, exposure)
        if side.verified_frame != self._verified[0]:
            entry = None if side.verified_frame is None else side.history.get(side.verified_frame)
            self._verified = side.verified_frame, entry.time if entry else None
        self.estimate = side.estimate
        return Sighting(
            exposure.time,
            side.target_id,
            side.estimate.state,
            side.estimate.box,
            side.facts.repeated,
            side.facts.scale if side.tracker.measures_scale else None,
            self._verified[1],
            side.estimate.confidence,
        )

    def _ask_verifier(self, now: float, exposure: Exposure) -> None:
        if self._verifying is None:
            return
        request = self._tracking.request()
        verifier = self._verifying.verifier
        fault = self._scenario.fault_at(now)
        if fault == Fault.VERIFIER_DEAD:
            self._verifying = VerifyingSide(verifier)
        if request is None or fault in _CUT_OFF:
            return
        if isinstance(verifier, ScriptedVerifier):
            verifier.shot = exposure.shot
        arrival = self._delay + (self._scenario.during[1] if fault == Fault.VERIFIER_BUSY else now)
        self._replies.send(arrival, partial(self._receive, arrival, self._verifying.answer(request)))

    def _receive(self, now: float, feedback: Feedback) -> None:
        if self._scenario.fault_at(now) not in _CUT_OFF:
            self._tracking.receive(feedback)
