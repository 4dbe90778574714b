"""LaRank (Bordes et al., 2007) on a budget: the online structured SVM behind Struck.

A pattern is one frame's samples, the first of them right. A support vector is one sample of one pattern, in a slot
of fixed-size arrays; a pattern's coefficients sum to zero, and only its first sample's is positive.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ptav_ros.compiled import compiled

GAMMA = 0.2
C = 100.0
BUDGET = 100
SLOTS = BUDGET + 2
FREE = -1
ROUNDS = 10


class Supports(NamedTuple):
    features: np.ndarray
    pattern: np.ndarray  # FREE in an empty slot
    sample: np.ndarray
    beta: np.ndarray
    gradient: np.ndarray
    gram: np.ndarray

    @classmethod
    def empty(cls, features: int) -> Supports:
        return cls(
            np.zeros((SLOTS, features), np.float32),
            np.full(SLOTS, FREE),
            np.zeros(SLOTS, np.int64),
            np.zeros(SLOTS),
            np.zeros(SLOTS),
            np.zeros((SLOTS, SLOTS)),
        )

    def kernel(self, samples: np.ndarray) -> np.ndarray:
        """slots x samples, for features x samples."""
        exponents = (np.float32(2 * GAMMA) * self.features) @ samples
        exponents -= np.float32(GAMMA) * np.einsum("ij,ij->i", self.features, self.features)[:, None]
        exponents -= np.float32(GAMMA) * np.einsum("ij,ij->j", samples, samples)
        return np.exp(exponents, out=exponents)

    def score(self, samples: np.ndarray) -> np.ndarray:
        return self.beta.astype(np.float32) @ self.kernel(samples)


@compiled
def _slot(s: Supports, pattern: int, sample: int, features: np.ndarray, gradient: float) -> int:
    """The slot of a sample, which becomes a support vector if it is not one."""
    for i in range(SLOTS):
        if s.pattern[i] == pattern and s.sample[i] == sample:
            return i
    i = int(np.argmin(s.pattern))
    s.features[i] = features
    s.pattern[i] = pattern
    s.sample[i] = sample
    s.beta[i] = 0.0
    s.gradient[i] = gradient
    for j in range(SLOTS):
        a, b = s.features[i], s.features[j]
        distance = np.float32(0)
        for k in range(len(a)):
            distance += (a[k] - b[k]) * (a[k] - b[k])
        s.gram[i, j] = s.gram[j, i] = np.exp(-GAMMA * distance)
    return i


@compiled
def _transfer(s: Supports, up: int, down: int, amount: float) -> None:
    """Move `amount` of coefficient from `down` to `up`, and free a slot that is left with none."""
    s.beta[up] += amount
    s.beta[down] -= amount
    for j in range(SLOTS):
        s.gradient[j] -= amount * (s.gram[up, j] - s.gram[down, j])
    for i in (up, down):
        if abs(s.beta[i]) < 1e-8:
            s.pattern[i] = FREE
            s.beta[i] = 0.0


@compiled
def _upper_bound(s: Supports, slot: int) -> float:
    """Only a pattern's right sample may have a positive coefficient."""
    return C if s.sample[slot] == 0 else 0.0


@compiled
def _smo_step(s: Supports, up: int, down: int) -> None:
    """One step of sequential minimal optimisation, on two support vectors of one pattern."""
    if up != down:
        curvature = max(s.gram[up, up] + s.gram[down, down] - 2 * s.gram[up, down], 1e-9)
        room = _upper_bound(s, up) - s.beta[up]
        _transfer(s, up, down, max(0.0, min((s.gradient[up] - s.gradient[down]) / curvature, room)))


@compiled
def _extremes(s: Supports, pattern: int) -> tuple[int, int]:
    """A pattern's support vectors with the highest gradient that may still grow, and with the lowest."""
    up = down = -1
    for i in range(SLOTS):
        if s.pattern[i] == pattern:
            if s.beta[i] < _upper_bound(s, i) and (up < 0 or s.gradient[i] > s.gradient[up]):
                up = i
            if down < 0 or s.gradient[i] < s.gradient[down]:
                down = i
    return up, down


@compiled
def _keep_budget(s: Supports) -> None:
    """Fold the negative vector that changes the weights least into its pattern's positive one."""
    while (s.pattern != FREE).sum() > BUDGET:
        least = 1e30
        negative = positive = -1
        for p in np.flatnonzero((s.pattern != FREE) & (s.sample == 0)):
            for i in range(SLOTS):
                if s.pattern[i] == s.pattern[p] and i != p:
                    change = s.beta[i] ** 2 * (s.gram[i, i] + s.gram[p, p] - 2 * s.gram[i, p])
                    if change < least:
                        least = change
                        negative, positive = i, p
        _transfer(s, negative, positive, -s.beta[negative])


@compiled
def _process(s: Supports, pattern: int, samples: np.ndarray, gradients: np.ndarray, is_new: bool) -> None:
    """ProcessNew or ProcessOld: a step against the sample that violates its margin most."""
    up = _slot(s, pattern, 0, samples[:, 0], gradients[0]) if is_new else _extremes(s, pattern)[0]
    worst = int(np.argmin(gradients))
    if up >= 0:
        _smo_step(s, up, _slot(s, pattern, worst, samples[:, worst], gradients[worst]))
    s.pattern[s.beta == 0] = FREE
    _keep_budget(s)


@compiled
def _optimise(s: Supports, draws: np.ndarray) -> None:
    for draw in draws:
        patterns = s.pattern[(s.pattern != FREE) & (s.sample == 0)]
        if len(patterns):
            up, down = _extremes(s, patterns[int(draw * len(patterns))])
            if up >= 0:
                _smo_step(s, up, down)


class LaRank(NamedTuple):
    supports: Supports
    patterns: dict[int, np.ndarray]  # features x samples
    updates: int = 0

    def learn(self, samples: np.ndarray, losses: np.ndarray) -> LaRank:
        """One ProcessNew, then ROUNDS of one ProcessOld and ROUNDS Optimize, on a copy."""
        s = Supports(*(array.copy() for array in self.supports))
        patterns = {**self.patterns, self.updates: samples}
        _process(s, self.updates, samples, -losses - s.score(samples), True)
        for draws in np.random.default_rng(self.updates).random((ROUNDS, 1 + ROUNDS)):
            if len(alive := s.pattern[(s.pattern != FREE) & (s.sample == 0)]):
                old = int(alive[int(draws[0] * len(alive))])
                _process(s, old, patterns[old], -losses - s.score(patterns[old]), False)
                _optimise(s, draws[1:])
        return LaRank(s, {key: patterns[key] for key in set(s.pattern.tolist()) - {FREE}}, self.updates + 1)
