"""Linear layers in 8-bit integers, for CPUs with VNNI: half the memory traffic of bfloat16, at twice the speed."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ptav_ros.compiled import compiled


@compiled
def _widen(values: np.ndarray, gains: np.ndarray, out: np.ndarray) -> None:
    """One row of bfloat16 (seen as 16-bit integers) or float32 (as 32-bit ones), times each channel's gain."""
    bits, shift = out.view(np.uint32), np.uint32(32 - 8 * values.itemsize)
    for k in range(len(out)):
        bits[k] = np.uint32(values[k]) << shift
    for k in range(len(out)):
        out[k] *= gains[k]


@compiled
def _quantise(rows: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, float, int]:
    """Bytes, and the step and zero point that fit their range."""
    row = np.empty(rows.shape[1], np.float32)
    lows, highs = np.zeros_like(row), np.zeros_like(row)
    for r in range(len(rows)):
        _widen(rows[r], gains, row)
        for k in range(len(row)):
            lows[k], highs[k] = min(lows[k], row[k]), max(highs[k], row[k])
    step = max(highs.max() - lows.min(), 1e-6) / 254
    zero = int(np.ceil(-lows.min() / step))
    scaled, offset, out = gains / np.float32(step), np.float32(zero + 0.5), np.empty(rows.shape, np.uint8)
    for r in range(len(rows)):
        _widen(rows[r], scaled, row)
        target = out[r]
        for k in range(len(row)):
            target[k] = np.int32(row[k] + offset)
    return out, step, zero


def post_operation(gelu: bool) -> tuple[str, list[float], str]:
    """What oneDNN should apply to a layer's output, in the form that its kernels take."""
    return ("gelu", [], "none") if gelu else ("none", [], "")


class QuantisedLinear(nn.Module):
    """`peaks` is each input channel's usual magnitude. Half of its spread is moved into the weights (SmoothQuant)."""

    def __init__(self, layer: nn.Linear, peaks: Tensor) -> None:
        super().__init__()
        weight = layer.weight.detach().float()
        smoothing = (peaks.clamp(min=0.3 * peaks.median() + 1e-4) / weight.abs().amax(0).clamp(min=1e-4)).sqrt()
        weight = weight * smoothing
        self.gains, self.steps = (1 / smoothing).numpy(), weight.abs().amax(1).clamp(min=1e-8) / 127
        self.packed = torch.ops.onednn.qlinear_prepack((weight / self.steps[:, None]).round().to(torch.int8), None)
        self.zeros, self.offsets, self.gelu = (
            torch.zeros(len(weight), dtype=torch.int64),
            layer.bias.detach().float(),
            False,
        )

    def forward(self, x: Tensor) -> Tensor:
        bits = x.contiguous().view(torch.int16 if x.dtype == torch.bfloat16 else torch.int32).numpy()
        values, step, zero = _quantise(bits.reshape(-1, x.shape[-1]), self.gains)
        after = post_operation(self.gelu)
        return torch.ops.onednn.qlinear_pointwise(
            torch.from_numpy(values),
            step,
            zero,
            self.packed,
            self.steps,
            self.zeros,
            self.offsets,
            1.0,
            0,
            x.dtype,
            *after,
        ).view(*x.shape[:-1], -1)
