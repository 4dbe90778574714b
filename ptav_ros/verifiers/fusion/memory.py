"""Who the target is: a lasting, varied set of its views, and a classifier of those against everyone seen beside it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ptav_ros.loop.messages import Lesson
from ptav_ros.verifiers.fusion.appearance import Appearance, unit

# Slots, which saved targets hold: 0 is the first view, then come later views, then distractors.
VIEW_SLOTS, DISTRACTOR_SLOTS = range(1, 40), range(40, 96)
VIEW_SPACING = 0.4  # seconds
#: A view is learned only once the track has held this long after it, so that a slow drift cannot confirm itself.
VIEW_DELAY = 0.8
# The kernel is exp(-DEEP_SHARPNESS (1 - deep cosine) - COLOUR_SHARPNESS (1 - colour cosine)).
DEEP_SHARPNESS, COLOUR_SHARPNESS = 2.0, 1.0
RIDGE = 0.03
# Cosines that any object of the target's kind reaches, which stand in for distractors that have not been seen.
DEEP_STRANGER, COLOUR_STRANGER = 0.7, 0.65
CLEAR_LEAD = 1.06  # a ratio of kernels
TWIN = 0.82  # the kernel that two views of one object reach, past which no lead means anything
WIDEST_MARGIN = 1.0  # A wider one says only that no real look-alike has been seen yet.


class Resemblance(NamedTuple):
    """Of one appearance to the target. Each is higher for the target than for a stranger."""

    likeness: float = 0.0  # the classifier's output: near 1 for the target, and near -1 for a known distractor
    deep_closeness: float = 0.0  # to the nearest view, by deep features
    colour_closeness: float = 0.0
    deep_margin: float = 0.0  # how much closer that is than the nearest distractor
    colour_margin: float = 0.0
    other_colours: float = 0.0  # how far its colours are from being close at all; this one speaks against it
    lesser_margin: float = 0.0  # A stranger often matches in one of the two, and seldom in both.


def _closeness(cosine: float) -> float:
    return -math.log(1.01 - min(cosine, 1.0))


def _kernel(deep: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return np.exp(-DEEP_SHARPNESS * (1 - deep) - COLOUR_SHARPNESS * (1 - colour))


class _Classifier:
    """Kernel ridge regression, with the target's views at 1 and the distractors at -1."""

    def __init__(self, samples: dict[int, Appearance]) -> None:
        self.slots = np.array(sorted(samples))
        self.is_target = self.slots < DISTRACTOR_SLOTS.start
        self._deep = unit(np.stack([samples[slot].deep for slot in self.slots]))
        self._colour = unit(np.stack([samples[slot].colour for slot in self.slots]))
        self.gram = _kernel(self._deep @ self._deep.T, self._colour @ self._colour.T)
        labels = np.where(self.is_target, 1.0, -1.0)
        self._weights = np.linalg.solve(self.gram + RIDGE * np.eye(len(labels)), labels)

    def cosines(self, appearance: Appearance) -> tuple[np.ndarray, np.ndarray]:
        return self._deep @ unit(appearance.deep), self._colour @ unit(appearance.colour)

    def compare(self, appearance: Appearance) -> Resemblance:
        deep, colour = self.cosines(appearance)
        deep_closeness = _closeness(deep[self.is_target].max())
        colour_closeness = _closeness(colour[self.is_target].max())
        deep_margin = deep_closeness - _closeness(deep[~self.is_target].max(initial=DEEP_STRANGER))
        colour_margin = colour_closeness - _closeness(colour[~self.is_target].max(initial=COLOUR_STRANGER))
        return Resemblance(
            likeness=float(_kernel(deep, colour) @ self._weights),
            deep_closeness=deep_closeness,
            colour_closeness=colour_closeness,
            deep_margin=min(deep_margin, WIDEST_MARGIN),
            colour_margin=min(colour_margin, WIDEST_MARGIN),
            other_colours=max(0.0, _closeness(COLOUR_STRANGER) - colour_closeness),
            lesser_margin=min(deep_margin, colour_margin, WIDEST_MARGIN),
        )


class IdentityMemory:
    def __init__(self, first: Appearance, lessons: Iterable[Lesson] = ()) -> None:
        """`lessons` are those that an earlier memory of the same target gave out."""
        self._samples = {0: first}
        for slot, data in lessons:
            if len(data) == len(first.to_bytes()):
                self._samples[slot] = first.like(data)
        self._classifier = _Classifier(self._samples)
        self._waiting: list[tuple[float, Appearance]] = []
        self._offered = -math.inf
        self._unsent: dict[int, bytes] = {}

    @property
    def distractors(self) -> int:
        return int((~self._classifier.is_target).sum())

    def compare(self, appearance: Appearance) -> Resemblance:
        return self._classifier.compare(appearance)

    def singles_out(self, appearance: Appearance) -> bool:
        """Whether it is clearly more like some view of the target than like anyone who was seen beside it."""
        is_target = self._classifier.is_target
        alike = _kernel(*self._classifier.cosines(appearance))
        nearest_other = alike[~is_target].max(initial=0.0)
        return bool(nearest_other < TWIN and alike[is_target].max() > CLEAR_LEAD * nearest_other)

    def offer_view(self, view: Appearance, time: float) -> None:
        """A view from a trusted track. Those that were offered VIEW_DELAY ago are learned now."""
        while self._waiting and time - self._waiting[0][0] > VIEW_DELAY - 0.01:
            self._learn(self._waiting.pop(0)[1], VIEW_SLOTS)
        if time - self._offered > VIEW_SPACING - 0.01:
            self._offered = time
            self._waiting.append((time, view))

    def withdraw_views(self) -> None:
        """The track has broken, and its last views may show whatever hid the target."""
        self._waiting.clear()

    def confirm_view(self, view: Appearance) -> None:
        """The operator says that this is the target, so distractors that are more like it than any view were wrong."""
        classifier = self._classifier
        alike = _kernel(*classifier.cosines(view))
        for slot in classifier.slots[alike > alike[classifier.is_target].max()].tolist():
            del self._samples[slot]
            self._unsent[slot] = b""
        self._classifier = _Classifier(self._samples)
        self._learn(view, VIEW_SLOTS)

    def add_distractor(self, appearance: Appearance) -> None:
        self._learn(appearance, DISTRACTOR_SLOTS)

    def take_lessons(self) -> tuple[Lesson, ...]:
        """What has changed since the last call."""
        lessons = tuple(Lesson(slot, data) for slot, data in self._unsent.items())
        self._unsent.clear()
        return lessons

    def _learn(self, appearance: Appearance, slots: range) -> None:
        slot = next((slot for slot in slots if slot not in self._samples), None) or self._most_redundant(slots)
        self._samples[slot] = appearance
        self._unsent[slot] = appearance.to_bytes()
        self._classifier = _Classifier(self._samples)

    def _most_redundant(self, slots: range) -> int:
        """Forgetting the sample that is nearest to another keeps the set varied, however old its members are."""
        classifier = self._classifier
        members = np.isin(classifier.slots, slots)
        gram = classifier.gram[np.ix_(members, members)]
        return int(classifier.slots[members][(gram - np.eye(len(gram))).max(1).argmax()])
