"""PTAV's verifying side (Algorithm 3)."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ptav_ros.loop.messages import Feedback, Finding, Request, Verdict


class Verifier(ABC):
    """Knows one target at a time."""

    device = "cpu"

    @abstractmethod
    def introduce(self, request: Request) -> Finding:
        """Forget the last target and learn this one."""

    @abstractmethod
    def verify(self, request: Request) -> Finding:
        """Check the tracker's box, and correct it or search if it is wrong."""

    def warm_up(self) -> None:  # noqa: B027
        """Run each shape of input once, since the first run of one is several times slower."""


class VerifyingSide:
    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier
        self._target_id: int | None = None
        self._welcome = Finding(Verdict.UNKNOWN_TARGET)

    def answer(self, request: Request) -> Feedback:
        if request.introduces:
            if request.target_id != self._target_id:
                self._target_id = None
                self._welcome = self.verifier.introduce(request)
                self._target_id = request.target_id
            finding = self._welcome
        elif request.target_id == self._target_id:
            finding = self.verifier.verify(request)
        else:
            finding = Finding(Verdict.UNKNOWN_TARGET)
        return Feedback(request.target_id, request.frame, finding)
