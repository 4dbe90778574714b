"""RoI pooling: the embeddings of any number of boxes from one pass of the backbone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ptav_ros.box import Box

BINS = 3


class Attention(nn.Module):
    """PTAV section IV-F: learned weights on a box's bins, so that its visible parts count for more."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Conv2d(channels, 32, 3, padding=1)
        self.out = nn.Conv2d(32, 1, 1)
        nn.init.zeros_(self.out.weight)  # It starts by weighing all bins alike.

    def forward(self, pooled: Tensor) -> Tensor:
        grid = pooled.unflatten(1, (BINS, BINS)).permute(0, 3, 1, 2)
        return pooled * self.out(self.hidden(grid).relu()).flatten(1).softmax(1)[..., None]


def _bin_weights(starts: Tensor, lengths: Tensor, cells: int) -> Tensor:
    """boxes x BINS x cells: how much of each cell lies in each bin. A bin is at least one cell wide."""
    step = lengths[:, None] / BINS
    centres = starts[:, None] + step * (torch.arange(BINS, device=starts.device) + 0.5)
    half = step.clamp(min=1) / 2
    edges = torch.arange(cells, device=starts.device)
    low, high = (centres - half)[..., None], (centres + half)[..., None]
    return (torch.minimum(high, edges + 1) - torch.maximum(low, edges)).clamp(min=0)


def roi_embed(
    features: Tensor, region: Box, boxes: Sequence[Box] | np.ndarray, attention: Attention | None = None
) -> Tensor:
    """ψ: a unit vector for each box, from the rows x columns x channels features of `region`."""
    rows, columns = features.shape[:2]
    x, y, w, h = torch.tensor(np.asarray(boxes), dtype=torch.float32, device=features.device).T
    down = _bin_weights((y - region.y) * rows / region.h, h * rows / region.h, rows)
    across = _bin_weights((x - region.x) * columns / region.w, w * columns / region.w, columns)
    shares = (down[:, :, None, :, None] * across[:, None, :, None, :]).reshape(len(x), BINS**2, rows * columns)
    pooled = nn.functional.normalize(shares @ features.flatten(0, 1), dim=-1)
    return nn.functional.normalize((attention(pooled) if attention else pooled).flatten(1), dim=-1)
