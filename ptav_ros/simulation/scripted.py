"""A verifier that costs nothing: it answers from what the renderer shows, with a real one's faults."""

from __future__ import annotations

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.loop.messages import Finding, Request, Verdict, View
from ptav_ros.loop.verifying import TargetVerifier, Verifier
from ptav_ros.simulation.world import Shot

LEAST_VISIBLE = 0.2  # the share of the target that it needs to see
JITTER = 0.02  # of each edge, as a share of the box's side
RESIZING = 0.6  # the share of the way to its own outline's size that a reply moves the box
VIEWS = (View.following(16, 8),)  # It looks at no pixels, but a verifier must ask for some.


class ScriptedVerifier(Verifier, TargetVerifier):
    """Like the real one, it outlines only what shows. Unlike it, it cannot tell a stranger from the target."""

    welcome = Finding(Verdict.HELD, None, 1.0, VIEWS)

    def __init__(self, rng: np.random.Generator) -> None:
        #: The newest frame, which is the one that a request is about.
        self.shot: Shot | None = None
        self._rng = rng

    def introduce(self, request: Request) -> TargetVerifier:
        return self

    def verify(self, request: Request) -> Finding:
        if self.shot is None or self.shot.visible < LEAST_VISIBLE:
            return Finding(Verdict.UNSURE, None, 0.0, VIEWS)
        seen = Box(*cv2.boundingRect(self.shot.mask.view(np.uint8)))
        left, top, right, bottom = self._rng.normal(0, JITTER, 4) * (seen.w, seen.h, seen.w, seen.h)
        seen = Box.between(seen.x + left, seen.y + top, seen.right + right, seen.bottom + bottom)
        seen = seen.clipped(request.bounds)
        old = request.box
        if old.iou(seen):
            seen = seen.resized(old.w * (seen.w / old.w) ** RESIZING, old.h * (seen.h / old.h) ** RESIZING)
        return Finding(Verdict.HELD, seen, 0.99, VIEWS)
