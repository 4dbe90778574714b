"""One target's verification: observe, score, step to the next phase, and act on that."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from ptav_ros.box import Box
from ptav_ros.loop.messages import Finding, Request, Role, Verdict, View
from ptav_ros.loop.trust import DOUBT
from ptav_ros.loop.verifying import TargetVerifier
from ptav_ros.verifiers.fusion import crossing, masks, phases, schedule
from ptav_ros.verifiers.fusion.detector import Detector, Tiler, tile_side
from ptav_ros.verifiers.fusion.learning import is_partly_hidden, merit
from ptav_ros.verifiers.fusion.neighbours import TILE_PIXELS, Surveyor
from ptav_ros.verifiers.fusion.observe import AMBIGUOUS, SAME_PLACE, Candidate, Observer, Trail
from ptav_ros.verifiers.fusion.phases import Check, Event, Phase, Progress
from ptav_ros.verifiers.fusion.score import odds
from ptav_ros.verifiers.fusion.search import Searcher
from ptav_ros.verifiers.fusion.size import ExpectedSize, towards

GOOD_MATCH = 0.5  # The tracker has followed one object while its confidence has stayed over this.
PART_SHOWN = 1.3  # the most by which a candidate's close-up is larger than the candidate needs
IN_TURN = 3  # An unpromising candidate is looked at in one request of so many.
TWIN_SECONDS = 6.0  # for which no candidate is taken, once two have passed at once
OUTBIDS = 1.7  # the ratio of the odds from which another candidate is followed instead
RIVAL_FADING = 0.8  # the share of a runner-up's odds that is left after each check


class FusionTarget(TargetVerifier):
    def __init__(self, observer: Observer, tiler: Tiler | None, first: Request, rests: bool) -> None:
        """`rests` saves a CPU's time on a plain track; a GPU checks as often as it can."""
        self._observer = observer
        self._rests = rests
        detector = _first_detector(tiler, observer, first) if tiler else None
        self._surveyor = Surveyor(observer, detector) if detector else None
        self._searcher = Searcher(observer, detector)
        self._progress = Progress(Phase.HOLDING, first.time)
        self._trail: Trail | None = None
        self._last = first._replace(windows={})
        self._agreement = 0.0  # of the last mask with the tracker, if it was trusted
        self._partly_hidden = False  # at the last check
        self._patient = False
        self._contested = False
        self._rival_odds = 0.0
        self._twin_seen = -math.inf  # when two candidates last passed for the target at once
        self._checks = 0
        self._unremembered: Callable[[], None] | None = None
        self._chores: deque[Iterator[None]] = deque()
        self.welcome = Finding(Verdict.HELD, None, 1.0, (self._close_up(),))

    @property
    def phase(self) -> Phase:
        return self._progress.phase

    def verify(self, request: Request) -> Finding:
        seconds = min(max(request.time - self._last.time, 0.01), 0.5)
        self._remember_mask()
        self._catch_up(request)
        if request.confirmed:
            return self._accept(request)
        if request.refused:
            return self._reject(request)
        if self._surveyor and (rival := self._surveyor.rival):
            self._surveyor.rival = None
            self._interrupt(Event.OUTRANKED, request)
            return self._finding(request, rival, phases.FOLLOW)
        best, check = self._check(request)
        self._enter(phases.advance(self._progress, request.time, check), best and best.trail)
        if best and self.phase.is_held and self.phase.continues_track:
            chance = min(best.chance, DOUBT) if check.contested else best.chance
            return self._finding(request, self._hold(best, request, seconds), chance, best)
        if best and self.phase.has_candidate and check.chance >= phases.KEEP:
            self._searcher.follow_lead(best, request)
        if best and self.phase == Phase.PROBATION:
            self._observer.size.follow(best.sighting.box, best.sighting.outline.area, 0.5, seconds)
        if best is None or check.chance < phases.FOLLOW:
            return self._finding(request, None, check.chance)
        if self.phase.has_candidate and not check.elsewhere:
            blended = self._observer.score.framing.blend(request.box, best.sighting.box)
            return self._finding(request, blended, check.chance, best)
        # A first sight of someone is often of a part of them.
        return self._finding(request, towards(self._observer.size.box, best.sighting.box, 0.7), check.chance, best)

    def do_chore(self) -> bool:
        remembered = self._remember_mask()
        if not self._chores:
            return remembered
        if next(self._chores[0], "done") == "done":
            self._chores.popleft()
        return True

    def _remember_mask(self) -> bool:
        remember, self._unremembered = self._unremembered, None
        if remember:
            remember()
        return remember is not None

    def _catch_up(self, request: Request) -> None:
        """Take in what has happened since the last request: a change of scale or resolution, or a broken track."""
        observer, last = self._observer, self._last
        self._last = request._replace(windows={})
        self._checks += 1
        if request.bounds != last.bounds:
            observer.size.zoom(request.bounds.w / last.bounds.w)
            observer.motion.forget()
            self._searcher.reset()
        elif self.phase.continues_track and not request.lost:
            observer.size.zoom(request.scale / last.scale)
        if last.introduces and request.lost:
            observer.motion.forget()  # It was saved, or known to a verifier before this one: its place is not known.
        wandered = request.unverified_for > 2 * phases.DOUBT_SECONDS and request.weakest_match < GOOD_MATCH
        broken = wandered or math.isinf(request.unverified_for)
        if (self.phase.continues_track and broken) or (self.phase.is_held and request.lost):
            self._interrupt(Event.BROKEN, request)

    def _check(self, request: Request) -> tuple[Candidate | None, Check]:
        """The best candidate in the request's windows."""
        here = self._look_here(request)
        if here and self.phase.continues_track and here.chance >= phases.KEEP:
            return self._check_crossing(request, here)
        other = None
        if Role.SEARCH in request.windows and (_chance(here) < phases.HOLD or self._checks % 2 == 0):
            other = self._searcher.search(request, here, request.neighbours)
        if other and other.chance >= phases.FOLLOW and odds(other.chance) > OUTBIDS * odds(_chance(here)):
            here, other = other, here
            elsewhere = True
        else:
            # SAM itself may have moved to someone else in the close-up.
            elsewhere = here is not None and here.chance >= phases.FOLLOW and here.observation.agreement < SAME_PLACE
        # Only one of them can be the target, so the runner-up's claim weakens the best one's for a while.
        self._rival_odds = max(self._rival_odds * RIVAL_FADING, odds(_chance(other)))
        best_odds = odds(_chance(here))
        chance = best_odds / (1 + best_odds + self._rival_odds)
        if min(_chance(here), _chance(other)) >= phases.REGAIN:
            self._twin_seen = request.time
        has_twin = request.time - self._twin_seen < TWIN_SECONDS
        return here, Check(min(chance, AMBIGUOUS) if has_twin else chance, elsewhere)

    def _check_crossing(self, request: Request, here: Candidate) -> tuple[Candidate, Check]:
        seen = here.observation
        company = self._surveyor is not None and self._surveyor.has_company(request)
        # A target that was going out of sight does not turn up beside the tracker's box: that is someone else.
        may_be_another = self._partly_hidden or (company and here.chance < phases.TRUST)
        if seen.agreement < SAME_PLACE and may_be_another:
            return here, Check(here.chance, elsewhere=True)
        outcome = crossing.Outcome.KEPT
        if Role.SEARCH in request.windows and (self._contested or crossing.may_have_swapped(seen)):
            other = self._searcher.search(request, here, ignored=())
            if other:
                outcome = crossing.decide(seen, other.observation, self._observer.score)
                if outcome == crossing.Outcome.SWAPPED:
                    return other, Check(max(other.chance, phases.FOLLOW), elsewhere=True)
        suspect = company and crossing.is_suspect(seen, already=self.phase != Phase.HOLDING)
        unconvincing = suspect and crossing.is_unconvincing(seen, self._observer.score)
        self._contested = unconvincing or outcome == crossing.Outcome.UNDECIDED
        return here, Check(here.chance, suspect=suspect, contested=self._contested)

    def _look_here(self, request: Request) -> Candidate | None:
        if self._patient and self._checks % IN_TURN:
            return None
        observer, continues = self._observer, self.phase.continues_track
        margin = masks.TIGHT if self._agreement > schedule.FAIR else masks.ROOMY
        if continues and (self.phase == Phase.DOUBTING or request.weakest_match < GOOD_MATCH):
            margin = masks.WIDE
        return observer.look_here(request, margin, continues, self._trail)

    def _interrupt(self, event: Event, request: Request) -> None:
        self._enter(Progress(phases.AFTER[event], request.time), trail=None)

    def _enter(self, progress: Progress, trail: Trail | None) -> None:
        observer = self._observer
        if self.phase == Phase.HOLDING and progress.phase != Phase.HOLDING:
            self._searcher.reset()
            self._chores.clear()
        if self.phase.is_held and not progress.phase.is_held:
            observer.size.restore()
            self._agreement = 0.0
            self._contested = False
        if progress.phase == Phase.HOLDING:
            self._rival_odds = 0.0
            self._twin_seen = -math.inf
        if self.phase.continues_track and not progress.phase.continues_track:
            trail = trail if trail and trail.began == progress.since else None  # A candidate starts with no credit.
            observer.masks.forget_partial()
            if observer.memory:
                observer.memory.withdraw_views()
        if self.phase == Phase.PROBATION and progress.phase == Phase.HOLDING:
            observer.motion.forget()
        if self.phase != Phase.HOLDING and progress.phase == Phase.HOLDING and trail:
            observer.accept_likeness(trail.likeness)
        self._progress = progress
        self._trail = None if progress.phase == Phase.SEARCHING else trail

    def _hold(self, held: Candidate, request: Request, seconds: float) -> Box:
        """Learn from a held mask as far as it deserves, and give the box for the tracker."""
        observer, seen, sighting = self._observer, held.observation, held.sighting
        # A new size is believed as far as the mask still looks like the target.
        alike = math.exp(-3 * seen.likeness_drop)
        observer.size.follow(sighting.box, sighting.outline.area, alike, seconds)
        deserved = merit(seen, held.chance)
        self._agreement = seen.agreement if deserved.trusted else 0.0
        # Through a crossing, the course and the looks stay those from before it: they are what will decide it.
        alone = self.phase == Phase.HOLDING
        whole = deserved.whole and alone
        if alone:
            observer.motion.see(sighting.box, request.camera, request.time)
        if whole:
            observer.learn(held, request.time, seconds)
        if deserved.memorable:
            self._unremembered = partial(observer.masks.remember, sighting, request.time, whole)
        if deserved.trusted and alone and self._surveyor and Role.SURROUNDINGS in request.windows and not self._chores:
            self._chores.append(self._surveyor.survey(request, held))
        return observer.score.framing.blend(request.box, sighting.box)

    def _accept(self, request: Request) -> Finding:
        """The operator has confirmed the tracker's box, so what is in it is learned at once."""
        observer = self._observer
        self._interrupt(Event.CONFIRMED, request)
        observer.motion.forget()
        observer.motion.see(request.box, request.camera, request.time)
        window = request.windows[Role.CLOSE_UP]
        if sighting := observer.masks.find(window, request.box, request.bounds, masks.ROOMY, by_memory=False):
            observer.size = ExpectedSize(sighting.box, sighting.outline.area)
            observer.masks.remember(sighting, request.time, whole=True)
            if observer.memory and (appearance := observer.describe(sighting)):
                observer.memory.confirm_view(appearance)
        return self._finding(request, None, 1.0)

    def _reject(self, request: Request) -> Finding:
        """The operator says that this is someone else, who is learned as a distractor and given a track."""
        observer, box = self._observer, request.box
        self._interrupt(Event.REFUSED, request)
        self._searcher.reset()
        sighting = observer.masks.find(request.windows[Role.CLOSE_UP], box, request.bounds, masks.ROOMY, by_memory=True)
        if sighting and self._surveyor and sighting.box.iou(box) >= SAME_PLACE:
            self._surveyor.add_stranger(sighting, request)
        return self._finding(request, None, 0.0)

    def _close_up(self, candidate: Box | None = None) -> View:
        size = self._observer.size.box
        if candidate and not self.phase.continues_track:
            # It may have come nearer or gone further while it was lost, or only a part of it may show.
            size = candidate.scaled(min(max(size.size / candidate.size, 1.0), PART_SHOWN))
        return View.following(masks.close_up_region(size).w, self._observer.segmenter.side)

    def _finding(self, request: Request, box: Box | None, chance: float, shown: Candidate | None = None) -> Finding:
        """The reply, with the windows that the phase needs next and how long they can wait."""
        observer, surveyor = self._observer, self._surveyor
        views = [self._close_up(box)]
        rest = schedule.rest(self.phase, chance, self._agreement, request) if self._rests else 0.0
        self._patient = self._rests and schedule.is_patient(self.phase, chance, request)
        self._partly_hidden = shown is not None and is_partly_hidden(shown.observation)
        if self.phase != Phase.HOLDING:
            views.append(self._searcher.view(request, near=self.phase == Phase.CROSSING))
        elif surveyor and surveyor.is_due(request.time + rest):
            views.append(surveyor.view(observer.size.box, request))
        return Finding(
            verdict=Verdict.HELD if self.phase.is_held else Verdict.UNSURE,
            box=box,
            confidence=chance,
            views=tuple(views),
            rest=rest,
            neighbours=surveyor.take_sightings() if surveyor else (),
            lessons=observer.memory.take_lessons() if observer.memory else (),
            partly_hidden=self._partly_hidden,
            outline=shown.sighting.outline.polygons(box) if shown and box else (),
        )


def _chance(candidate: Candidate | None) -> float:
    return candidate.chance if candidate else 0.0


def _first_detector(tiler: Tiler, observer: Observer, first: Request) -> Detector:
    outline = observer.masks.first_outline
    side = tile_side(outline.box)
    region = outline.box.resized(side, side).shifted(0.2 * side, 0.2 * side)
    return Detector(tiler, first.windows[Role.SURROUNDINGS].window(region, (TILE_PIXELS, TILE_PIXELS)), outline)
