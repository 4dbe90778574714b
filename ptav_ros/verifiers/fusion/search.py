"""The search for a lost target: a tile at a time, in turn where it should be by now and over the whole image."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator

from ptav_ros.box import Box
from ptav_ros.loop.messages import Neighbour, Request, Role, View
from ptav_ros.verifiers.fusion.detector import Detector, tile_side
from ptav_ros.verifiers.fusion.masks import close_up_region
from ptav_ros.verifiers.fusion.motion import Motion
from ptav_ros.verifiers.fusion.neighbours import TILE_PIXELS, shared
from ptav_ros.verifiers.fusion.observe import Candidate, Observer
from ptav_ros.verifiers.search import sweep

WORTH_A_LOOK = 0.38  # the detector's score
WORTH_A_FIRST_LOOK = 0.1  # the same just after a loss, with nothing else to look at: blur or a turn may be the cause
NEAR_FIRST = 1.5  # seconds after a loss in which every second tile is the near one; later it is every third


class Searcher:
    """With no detector, each tile is a close-up for SAM."""

    def __init__(self, observer: Observer, detector: Detector | None) -> None:
        self._observer = observer
        self._detector = detector
        self._sweep: Iterator[Box] | None = None
        self._looks = 0
        self._lead: Motion | None = None  # the course of the last likely candidate
        #: The places last looked at in vain, so that one look-alike does not take every look.
        self._tried: deque[Box] = deque(maxlen=2)

    def reset(self) -> None:
        self._sweep = None
        self._looks = 0
        self._lead = None
        self._tried.clear()

    def follow_lead(self, candidate: Candidate, request: Request) -> None:
        """If a likely candidate is lost in its turn, the search starts from there."""
        self._lead = self._lead or Motion()
        if candidate.trail.began == request.time:
            self._lead.forget()
        self._lead.see(candidate.sighting.box, request.camera, request.time)

    def view(self, request: Request, near: bool) -> View:
        """`near` asks for the tile where the target should be by now."""
        size, bounds = self._observer.size.box, request.bounds
        side = min(tile_side(size) if self._detector else close_up_region(size).w, max(bounds.w, bounds.h))
        motion = self._lead or self._observer.motion
        expected, _ = motion.predict(size, request.camera, request.time, bounds)
        self._sweep = self._sweep or sweep(expected, bounds, side)
        if near or self._looks % (2 if request.unverified_for < NEAR_FIRST else 3) == 0:
            # Kept inside the image where it fits, so that a target that left by an edge does not waste half the tile.
            inside = bounds.resized(max(bounds.w - side, 1), max(bounds.h - side, 1))
            region = expected.confined(inside).resized(side, side)
        else:
            region = next(self._sweep)
        return View(region, (TILE_PIXELS, TILE_PIXELS), role=Role.SEARCH)

    def search(self, request: Request, here: Candidate | None, ignored: Iterable[Neighbour]) -> Candidate | None:
        """The best candidate in the request's tile, other than `here` and the `ignored`."""
        window, size = request.windows[Role.SEARCH], self._observer.size.box
        self._looks += 1
        place = window.region.resized(size.w, size.h)
        if self._detector:
            skipped = [*self._tried, *(neighbour.box.scaled(0.7) for neighbour in ignored)]
            if here:
                skipped.append(here.sighting.outline.box.scaled(1.2))
            tile = self._detector.tiler.tile(window)
            peak = tile.peak(self._detector.target_scores(tile), request.bounds, skipped)
            just_vanished = here is None and request.unverified_for < NEAR_FIRST
            if peak.score < (WORTH_A_FIRST_LOOK if just_vanished else WORTH_A_LOOK):
                if self._tried:
                    self._tried.popleft()
                return None
            place = Box.around(peak.x, peak.y, size.w, size.h)
            self._tried.append(place)
        found = self._observer.look_at(window, place, request)
        return None if found and here and shared(found.sighting.box, here.sighting.box) > 0.3 else found
