"""Second opinions on a range: the target's width and height once they are known, its feet, and its swell."""

from __future__ import annotations

import math
import statistics
from collections import deque
from typing import NamedTuple

from ptav_ros.following.ranging import Extent

# Ratios between two depths. Boxes jitter and walkers change shape, so a little disagreement means nothing.
AGREE = 1.15  # up to here the configured source stands
DISAGREE = 1.3  # from here the nearer cue replaces it
MOST_BY_FEET = 1.5  # the most by which the feet can overrule the source

STEADY_HORIZON = 0.07  # the change in `Extent.horizon` that jitter and a rocking camera make
WANDERING_HORIZON = 0.2  # the change, beyond what the box's own explains, that only a moving camera makes
SAMPLING = 0.25  # seconds between the boxes that are compared for that
WALKED_OFF = 1.5  # the shrinking of its image, with nothing else amiss, that a target which sits cannot make
ROCKING = 0.02  # radians by which a base's pitch moves the feet in the image
SMOOTHING = 1.0  # seconds over which a box's jitter is evened out
USUAL_POSTURE = 5.0  # seconds
STRIDE = 0.7  # seconds over which a walker's shape repeats
SWELL_MEMORY = 3.0  # seconds; a fast tracker's scale drifts, so it is compared only with the recent past
FORGETTING = 15.0  # seconds in which a learned size comes to match a new shape that agrees with the range


def nearest(depth: float, other: float) -> float:
    """`depth`, unless `other` is clearly nearer. It goes smoothly from one to the other."""
    ratio = depth / other
    weight = min(max((ratio - AGREE) / (DISAGREE - AGREE), 0.0), 1.0)
    return depth / ratio**weight


class RecentMedian:
    """Of the values in the last `seconds` before the newest one."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._values: deque[tuple[float, float]] = deque(maxlen=500)

    def add(self, time: float, value: float) -> float:
        self._values.append((time, value))
        while not 0 <= time - self._values[0][0] <= self._seconds:
            self._values.popleft()
        return statistics.median(value for _, value in self._values)

    def clear(self) -> None:
        self._values.clear()


class Swell:
    """Depth times the fast tracker's scale stays the same, so the scale carries a known depth forward."""

    def __init__(self) -> None:
        self._products = RecentMedian(SWELL_MEMORY)
        self._product: float | None = None

    def learn(self, time: float, depth: float, scale: float | None) -> None:
        if scale:
            self._product = self._products.add(time, depth * scale)

    def depth(self, scale: float | None) -> float | None:
        return self._product / scale if self._product and scale else None

    def forget(self) -> None:
        self._products.clear()
        self._product = None


class FootLine:
    """Seen from a level camera, the feet lie below the optical axis by the camera's height over the depth.

    They stay there when the target crouches. A camera that is not level makes this wrong, so it has a limited say.
    """

    def __init__(self) -> None:
        self._altitude = 0.0
        self._highest = math.inf
        self._foot = 0.0

    def see(self, foot: float) -> None:
        """`foot` is below the axis, on the plane z = 1."""
        self._foot = foot

    def learn(self, depth: float, height: float) -> None:
        """Only from feet that are higher in the image than ever, which a crouch does not bring about."""
        if self._foot < self._highest and 3 * ROCKING < self._foot < height:
            self._highest = self._foot
            self._altitude = max(self._altitude, depth * self._foot)

    def depth(self, source: float) -> float | None:
        if not self._altitude or self._foot <= ROCKING:
            return None
        return max(self._altitude / (self._foot - ROCKING), source / MOST_BY_FEET)


class Steadiness:
    """Whether only the target's posture moves the horizon. So does a camera that pitches, climbs or looks far down."""

    def __init__(self) -> None:
        self.steady = True
        self._samples: deque[tuple[float, Extent]] = deque(maxlen=round(USUAL_POSTURE / SAMPLING))
        self._moved = -math.inf  # when the camera last did

    def see(self, time: float, extent: Extent) -> None:
        """For each frame on which the target is whole."""
        if self._samples and 0 <= time - self._samples[-1][0] < SAMPLING:
            return
        if any(_camera_moved(before, extent) for _, before in self._samples):
            self._moved = time
        self._samples.append((time, extent))
        self.steady = not 0 <= time - self._moved < USUAL_POSTURE


def _camera_moved(before: Extent, after: Extent) -> bool:
    """Whether the horizon has moved by much more than a change in the box's height or proportions explains."""
    change = max(abs(math.log(after.height / before.height)), abs(math.log(after.aspect / before.aspect)))
    lever = max(abs(before.horizon), abs(1 - before.horizon))
    return abs(after.horizon - before.horizon) > WANDERING_HORIZON + lever * math.expm1(change)


