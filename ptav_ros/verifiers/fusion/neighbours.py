"""Surveys around a held target: whoever is seen at the same time is not the target, and is learned and tracked."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ptav_ros.box import Box
from ptav_ros.loop.messages import Neighbour, Request, Role, View
from ptav_ros.verifiers.fusion import masks
from ptav_ros.verifiers.fusion.detector import Detector, kind_scores, tile_side
from ptav_ros.verifiers.fusion.observe import Candidate, Observer

TILE_PIXELS = 392
BUSY_PERIOD, QUIET_PERIOD = 1.2, 2.5  # seconds between surveys, while they find someone new and while they do not
FIRST_SURVEYS = 2  # These take their best peak however weak it is, so that there are distractors to compare with.
FEW_DISTRACTORS = 10  # Until it knows so many, a survey looks at two places, not one.
SAME_KIND = 0.3  # the kind score from which a place is worth a look
NEARNESS = 0.025  # what a place loses of that score for each target size between it and the target
COMPANY = 6.0  # seconds after meeting a neighbour for which others are expected
RESIGHT = 3.0  # seconds before a neighbour with a track is looked at again
PART_OF_TARGET = 0.3  # the share of the smaller box that two may have in common and still be two objects
OUTRANKS = 0.5  # the likeness by which a neighbour must beat the held target to take its place
# A distractor gets a track only if it could be taken for the target.
SIMILAR_SIZE = 1.6  # the log ratio of areas
SIMILAR_LOOKS = 1.0  # the deep closeness
GOLDEN_ANGLE = 2.4


def shared(a: Box, b: Box) -> float:
    return a.clipped(b).area / min(a.area, b.area)


class Surveyor:
    def __init__(self, observer: Observer, detector: Detector) -> None:
        self._observer = observer
        self._detector = detector
        self._surveys = 0
        self._due = -math.inf
        self._met = -math.inf
        self._next_id = 1
        self._sighted: dict[int, float] = {}  # when each neighbour with a track was last outlined
        self._unsent: list[Neighbour] = []
        #: A neighbour who looks more like the target than the one that is held.
        self.rival: Box | None = None

    def view(self, size: Box, request: Request) -> View:
        """Off centre, and differently each time, or the detector would learn the place in the tile."""
        side = min(tile_side(size), max(request.bounds.w, request.bounds.h))
        angle = GOLDEN_ANGLE * self._surveys
        return View.following(side, TILE_PIXELS, Role.SURROUNDINGS, 0.15 * math.cos(angle), 0.15 * math.sin(angle))

    def is_due(self, time: float) -> bool:
        return time >= self._due

    def has_company(self, request: Request) -> bool:
        """Whether others of the target's kind are about."""
        return bool(request.neighbours) or request.time - self._met < COMPANY

    def take_sightings(self) -> tuple[Neighbour, ...]:
        sightings = tuple(self._unsent)
        self._unsent.clear()
        return sightings

    def survey(self, request: Request, held: Candidate) -> Iterator[None]:
        """The work is done as the iterator is advanced, one pass of a network at a time."""
        self._surveys += 1
        self._due = request.time + BUSY_PERIOD
        return self._steps(request, held)

    def _steps(self, request: Request, held: Candidate) -> Iterator[None]:
        observer = self._observer
        assert observer.memory
        tile = self._detector.tiler.tile(request.windows[Role.SURROUNDINGS])
        self._detector.learn(tile, held.sighting.outline)
        self._sighted = {n.id: self._sighted.get(n.id, -math.inf) for n in request.neighbours}
        ignored = [held.sighting.outline.box]
        ignored += [n.box for n in request.neighbours if request.time - self._sighted[n.id] < RESIGHT]
        xs, ys = tile.centres()
        size = observer.size.box
        distances = np.hypot(xs - held.sighting.box.cx, ys - held.sighting.box.cy) / size.size
        scores = kind_scores(tile, held.sighting.outline)
        scores = (scores - NEARNESS * distances).astype(np.float32)
        for attempt in range(2 if observer.memory.distractors < FEW_DISTRACTORS else 1):
            peak = tile.peak(scores, request.bounds, ignored)
            if peak.score < SAME_KIND and (attempt or self._surveys > FIRST_SURVEYS):
                if not attempt and not request.neighbours:
                    self._due = request.time + QUIET_PERIOD
                return
            yield
            place = Box.around(peak.x, peak.y, size.w, size.h)
            sighting = observer.outline(tile.window, place, request.bounds, masks.TIGHT, by_memory=False)
            ignored.append(place)
            if sighting and shared(sighting.outline.box, held.sighting.outline.box) <= PART_OF_TARGET:
                ignored.append(sighting.outline.box)
                yield
                self._meet(sighting, request, held, same_kind=peak.score >= SAME_KIND)

    def _meet(self, sighting: masks.Sighting, request: Request, held: Candidate, same_kind: bool) -> None:
        memory, appearance = self._observer.memory, self._observer.describe(sighting)
        assert memory and appearance
        looks = memory.compare(appearance)
        if looks.likeness > max(held.observation.likeness + OUTRANKS, OUTRANKS):
            self.rival = sighting.box
            return
        self._observer.add_distractor(appearance, held)
        resized = abs(self._observer.size.change(sighting.outline.area))
        if same_kind and resized < SIMILAR_SIZE and looks.deep_closeness > SIMILAR_LOOKS:
            self._track(sighting.box, request)

    def add_stranger(self, sighting: masks.Sighting, request: Request) -> None:
        """Someone who is known not to be the target, however like it they look."""
        memory, appearance = self._observer.memory, self._observer.describe(sighting)
        assert memory and appearance
        memory.add_distractor(appearance)
        self._track(sighting.box, request)

    def _track(self, box: Box, request: Request) -> None:
        number = next((n.id for n in request.neighbours if n.box.iou(box) > 0.3), self._next_id)
        self._next_id += 1
        self._met = request.time
        self._sighted[number] = request.time
        self._unsent.append(Neighbour(number, request.frame, box))
