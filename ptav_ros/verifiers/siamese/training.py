"""Fine-tuning a Siamese backbone with the contrastive loss, and calibrating its thresholds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from ptav_ros.box import MIN_SIDE, Box
from ptav_ros.frame import Frame, Window
from ptav_ros.networks.backbones import Backbone, Thresholds
from ptav_ros.networks.roi import roi_embed
from ptav_ros.verifiers.siamese.templates import STEPS, embed, search_region, sliding_windows, template_of

MARGIN = 1.0
EXAMPLES = 24  # from each sequence
OCCLUDED_SHARE = 0.3
RATE = 2e-6
ATTENTION_RATE = 1e-3


class Example(NamedTuple):
    window: Window
    box: Box


def contrastive_loss(a: Tensor, b: Tensor, same: Tensor) -> Tensor:
    """PTAV Eq. 2, pair by pair."""
    squared = ((a - b) ** 2).sum(-1)
    return same * squared / 2 + (1 - same) * (MARGIN - squared).clamp(min=0) / 2


def cut_examples(frames: Iterable[Frame], truth: np.ndarray, side: int) -> list[Example]:
    """Windows from all along a sequence. Only the first is centred on the target, as a template is."""
    rng = np.random.default_rng(0)
    usable = np.flatnonzero(np.nan_to_num(truth[:, 2:]).min(1) >= MIN_SIDE)
    chosen = set(usable[np.linspace(0, len(usable) - 1, EXAMPLES).astype(int)].tolist())
    examples: list[Example] = []
    for number, frame in enumerate(frames):
        if number in chosen:
            box = Box(*truth[number].tolist())
            region = search_region(box, 1.5)
            shift = rng.uniform(-0.2, 0.2, 2) * (region.w if examples else 0)
            examples.append(Example(frame.window(region.shifted(*shift.tolist()), (side, side)), box))
    return examples


def ring_boxes(box: Box) -> list[Box]:
    """The box, and 16 angles x 10 radii around it."""
    turns = np.outer(np.geomspace(0.04, 1.2, 10), np.exp(2j * math.pi * np.arange(16) / 16)).ravel()
    return [box, *(box.shifted(turn.real * box.w, turn.imag * box.h) for turn in turns)]


def occlude(example: Example, rng: np.random.Generator) -> Example:
    """Cover one side of the target, up to half of it, with the window's own background."""
    pixels = example.window.pixels.copy()
    inner = example.window.inward(example.box)
    dx, dy = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])[rng.integers(4)] * rng.uniform(0.5, 0.7)
    x, y, w, h = map(int, inner.shifted(dx * inner.w, dy * inner.h).clipped(example.window.bounds))
    pixels[y : y + h, x : x + w] = example.window.pixels[:h, :w]
    return example._replace(window=example.window._replace(pixels=pixels))


def train(backbone: Backbone, sequences: Sequence[list[Example]], steps: int) -> None:
    """Each step pairs one frame's target with boxes from another frame: the same above IoU 0.7, others under 0.5."""
    rng = np.random.default_rng(0)
    tuned = backbone.requires_grad_(False).tuned_parameters()
    groups = [
        {"params": p.requires_grad_(), "lr": ATTENTION_RATE if n.startswith("attention") else RATE}
        for n, p in tuned.items()
    ]
    optimiser = torch.optim.Adam(groups)
    for _ in trange(steps, unit="step", disable=None):
        examples = sequences[int(rng.integers(len(sequences)))]
        anchor, other = (examples[i] for i in rng.integers(len(examples), size=2))
        other = occlude(other, rng) if rng.random() < OCCLUDED_SHARE else other
        boxes = [box for box in ring_boxes(other.box) if not 0.5 <= box.iou(other.box) <= 0.7]
        a, b = (
            roi_embed(backbone.features(example.window.pixels), example.window.region, rois, backbone.attention)
            for example, rois in ((anchor, [anchor.box]), (other, boxes))
        )
        same = b.new_tensor([box.iou(other.box) > 0.7 for box in boxes])
        losses = contrastive_loss(a, b, same)
        optimiser.zero_grad()
        (losses[same > 0].mean() + losses[same == 0].mean()).backward()
        optimiser.step()
    backbone.requires_grad_(False)


def trial_scores(backbone: Backbone, sequences: Sequence[list[Example]], occluded: bool = False) -> np.ndarray:
    """trials x 2: against each sequence's first template, the true box's score and the best wrong box's."""
    rng = np.random.default_rng(0)
    rows = []
    for first, *later in sequences:
        template = template_of(backbone, backbone.describe(first.window.pixels), *first)
        for window, box in (occlude(example, rng) if occluded else example for example in later):
            wrong = [other for other in sliding_windows(window.region, box, STEPS) if Box(*other).iou(box) < 0.2]
            scores = embed(backbone, backbone.describe(window.pixels), window, np.array([box, *wrong])) @ template
            rows.append((scores[0], scores[1:].max()))
    return np.array(rows)


def shares_found(backbone: Backbone, sequences: Sequence[list[Example]]) -> dict[str, float]:
    """How often the true box outscores every wrong one."""
    shares = {}
    for name, occluded in (("found", False), ("found half covered", True)):
        scores = trial_scores(backbone, sequences, occluded)
        shares[name] = float((scores[:, 0] > scores[:, 1]).mean())
    return shares


def calibrate(scores: np.ndarray) -> Thresholds:
    """τ1 passes 95% of true boxes, τ2 stops 90% of the best wrong ones, and τ0 collects half of the true ones."""
    verify, collect = np.percentile(scores[:, 0], [5, 50]).tolist()
    detect = max(verify, float(np.percentile(scores[:, 1], 90)))
    return Thresholds(*(round(value, 3) for value in (max(collect, detect), verify, detect)))