class Posture:
    """Notices a crouch or hidden legs, and keeps the range from growing while they last, unless the image shrinks.

    The box of such a target is hard to outline, and one that lost a little width with each reply would lure the robot
    in. The target may also turn side on where it sits, and so look as slender as it did standing.
    """

    def __init__(self) -> None:
        self.changing = False
        self._horizons = RecentMedian(USUAL_POSTURE)
        self._horizon = 0.0
        self._usual = 0.0
        self._undisputed: float | None = None  # the usual horizon when the source last stood
        self._standing: float | None = None  # the usual horizon before the source was overruled, while that lasts
        self._products = RecentMedian(SMOOTHING)
        self._product = math.inf  # the least of depth times scale since then
        self._last_scale = 0.0  # when the source was last overruled

    def see(self, time: float, horizon: float) -> None:
        self._horizon = horizon
        self._usual = self._horizons.add(time, horizon)
        self.changing = abs(horizon - self._usual) > STEADY_HORIZON

    def hold(self, time: float, source: float, checked: float, scale: float | None) -> float:
        """The depth to believe, given the source's and what the other cues made of it."""
        if source > AGREE * checked and scale and (self.changing or self._standing is not None):
            if self._standing is None:
                self._standing = self._usual if self._undisputed is None else self._undisputed
            self._last_scale = scale
            self._product = min(self._product, self._products.add(time, checked * scale))
        elif self._standing is not None:
            stands_again = abs(self._horizon - self._standing) <= STEADY_HORIZON
            walked_off = scale and self._last_scale > WALKED_OFF * scale
            if stands_again or walked_off or source <= AGREE * self.limit(scale):
                self.restart()
        elif source <= AGREE * checked and not self.changing:
            self._undisputed = self._usual
        return min(checked, self.limit(scale))

    def limit(self, scale: float | None) -> float:
        return self._product / scale if scale else math.inf

    def restart(self) -> None:
        self._standing = None
        self._products.clear()
        self._product = math.inf


class Look(NamedTuple):
    """One frame on which the configured source gave an exact depth."""

    depth: float
    scale: float | None
    horizon: float


class KnownSize:
    """The target's width or height in metres, learned while its range is known. It then gives a range of its own.

    Where this says nearer than the source does, either the source is fooled (the target has crouched, or its lower
    part is hidden), or the target really is larger now (a car has turned side on). Only the second adds pixels that
    the swell of the image does not explain, with the box's top and foot staying put. Only that can raise the size.
    """

    def __init__(self) -> None:
        self.metres: float | None = None
        self._least = 0.0
        self._most = 0.0
        self._may_grow = False
        self._spans = RecentMedian(STRIDE)
        self._unscaled = RecentMedian(STRIDE)
        self._span = 0.0  # on the plane z = 1, with the stride smoothed away
        self._agreed: Look | None = None  # the last on which this size fitted the source's depth

    def see(self, time: float, span: float, scale: float | None) -> None:
        self._span = self._spans.add(time, span)
        if scale:
            # The scale keeps the smoothing from lagging behind an approach. It may shrink with a crouch, though.
            self._span = max(self._span, scale * self._unscaled.add(time, span / scale))

    def hurry(self, span: float) -> None:
        """The box's shape is changing for another reason than a stride, so smoothing would only hide an approach."""
        self._span = max(self._span, span)

    def restart(self) -> None:
        """The spans and scales so far say nothing of the next. The size is kept."""
        self._spans.clear()
        self._unscaled.clear()
        self._agreed = None

    def assume(self, metres: float, least: float = 0.0, may_grow: bool = False) -> None:
        self.metres = max(metres, least)
        self._least = least
        self._most = self.metres
        self._may_grow = may_grow

    def depth(self) -> float | None:
        return self.metres / self._span if self.metres else None

    def adapt(self, look: Look, seconds: float) -> None:
        """Compare the last span with the source's depth."""
        if self.metres is None:
            return
        seen = look.depth * self._span
        if seen <= AGREE * self.metres:
            wanted = min(max(seen, self._least), self._most)
            self.metres += (wanted - self.metres) * (1 - math.exp(-seconds / FORGETTING))
            if seen <= self.metres or not self._agreed:
                self._agreed = look
        elif self._may_grow and (grown := self._grown(look)) > self.metres:
            self.metres = grown
            self._most = max(self._most, grown)

    def _grown(self, look: Look) -> float:
        """The size if the target has come no further away since the last agreement, or 0 if it may have shrunk."""
        before = self._agreed
        if not (before and before.scale and look.scale):
            return 0.0
        depth = min(look.depth, before.depth, before.depth * before.scale / look.scale)
        if look.depth > DISAGREE * depth or abs(look.horizon - before.horizon) > STEADY_HORIZON:
            self._agreed = None
            return 0.0
        return depth * self._span
