"""Candidate boxes, their embeddings, and the template that they are scored against."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.networks.backbones import Backbone
from ptav_ros.networks.roi import roi_embed

STEPS = 17  # places along each side of a search region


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
