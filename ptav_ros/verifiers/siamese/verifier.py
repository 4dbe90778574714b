"""The paper's verifier: one score for the tracker's box (Eq. 4), and a sliding-window search when it fails (Eq. 8)."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from ptav_ros.box import Box
from ptav_ros.config.tracking import SiameseConfig
from ptav_ros.frame import Window
from ptav_ros.loop.messages import Finding, Request, Role, Verdict, View
from ptav_ros.loop.verifying import TargetVerifier, Verifier
from ptav_ros.networks.backbones import Backbone
from ptav_ros.verifiers.search import sweep
from ptav_ros.verifiers.siamese.pool import Template, TemplatePool
from ptav_ros.verifiers.siamese.templates import STEPS, embed, search_region, sliding_windows, template_of

OUTDONE = 0.15  # A box fails if another's score beats its own by this share of τ0.
GROWTH = 1.5  # of γ, after each search that fails
WIDEST = 7.0  # in target sizes; a wider region is searched a tile at a time
SCALES = (1.0, 0.8, 1.25)


class Siamese(Verifier):
    def __init__(self, backbone: Backbone, config: SiameseConfig) -> None:
        self.backbone = backbone
        self.config = config

    def warm_up(self) -> None:
        self.backbone.warm_up(self.backbone.side)

    def introduce(self, request: Request) -> SiameseTarget:
        return SiameseTarget(self.backbone, self.config, request)


class SiameseTarget(TargetVerifier):
    def __init__(self, backbone: Backbone, config: SiameseConfig, request: Request) -> None:
        self.backbone = backbone
        self.config = config
        self._side = backbone.side
        self._last = request.box  # where the target was last held
        self._bounds = request.bounds
        self._gamma = config.gamma
        self._sweep: Iterator[Box] | None = None
        self._looked_near = False
        window = request.windows[Role.CLOSE_UP].window(
            search_region(request.box, self._gamma), (self._side, self._side)
        )
        features = self.backbone.describe(window.pixels)
        self.pool = TemplatePool(
            template_of(self.backbone, features, window, request.box),
            self.config.cluster_size,
            self.config.max_clusters,
        )
        self.welcome = self._held(request.box, None, 1.0)

    def verify(self, request: Request) -> Finding:
        self._last = self._last.mapped(self._bounds, request.bounds)
        self._bounds = request.bounds
        thresholds = self.backbone.thresholds
        window = request.windows[Role.CLOSE_UP]
        features = self.backbone.describe(window.pixels)
        box, best = self.detect(features, window)
        needed = thresholds.detect
        if self._gamma == self.config.gamma and not request.lost:
            score = float(self.score(features, window, np.array([request.box]))[0])
            # Detection is nearly free once the features are there, so a box also fails if another beats it clearly.
            if score >= thresholds.verify and best - score < OUTDONE * thresholds.collect:
                if score >= thresholds.collect:
                    template = template_of(self.backbone, features, window, request.box)
                    self.pool.add(Template.of(template, window, request.box))
                return self._held(request.box, None, score)
            needed = thresholds.verify if score >= thresholds.verify else needed
        if best >= needed:
            return self._held(box, box, best)
        guess = box if best >= (thresholds.verify + thresholds.detect) / 2 else None
        return Finding(
            Verdict.UNSURE, guess, self._confidence(best, thresholds.detect), (self._wider_view(request.box),)
        )

    def score(self, features: Tensor, window: Window, boxes: np.ndarray) -> np.ndarray:
        """Eq. 4, for all the boxes in one pass."""
        return self.pool.score(embed(self.backbone, features, window, boxes))

    def detect(self, features: Tensor, window: Window) -> tuple[Box, float]:
        """Eq. 8 over the window, then again on a finer grid and at three sizes around its winner."""

        def best(boxes: np.ndarray) -> tuple[Box, float]:
            scores = self.score(features, window, boxes)
            return Box(*boxes[scores.argmax()].tolist()), float(scores.max())

        box, _ = best(sliding_windows(window.region.clipped(self._bounds), self._last, STEPS))
        slack = 2 * window.region.w / STEPS
        sizes = [box.scaled(scale) for scale in SCALES]
        return best(np.vstack([sliding_windows(b.resized(b.w + slack, b.h + slack), b, 7) for b in sizes]))

    def _held(self, box: Box, correction: Box | None, score: float) -> Finding:
        self._last = box
        self._gamma = self.config.gamma
        self._sweep = None
        confidence = self._confidence(score, self.backbone.thresholds.verify)
        view = View.following(search_region(self._last, self._gamma).w, self._side)
        return Finding(Verdict.HELD, correction, confidence, (view,), self.config.interval)

    def _wider_view(self, box: Box) -> View:
        """Grow γ until the target would be too small to see; then alternate that region with tiles of the image."""
        widest = max(WIDEST * self._last.size, 2 * max(self._last.w, self._last.h))
        grown = search_region(self._last, self._gamma).w >= widest and self._gamma > self.config.gamma
        if not grown:
            self._gamma *= GROWTH
            side = min(search_region(self._last, self._gamma).w, widest)
            return View.following(side, self._side)
        if self._sweep is None:
            self._sweep = sweep(box, self._bounds, widest)
            self._looked_near = True
        self._looked_near = not self._looked_near
        if self._looked_near:
            return View.following(widest, self._side)
        return View(next(self._sweep), (self._side, self._side))

    @staticmethod
    def _confidence(score: float, threshold: float) -> float:
        return 1 / (1 + math.exp(-10 * (score - threshold) - 1.5))
