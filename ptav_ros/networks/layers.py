"""Transformer layers in the form that runs fastest, made from the library's weights."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

EVERYWHERE = 1 << 30  # an attention window that holds any image


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention over (..., tokens, channels), with its scale already in the query."""
    if query.is_cpu and query.dtype == torch.bfloat16:  # Here two products beat torch's fused kernel.
        return (query.contiguous() @ key.contiguous().mT).softmax(-1) @ value.contiguous()
    return nn.functional.scaled_dot_product_attention(query, key, value, scale=1.0)


def library_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """`attend`, in the form that transformers' attention interface takes."""
    return attend(query * scaling, key, value).transpose(1, 2).contiguous(), None


class GeluLinear(nn.Linear):
    """One layer, so that a kernel can apply the activation as it goes."""

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.gelu(super().forward(x))


def linear(weight: Tensor, bias: Tensor, kind: type[nn.Linear] = nn.Linear) -> nn.Linear:
    layer = kind(weight.shape[1], len(weight), device="meta")
    layer.load_state_dict({"weight": weight.detach(), "bias": bias.detach()}, assign=True)
    return layer


def chained(first: Any, *later: Any) -> nn.Linear:
    """Consecutive linear layers or 1 x 1 convolutions as one."""
    weight, bias = first.weight.flatten(1), first.bias
    for layer in later:
        weight, bias = layer.weight.flatten(1) @ weight, layer.weight.flatten(1) @ bias + layer.bias
    return linear(weight, bias)


def joined(*layers: Any) -> nn.Linear:
    """Layers that take the same input as one, with their outputs side by side."""
    return linear(torch.cat([layer.weight for layer in layers]), torch.cat([layer.bias for layer in layers]))


def amplified(layer: Any, gains: Tensor | float) -> nn.Linear:
    return linear((layer.weight.T * gains).T.contiguous(), layer.bias * gains)


def _pooled(x: Tensor) -> Tensor:
    x = torch.maximum(x[::2], x[1::2])
    return torch.maximum(x[:, ::2], x[:, 1::2])


class Block(nn.Module):
    """One of Hiera's or DINOv2's, on rows x columns x channels. With a `shortcut` it halves the resolution."""

    def __init__(
        self,
        norms: tuple[nn.Module, nn.Module],
        attention: tuple[nn.Linear, nn.Linear],
        mlp: tuple[nn.Linear, nn.Linear],
        heads: int,
        window: int = EVERYWHERE,
        shortcut: nn.Linear | None = None,
    ) -> None:
        super().__init__()
        (self.norm1, self.norm2), (qkv, self.merge), (widen, self.narrow) = norms, attention, mlp
        self.heads, self.window, self.shortcut, self.width = heads, window, shortcut, self.merge.in_features
        gains = torch.tensor([(self.width / heads) ** -0.5, 1, 1]).repeat_interleave(self.width)
        self.qkv, self.widen = amplified(qkv, gains), linear(widen.weight, widen.bias, GeluLinear)

    def forward(self, x: Tensor) -> Tensor:
        down, across = (max(1, cells // self.window) for cells in x.shape[:2])

        def windows(z: Tensor) -> Tensor:
            z = z.view(down, len(z) // down, across, z.shape[1] // across, self.heads, -1)
            return z.permute(0, 2, 4, 1, 3, 5).reshape(down * across, self.heads, -1, z.shape[-1])

        y = self.norm1(x)
        query, key, value = self.qkv(y).chunk(3, -1)
        if self.shortcut:
            x, query = _pooled(self.shortcut(y)), _pooled(query)
        y = attend(windows(query), windows(key), windows(value))
        y = y.view(down, across, self.heads, len(x) // down, x.shape[1] // across, -1).permute(0, 3, 1, 4, 2, 5)
        x = self.merge(y.reshape(x.shape)).add_(x)
        return self.narrow(self.widen(self.norm2(x))).add_(x)
