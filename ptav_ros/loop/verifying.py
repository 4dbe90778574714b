"""PTAV's verifying side (Algorithm 3), for any number of targets on one set of networks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from ptav_ros.loop.messages import Feedback, Finding, Request, Verdict

MAX_TARGETS = 16  # Past this, the one that was asked about longest ago is forgotten, until it is introduced again.


class TargetVerifier(ABC):
    """All that a verifier knows of one target."""

    #: The reply to the target's introduction, which asks for the first windows.
    welcome: Finding

    @abstractmethod
    def verify(self, request: Request) -> Finding:
        """Check the tracker's box, and correct it or search if it is wrong."""

    def do_chore(self) -> bool:
        """Do one short piece of the work that no reply has to wait for. False if there was none."""
        return False


class Verifier(ABC):
    """The networks, which all targets share."""

    device = "cpu"

    @abstractmethod
    def introduce(self, request: Request) -> TargetVerifier:
        """Learn a new target."""

    def warm_up(self) -> None:  # noqa: B027
        """Run each shape of input once, since the first run of one is several times slower."""


class _Known(NamedTuple):
    target: TargetVerifier
    introduced: float  # the introduction's time, which is new when a restarted tracker reuses a target's id


class VerifyingSide:
    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier
        self._known: dict[int, _Known] = {}  # by target id, with the one that was last asked about at the end

    def answer(self, request: Request) -> Feedback:
        """Finish the chores that earlier requests left, and reply."""
        while self.do_chore():
            pass
        return self.reply(request)

    def reply(self, request: Request) -> Feedback:
        """Reply at once. The caller must call `do_chore` at least once after each reply, and whenever it is idle."""
        known = self._known.pop(request.target_id, None)
        if request.introduces:
            if known is None or known.introduced != request.time:
                known = _Known(self.verifier.introduce(request), request.time)
            finding = known.target.welcome
        elif known:
            finding = known.target.verify(request)
        else:
            return Feedback(request.target_id, request.frame, Finding(Verdict.UNKNOWN_TARGET))
        self._known[request.target_id] = known
        if len(self._known) > MAX_TARGETS:
            del self._known[next(iter(self._known))]
        return Feedback(request.target_id, request.frame, finding)

    def do_chore(self) -> bool:
        """One short piece of background work, such as learning a neighbour. False if there was none."""
        return any(known.target.do_chore() for known in reversed(self._known.values()))
