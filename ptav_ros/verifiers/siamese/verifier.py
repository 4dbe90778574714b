"""The paper's verifier: one score for the tracker's box (Eq. 4), and a sliding-window search when it fails (Eq. 8)."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ptav_ros.box import Box
from ptav_ros.config.tracking import SiameseConfig
from ptav_ros.frame import Window
from ptav_ros.loop.messages import Finding, Request, Role, Verdict, View
from ptav_ros.loop.verifying import TargetVerifier, Verifier
from ptav_ros.networks.backbones import Backbone
from ptav_ros.networks.roi import roi_embed
from ptav_ros.verifiers.search import sweep
from ptav_ros.verifiers.siamese.pool import Template, TemplatePool

OUTDONE = 0.15  # of τ0
GROWTH = 1.5
WIDEST = 7.0  # in target sizes; a wider region is searched a tile at a time
STEPS = 17  # places along each side of a region
SCALES = (1.0, 0.8, 1.25)


def sliding_windows(region: Box, box: Box, steps: int) -> np.ndarray:
    """steps² boxes of the size of `box`, spread over `region`."""
    xs = np.linspace(region.x, region.right - box.w, steps)
    ys = np.linspace(region.y, region.bottom - box.h, steps)
    return np.array([(x, y, box.w, box.h) for y in ys for x in xs])


def discriminate(target: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The template that ridge regression gives against its own background, scaled so that the target scores 1.

    This stands in for the paper's offline training. It is still one vector, so Eq. 3 and 4 apply as they are.
    """
    samples = np.vstack([target, background])
    template = np.linalg.solve(samples @ samples.T + np.eye(len(samples)), np.eye(len(samples))[0]) @ samples
    return (template / (template @ target)).astype(np.float32)


def search_region(box: Box, gamma: float) -> Box:
    """Room for every candidate whose centre is in the paper's square of side γ·√(w² + h²)."""
    side = gamma * math.hypot(box.w, box.h) + max(box.w, box.h)
    return box.resized(side, side)


@torch.inference_mode()
def embed(backbone: Backbone, features: Tensor, window: Window, boxes: np.ndarray) -> np.ndarray:
    return roi_embed(features, window.region, boxes, backbone.attention).cpu().numpy()


def template_of(backbone: Backbone, features: Tensor, window: Window, box: Box) -> np.ndarray:
    others = [other for other in sliding_windows(window.region, box, 9) if Box(*other).iou(box) < 0.2]
    embeddings = embed(backbone, features, window, np.array([box, *others]))
    return discriminate(embeddings[0], embeddings[1:])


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
        self._last, self._bounds, self._gamma = request.box, request.bounds, self.config.gamma
        self._sweep: Iterator[Box] | None = None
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
        self._last, self._bounds = self._last.mapped(self._bounds, request.bounds), request.bounds
        thresholds, window = self.backbone.thresholds, request.windows[Role.CLOSE_UP]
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
        self._last, self._gamma, self._sweep = box, self.config.gamma, None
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
            self._sweep, self._near = sweep(box, self._bounds, widest), True
        self._near = not self._near
        return View.following(widest, self._side) if self._near else View(next(self._sweep), (self._side, self._side))

    @staticmethod
    def _confidence(score: float, threshold: float) -> float:
        return 1 / (1 + math.exp(-10 * (score - threshold) - 1.5))
