"""From a window to a scored candidate: segment it, describe it, and measure it against all that is known."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.loop.messages import Request, Role
from ptav_ros.networks.interfaces import Embedder, Segmenter
from ptav_ros.verifiers.fusion import masks
from ptav_ros.verifiers.fusion.appearance import Appearance, describe, grid_for
from ptav_ros.verifiers.fusion.masks import MaskTrack, Sighting
from ptav_ros.verifiers.fusion.memory import IdentityMemory, Resemblance
from ptav_ros.verifiers.fusion.motion import Motion, Reach
from ptav_ros.verifiers.fusion.observation import Observation, is_swollen
from ptav_ros.verifiers.fusion.score import Score
from ptav_ros.verifiers.fusion.size import ExpectedSize

# A mask is not worth describing under the first presence, nor under the second if its quality is SHAPELESS too.
ABSENT, DOUBTFUL = -3.0, 1.0
SHAPELESS = 0.2
AMBIGUOUS = 0.8  # the most that a candidate after a loss can score if a known stranger looks as much like it
# A wider crop is tried under any of these: a presence, a quality, and an overlap with the tracker's box.
PLAINLY_THERE, WELL_OUTLINED, AS_EXPECTED = 3.0, 0.6, 0.45
CLEARLY_WORSE = 0.1  # the quality by which the wider crop's mask must fall short for the first to be kept
FIRM_MATCH = 0.7  # the tracker's confidence from which a mask is cut back to its box
SURE_PRESENCE = 8.0  # past which more says nothing
SAME_PLACE = 0.1  # the overlap with the tracker's box under which a mask is of someone else
MERGED = 0.1  # the growth at which a mask may have taken in something else
CUT_AWAY = 0.1  # the shrinking from which a mask at the image's edge may have lost a part to it
TAKEN_IN = 0.25  # the share of a neighbour's box that such growth must cover for it to be the neighbour
TRAIL_SECONDS = 1.5  # over which evidence builds up along a track
FADING_SECONDS = 3.0  # in which an overlap with a neighbour's track is forgiven
SURPRISE_SECONDS = 6.0  # and in which an unlikely place is
TYPICAL_LIKENESS = 0.7  # what is asked of a candidate for a target that has not been held yet, such as a saved one
USUAL_SECONDS = 2.5  # over which the target's usual likeness is averaged
SIZE_DRIFT = 0.3  # by which each second out of sight widens the sizes that are to be expected
LARGEST_CHANGE = 1.5  # of size, past which more says nothing


class Trail(NamedTuple):
    """The evidence so far along one track."""

    began: float
    time: float
    likeness: float
    presence: float
    on_neighbour: float  # the largest overlap with a neighbour's track, which fades
    reach: Reach  # of the place where it began
    size_change: float  # there, against the expected size

    def extended(self, time: float, likeness: float, presence: float, on_neighbour: float) -> Trail:
        """Each sighting counts for the time since the one before, so that checking more often proves no more."""
        step = max(time - self.time, 0.03)
        share = min(step / min(time - self.began + step, TRAIL_SECONDS), 0.5)
        return self._replace(
            time=time,
            likeness=self.likeness + share * (likeness - self.likeness),
            presence=self.presence + share * (presence - self.presence),
            on_neighbour=max(on_neighbour, self.on_neighbour * math.exp(-step / FADING_SECONDS)),
        )


class Candidate(NamedTuple):
    sighting: Sighting
    appearance: Appearance | None
    trail: Trail
    observation: Observation
    chance: float


#: Is given a scored candidate, and its box as the operator would have drawn it.
Recorder = Callable[[Request, Candidate, Box], None]


class Observer:
    """One target's mask, looks, size and course. With no embedder it knows nothing of the looks."""

    def __init__(
        self, segmenter: Segmenter, embedder: Embedder | None, score: Score, first: Request, record: Recorder | None
    ) -> None:
        self.segmenter = segmenter
        self.embedder = embedder
        self.masks = MaskTrack(segmenter, first.windows[Role.CLOSE_UP], first.box, score.framing)
        outline = self.masks.first_outline
        self.size = ExpectedSize(first.box, outline.area)
        self.motion = Motion()
        self.motion.see(first.box, first.camera, first.time)
        self._grid = grid_for(outline)
        self.memory = IdentityMemory(describe(embedder, outline, self._grid), first.lessons) if embedder else None
        self.score = score
        self._record = record
        self._usual_likeness: float | None = None

    def look_here(self, request: Request, margin: float, continues: bool, trail: Trail | None) -> Candidate | None:
        """At the tracker's box. A crop that does not show what was expected is given up for a wide one."""
        window = request.windows[Role.CLOSE_UP]
        sighting = self.masks.find(window, request.box, request.bounds, margin, by_memory=True)
        cut_short = sighting is not None and _is_an_object(sighting) and sighting.runs_out_of_crop
        size_with = partial(masks.crop_size, self.segmenter, window, request.box)
        can_widen = size_with(margin) != size_with(masks.WIDE)
        if can_widen and (cut_short or (continues and not _is_as_expected(sighting, request.box))):
            wide = self.masks.find(window, request.box, request.bounds, masks.WIDE, by_memory=True)
            is_worse = wide and sighting and not cut_short and wide.quality < sighting.quality - CLEARLY_WORSE
            sighting = sighting if is_worse else wide
        if sighting is None or not _is_an_object(sighting):
            return None
        if sighting.box.iou(request.box) < SAME_PLACE:
            trail = None  # SAM prefers something else in the window, for which the evidence starts anew.
        whole = self.measure(sighting, request, request.box, continues, trail)
        if continues and request.weakest_match >= FIRM_MATCH:
            return self._recorded(request, self._unmerged(whole, request, trail))
        return self._recorded(request, whole)

    def _unmerged(self, whole: Candidate, request: Request, trail: Trail | None) -> Candidate:
        """A mask that has grown may have merged with something, and is then cut back to the size that it had."""
        seen = whole.observation
        part = None
        if is_swollen(seen):
            shrink = min(1.0, math.exp(-seen.swelling / 2) * whole.sighting.box.size / request.box.size)
            part = self.masks.cut(whole.sighting, request.box.scaled(shrink))
        elif seen.growth > MERGED:
            part = self.masks.cut(whole.sighting, request.box)
        if part is None:
            return whole
        cut = self.measure(part, request, request.box, continues=True, trail=trail)
        # A twin that it has taken in would leave its likeness as it was, but the twin's track gives that away.
        took_in = any(
            neighbour.box.share_in(whole.sighting.box) > neighbour.box.share_in(part.box) + TAKEN_IN
            for neighbour in request.neighbours
        )
        return cut if took_in or cut.observation.likeness > whole.observation.likeness else whole

    def look_at(self, tile: Window, place: Box, request: Request) -> Candidate | None:
        """For the target, at a place that a search has proposed."""
        sighting = self.outline(tile, place, request.bounds, masks.ROOMY, by_memory=True)
        if sighting is None or not _is_an_object(sighting):
            return None
        return self._recorded(request, self.measure(sighting, request, place, continues=False, trail=None))

    def outline(self, tile: Window, place: Box, bounds: Box, margin: float, by_memory: bool) -> Sighting | None:
        window = tile.window(masks.close_up_region(place), (self.segmenter.side, self.segmenter.side))
        return self.masks.find(window, place, bounds, margin, by_memory)

    def describe(self, sighting: Sighting) -> Appearance | None:
        return describe(self.embedder, sighting.outline, self._grid) if self.embedder else None

    def learn(self, held: Candidate, time: float, seconds: float) -> None:
        """From a sure view of the whole target, which came `seconds` after the last."""
        self.size.trust(time)
        if self.memory and held.appearance:
            self.memory.offer_view(held.appearance, time)
        likeness = held.observation.likeness
        usual = likeness if self._usual_likeness is None else self._usual_likeness
        self._usual_likeness = usual + min(seconds / USUAL_SECONDS, 1.0) * (likeness - usual)

    def add_distractor(self, appearance: Appearance, held: Candidate) -> None:
        """A look-alike lowers the likeness of the target too, which must not be taken for a change in its looks."""
        assert self.memory and held.appearance
        before = self.memory.compare(held.appearance).likeness
        self.memory.add_distractor(appearance)
        if self._usual_likeness is not None:
            self._usual_likeness += min(self.memory.compare(held.appearance).likeness - before, 0.0)

    def accept_likeness(self, likeness: float) -> None:
        """A track with this likeness has been taken as the target, so that much is no longer suspect."""
        self._usual_likeness = min(likeness, self._usual_likeness or likeness)

    def _recorded(self, request: Request, candidate: Candidate) -> Candidate:
        if self._record:
            self._record(request, candidate, self.masks.as_drawn(candidate.sighting.outline.box))
        return candidate

    def measure(
        self, sighting: Sighting, request: Request, expected: Box, continues: bool, trail: Trail | None
    ) -> Candidate:
        box, area = sighting.box, sighting.outline.area
        appearance = self.describe(sighting)
        looks = self.memory.compare(appearance) if self.memory and appearance else Resemblance()
        presence = min(sighting.presence, SURE_PRESENCE)
        reach = self.motion.reach(box, self.size.box, request.camera, request.time, request.bounds)
        on_neighbour = max((box.iou(neighbour.box) for neighbour in request.neighbours), default=0.0)
        change = self.size.change(area)
        if trail:
            trail = trail.extended(request.time, looks.likeness, presence, on_neighbour)
        else:
            trail = Trail(request.time, request.time, looks.likeness, presence, on_neighbour, reach, change)
        swelling = self.size.swelling(area)
        if not continues:
            # A candidate may come nearer or go further as it is followed, and so may the target while it is lost.
            change = trail.size_change / (1 + SIZE_DRIFT * min(request.unverified_for, 10.0))
            swelling = 0.0
            # The longer nobody better turns up where the target was expected, the less the place says.
            fading = math.exp(-(request.time - trail.began) / SURPRISE_SECONDS)
            reach = trail.reach._replace(surprise=fading * trail.reach.surprise)
        usual = self._usual_likeness
        if usual is None:
            usual = 0.0 if continues else TYPICAL_LIKENESS
        cut_off = sighting.outline.box.scaled(1.05).share_in(request.bounds) < 0.999
        observation = Observation(
            continues=continues,
            presence=presence,
            quality=sighting.quality,
            at_edge=float(cut_off and change < -CUT_AWAY),
            shrinking=_limited(-change),
            growth=_limited(change),
            swelling=_limited(swelling),
            waning=_limited(-swelling),
            deformation=_limited(self.size.deformation(box)),
            **looks._asdict(),
            alone=math.exp(-self.memory.distractors / 3) if self.memory else 0.0,
            likeness_drop=_limited(usual - looks.likeness) if self.memory else 0.0,
            agreement=box.iou(expected),
            weakest_match=request.weakest_match,
            unverified=math.log1p(min(request.unverified_for, 10.0)),
            track_seconds=min(request.time - trail.began, TRAIL_SECONDS),
            track_likeness=trail.likeness,
            track_presence=min(trail.presence, presence),
            **reach._asdict(),
            on_neighbour=on_neighbour if continues else trail.on_neighbour,
        )
        chance = self.score.chance(observation)
        if self.memory and appearance and not continues and not self.memory.singles_out(appearance):
            chance = min(chance, AMBIGUOUS)
        return Candidate(sighting, appearance, trail, observation, chance)


def _is_an_object(sighting: Sighting) -> bool:
    return sighting.presence > (DOUBTFUL if sighting.quality < SHAPELESS else ABSENT)


def _is_as_expected(sighting: Sighting | None, expected: Box) -> bool:
    if sighting is None or sighting.presence < PLAINLY_THERE:
        return False
    return sighting.quality > WELL_OUTLINED and sighting.box.iou(expected) > AS_EXPECTED


def _limited(change: float) -> float:
    return min(max(change, 0.0), LARGEST_CHANGE)
