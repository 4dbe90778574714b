"""Linear layers in 8-bit integers, for x86 CPUs: half the memory traffic of bfloat16, at twice the speed."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ptav_ros.compiled import compiled
from ptav_ros.networks.layers import GeluLinear, linear

RUN = 1536  # Narrow rows are taken several at a time, up to this many values, which vector instructions need.


@compiled
def _widen(values: np.ndarray, gains: np.ndarray, out: np.ndarray) -> None:
    """Bfloat16 (seen as 16-bit integers) or float32 (as 32-bit ones), times each channel's gain."""
    bits, shift = out.view(np.uint32), np.uint32(32 - 8 * values.itemsize)
    for k in range(len(values)):
        bits[k] = np.uint32(values[k]) << shift
    for k in range(len(values)):
        out[k] *= gains[k]


@compiled
def _quantise(values: np.ndarray, gains: np.ndarray, levels: int) -> tuple[np.ndarray, float, int]:
    """Bytes, and the step and zero point that fit their range. `gains` repeats along the flat `values`."""
    length = len(gains)
    run, lows, highs = np.zeros(length, np.float32), np.zeros(length, np.float32), np.zeros(length, np.float32)
    for start in range(0, len(values), length):
        _widen(values[start : start + length], gains, run)
        for k in range(length):
            lows[k], highs[k] = min(lows[k], run[k]), max(highs[k], run[k])
    low = high = np.float32(0)
    for k in range(length):
        low, high = min(low, lows[k]), max(high, highs[k])
    step = max(float(high - low), 1e-6) / (levels - 2)
    zero = int(np.ceil(-low / step))
    scaled, offset, out = gains * np.float32(1 / step), np.float32(zero + 0.5), np.empty(len(values), np.uint8)
    for start in range(0, len(values), length):
        _widen(values[start : start + length], scaled, run)
        target = out[start : start + length]
        for k in range(len(target)):
            target[k] = np.int32(run[k] + offset)
    return out, step, zero


def post_operation(layer: nn.Linear) -> tuple[str, list[float], str]:
    """What oneDNN should apply to a layer's output, in the form that its kernels take."""
    return ("gelu", [], "none") if isinstance(layer, GeluLinear) else ("none", [], "")


class QuantisedLinear(nn.Module):
    """`peaks` is each input channel's usual magnitude. Half of its spread is moved into the weights (SmoothQuant)."""

    def __init__(self, layer: nn.Linear, peaks: Tensor, bits: int) -> None:
        super().__init__()
        weight = layer.weight.detach().float()
        smoothing = (peaks.clamp(min=0.3 * peaks.median() + 1e-4) / weight.abs().amax(0).clamp(min=1e-4)).sqrt()
        weight = weight * smoothing
        steps = weight.abs().amax(1).clamp(min=1e-8) / 127
        packed = torch.ops.onednn.qlinear_prepack((weight / steps[:, None]).round().to(torch.int8), None)
        self.gains, self.levels = np.tile((1 / smoothing).numpy(), max(1, RUN // len(peaks))), 1 << bits
        self.operands = packed, steps, torch.zeros(len(weight), dtype=torch.int64), layer.bias.detach().float()
        self.after = post_operation(layer)

    def forward(self, x: Tensor) -> Tensor:
        bits = x.contiguous().view(torch.int16 if x.dtype == torch.bfloat16 else torch.int32).numpy()
        values, step, zero = _quantise(bits.reshape(-1), self.gains, self.levels)
        rows = torch.from_numpy(values.reshape(-1, x.shape[-1]))
        out = torch.ops.onednn.qlinear_pointwise.default(rows, step, zero, *self.operands, 1.0, 0, x.dtype, *self.after)
        return out.view(*x.shape[:-1], -1)


def exact_bits() -> int:
    """The bits that an input may have. Without VNNI, pairs of 8-bit products overflow."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return 0
    layer = QuantisedLinear(linear(torch.ones(64, 64), torch.zeros(64)), torch.ones(64), bits=8)
    return 8 if layer(torch.ones(64, 64)).min() > 63 else 7
