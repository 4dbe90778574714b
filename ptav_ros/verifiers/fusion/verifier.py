"""The default verifier: SAM says where an object's edges are, and DINOv2 and colour say whether it is the target."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from scipy.special import expit

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.loop.messages import Finding, Request, Role, Verdict
from ptav_ros.loop.verifying import TargetVerifier, Verifier
from ptav_ros.networks.backbones import Backbone
from ptav_ros.networks.interfaces import Segmenter
from ptav_ros.networks.sam import SIDE
from ptav_ros.verifiers.fusion import detector, gallery, masks
from ptav_ros.verifiers.fusion.lookout import Lookout
from ptav_ros.verifiers.fusion.recogniser import Blind, Candidate, Recogniser
from ptav_ros.verifiers.fusion.size import ExpectedSize, towards
from ptav_ros.verifiers.picking import pick

PACE = 0.1  # The rates below are for requests this many seconds apart.
# Levels of evidence, on the scale of `Candidate.evidence`.
FOLLOW = -3.0  # worth reporting as a best guess
HOLD = -1.0  # the target, if it continues a held track
EVEN = 0.0  # as likely the target as not
REGAIN = 1.0  # the target again, if the request before pointed to it
TRUST = 3.0  # worth remembering
EASY = 4.0  # so plain that the next request needs only a glance
RECHECK = 0.3  # seconds for which an unchanged mask keeps a strong likeness
OUTRANK = 1.5  # by which a rival must beat a held target's likeness
PROBATION = 2.0  # seconds after a return in which a better match may still take over
PROVEN = 2.5  # the likeness that ends it early
ABSENT = -3.0  # the presence under which a mask is not worth judging
STEADY = 0.35  # the largest log change of area that is remembered without a strong likeness


def continuity(agreement: float, size_change: float) -> float:
    """The evidence in an unbroken track. A mask that shrinks is the surest sign of an occlusion."""
    return 1.4 + 4.7 * agreement + 6 * min(max(size_change, -0.8), 0.0)


def confidence(evidence: float) -> float:
    """Fitted, together with `joint_confidence`, to whether the live boxes that follow are on the target."""
    return float(expit(0.49 * evidence - 0.7))


class Fusion(Verifier):
    """With no `backbone` this is the `sam2` verifier."""

    def __init__(self, segmenter: Segmenter, backbone: Backbone | None) -> None:
        self._segmenter, self._backbone = segmenter, backbone

    def warm_up(self) -> None:
        self._segmenter.warm_up()
        if backbone := self._backbone:
            for cells in (gallery.CELLS, detector.CELLS):
                backbone.warm_up(cells * backbone.stride)

    def pick(self, image: Window, x: float, y: float, pause: Callable[[], object] = lambda: None) -> Box:
        return pick(self._segmenter, image, x, y, pause)

    def introduce(self, request: Request) -> FusionTarget:
        return FusionTarget(self._segmenter, self._backbone, request)


class FusionTarget(TargetVerifier):
    def __init__(self, segmenter: Segmenter, backbone: Backbone | None, request: Request) -> None:
        self._segmenter, self._backbone = segmenter, backbone
        self._thrifty = len(segmenter.spans) > 1
        near, wide = request.windows[Role.CLOSE_UP], request.windows[Role.SURROUNDINGS]
        self._masks = masks.MaskTrack(self._segmenter, near, request.box)
        first = self._masks.first_outline
        self._recogniser = Recogniser(self._backbone, first, wide) if self._backbone else Blind()
        self._lookout, self._size = Lookout(self._recogniser), ExpectedSize(request.box, first.area)
        self._bounds, self._stream_time, self._judged = request.bounds, request.time, request.time
        self._time = self._probation = 0.0  # on a clock that skips long gaps between requests
        self._misses, self._unbroken, self._pointed = 0, 1.0, False
        self._easy: Candidate | None = None  # the last request's, if it left no doubt
        self.welcome = Finding(Verdict.HELD, None, 1.0, self._lookout.while_held(request.box, request, 0.0, wary=False))

    def verify(self, request: Request) -> Finding:
        step = self._catch_up(request)
        close_up = Role.CLOSE_UP in request.windows
        here = self._look_here(request) if close_up else None
        evidence = self._evidence(here, request.box)
        held = self._holds(here, evidence)
        trusted = bool(here and held and evidence > TRUST and here.is_clear)
        tiles = [window for role, window in request.windows.items() if role != Role.CLOSE_UP]
        rival = self._look_elsewhere(tiles, request, here if evidence > FOLLOW else None, trusted)
        if rival and self._outranks(rival, here, evidence, held):
            self._misses, self._unbroken, self._pointed = self._misses + 1, 0.0, rival.evidence > EVEN
            return Finding(
                Verdict.UNSURE, self._guess(rival), confidence(rival.evidence), self._lookout.close_up(self._size.box)
            )
        if here and held:
            return self._hold(here, evidence, trusted, request, step)
        return self._miss(here, evidence, request, step)

    def _holds(self, here: Candidate | None, evidence: float) -> bool:
        if here and here.has_twin and here.likeness < PROVEN and evidence <= here.evidence:
            self._unbroken = 0.0  # Neither its looks nor its track tell it from its twin.
            return False
        return evidence > REGAIN and (self._pointed or self._unbroken > 0) if self._misses else evidence > HOLD

    def _catch_up(self, request: Request) -> float:
        """Take in the time, and any change of resolution or loss that we did not see. Returns the step, in PACEs."""
        step = min(max((request.time - self._stream_time) / PACE, 0.1), 1.0)
        self._time, self._stream_time = self._time + step * PACE, request.time
        if request.bounds != self._bounds:
            stretch = request.bounds.w / self._bounds.w
            self._size = ExpectedSize(self._size.box.scaled(stretch), self._size.area * stretch**2)
            self._bounds, self._lookout = request.bounds, Lookout(self._recogniser)
        if request.lost and not self._misses:
            self._misses, self._unbroken, self._pointed = 1, 0.0, False
        return step

    def _look_here(self, request: Request) -> Candidate | None:
        """While the track is easy a glance will do, but only as long as it shows what was expected."""
        window, expected, easy, self._easy = request.windows[Role.CLOSE_UP], request.box, self._easy, None
        if easy and self._thrifty and not self._misses:
            found = self._masks.find(window, expected, request.bounds, by_memory=True, glance=True)
            if found and found.presence > 1 and abs(self._size.change(found.outline.area)) < STEADY:
                unchanged = found.box.iou(expected) > 0.7 and request.time - self._judged < RECHECK - 0.01
                here = Candidate(found, easy.likeness) if unchanged and easy.likeness > 1 else self._judge(found)
                here = self._unmerged(here, expected)
                if self._evidence(here, expected) > TRUST:
                    return here
        whole = self._look(window, expected, request.bounds)
        return whole and self._unmerged(whole, expected)

    def _look(self, window: Window, expected: Box, bounds: Box, by_memory: bool = True) -> Candidate | None:
        found = self._masks.find(window, expected, bounds, by_memory, glance=self._thrifty and not by_memory)
        return self._judge(found) if found and found.presence > ABSENT else None

    def _judge(self, sighting: masks.Sighting) -> Candidate:
        self._judged = self._stream_time
        return self._recogniser.judge(sighting, self._time)

    def _unmerged(self, here: Candidate, expected: Box) -> Candidate:
        """A mask that has just grown may have merged with something. Then its old extent looks more right."""
        grown = not self._misses and self._size.change(here.sighting.outline.area) > 0.1
        if grown and (part := self._masks.cut(here.sighting, expected)):
            return max(here, self._judge(part), key=lambda candidate: candidate.likeness)
        return here

    def _evidence(self, candidate: Candidate | None, expected: Box) -> float:
        if candidate is None:
            return -20.0
        sighting = candidate.sighting
        return candidate.evidence + self._unbroken * continuity(
            sighting.box.iou(expected), self._size.change(sighting.outline.area)
        )

    def _look_elsewhere(
        self, tiles: Sequence[Window], request: Request, here: Candidate | None, trusted: bool
    ) -> Candidate | None:
        """The best other object in the tiles. Beside a sure target it is learned as a look-alike, and is no rival."""
        if not tiles:
            return None
        sure = here if here and trusted and here.likeness > 0 and self._time >= self._probation else None
        ignored = [*([here.sighting.outline.box] if here else []), *self._lookout.tried]
        proposal = self._recogniser.propose(
            tiles, self._size.box, request.bounds, ignored, sure and sure.sighting.outline
        )
        if proposal is None:
            return None
        tile, place = proposal
        self._lookout.tried.append(place)
        window = tile.window(masks.reach(place), (SIDE, SIDE))
        other = self._look(window, place, request.bounds, by_memory=not sure)
        if other and here:
            a, b = other.sighting.outline.box, here.sighting.outline.box
            other = other if a.clipped(b).area <= 0.1 * min(a.area, b.area) else None
        if other and sure and other.likeness < sure.likeness + OUTRANK:
            self._recogniser.shun(other)
        return None if sure else other

    def _outranks(self, rival: Candidate, here: Candidate | None, evidence: float, held: bool) -> bool:
        if here and held:
            better = rival.evidence > EVEN and rival.likeness > here.likeness + OUTRANK
            return better and (self._time < self._probation or rival.evidence > evidence)
        return rival.is_present and rival.evidence > max(FOLLOW, evidence + 0.5)

    def _guess(self, candidate: Candidate) -> Box:
        return towards(self._size.box, candidate.sighting.box, 0.7)

    def _hold(self, here: Candidate, evidence: float, trusted: bool, request: Request, step: float) -> Finding:
        if self._misses and not self._unbroken:
            self._probation = self._time + PROBATION
        if here.likeness > PROVEN:
            self._probation = 0.0
        # A track is only as good as its start, so on probation its continuity counts for less.
        self._misses, self._unbroken = 0, 1.0 if self._time >= self._probation else 0.6
        sighting, alike, settled = here.sighting, float(expit(here.likeness)), self._time >= self._probation
        change = self._size.change(sighting.outline.area)
        if trusted and (abs(change) < STEADY or here.likeness > 1):
            self._masks.remember(sighting, self._time)
            self._easy = here if settled and evidence > EASY else None
            if settled and here.likeness > -1 and here.appearance:
                self._recogniser.learn(here, self._time)
        # A new size is believed as far as the mask still looks like the target.
        self._size.follow(sighting.box, sighting.outline.area, 1 - (0.9 - 0.5 * alike) ** step, self._time, trusted)
        box = towards(request.box, sighting.box, 1 - (0.7 - 0.3 * alike) ** (step**0.5))
        views = self._lookout.while_held(self._size.box, request, self._time, wary=here.likeness < 0 or not settled)
        return Finding(Verdict.HELD, box, confidence(evidence), views)

    def _miss(self, here: Candidate | None, evidence: float, request: Request, step: float) -> Finding:
        if not self._misses:
            self._size.restore()
        self._misses, self._pointed = self._misses + 1, evidence > EVEN
        self._unbroken = self._unbroken * 0.5**step if self._unbroken > 0.2 else 0.0
        guess = self._guess(here) if here and evidence > FOLLOW and here.is_present else None
        views = self._lookout.while_lost(self._size.box, request, self._misses, following=guess is not None)
        return Finding(Verdict.UNSURE, guess, confidence(evidence), views)
