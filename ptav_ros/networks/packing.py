"""Faster forms of a network's linear layers on a CPU."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ptav_ros.networks.quantised import QuantisedLinear, post_operation

#: Smaller layers cost little, and include the heads whose precision matters most.
QUANTISED_FROM = 96 * 288


class PackedLinear(nn.Module):
    """A linear layer with its weights laid out once for oneDNN: twice as fast as `nn.Linear` in float32."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 256)
        self.bias, self.after = layer.bias, post_operation(layer)

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(x, self.packed, self.bias, *self.after)


def _input_peaks(layers: list[nn.Linear], rehearse: Callable[[], object]) -> dict[nn.Module, Tensor]:
    peaks: dict[nn.Module, Tensor] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        seen = inputs[0].flatten(0, -2).abs().amax(0).float()
        peaks[layer] = torch.maximum(peaks.get(layer, seen), seen)

    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    rehearse()
    for hook in hooks:
        hook.remove()
    return peaks


def pack(module: nn.Module, rehearse: Callable[[], object] | None, bits: int) -> None:
    """Replace the linear layers. The large ones that `rehearse` runs on a typical input become 8-bit."""
    large = [m for m in module.modules() if isinstance(m, nn.Linear) and m.weight.numel() >= QUANTISED_FROM]
    peaks = _input_peaks(large, rehearse) if rehearse else {}
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                faster = QuantisedLinear(child, peaks[child], bits) if child in peaks else PackedLinear(child)
                setattr(parent, name, faster)
