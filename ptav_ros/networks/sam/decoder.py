"""The mask decoder."""

from __future__ import annotations

import numpy as np

from ptav_ros.networks.checkpoint import Checkpoint, amplified
from ptav_ros.networks.engine import Layer, Ops, Tensor
from ptav_ros.networks.layers import attend_by_heads

CHANNELS = 256
HEADS = 8
EPSILON = 1e-5  # of the transformers' normalisations
IMAGE_EPSILON = 1e-6  # of those that follow a convolution

# The output tokens. Token 2 gives a single mask for a prompt that is not ambiguous, and is not read.
PRESENCE = slice(0, 1)
QUALITY = slice(1, 2)
CANDIDATES = slice(3, 6)


class Mlp:
    def __init__(self, weights: Checkpoint, hidden: tuple[str, ...] = ("proj_in", "layers.0")) -> None:
        self._hidden = [weights.layer(name) for name in hidden]
        self._last = weights.layer("proj_out")

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        for layer in self._hidden:
            x = ops.relu(ops.linear(x, layer))
        return ops.linear(x, self._last)


class _Attention:
    def __init__(self, weights: Checkpoint) -> None:
        query = weights.layer("q_proj")
        self._query = amplified(query, (len(query.bias) / HEADS) ** -0.5)
        self._key = weights.layer("k_proj")
        self._value = weights.layer("v_proj")
        self._merge = weights.layer("o_proj")

    def __call__(self, ops: Ops, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query = ops.linear(query, self._query)
        key = ops.linear(key, self._key)
        value = ops.linear(value, self._value)
        return ops.linear(attend_by_heads(ops, query, key, value, HEADS), self._merge)


class _TwoWayBlock:
    """The tokens attend to each other and to the image's cells, and then the cells attend to the tokens."""

    def __init__(self, weights: Checkpoint, is_first: bool) -> None:
        self._is_first = is_first
        self._among_tokens = _Attention(weights / "self_attn")
        self._to_cells = _Attention(weights / "cross_attn_token_to_image")
        self._mlp = Mlp(weights / "mlp", hidden=("proj_in",))
        self._to_tokens = _Attention(weights / "cross_attn_image_to_token")
        self._norms = [weights.layer(f"layer_norm{number}") for number in (1, 2, 3, 4)]

    def __call__(
        self, ops: Ops, tokens: Tensor, token_codes: Tensor, cells: Tensor, cell_codes: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self._is_first:
            tokens = self._among_tokens(ops, tokens, tokens, tokens)
        else:
            placed = tokens + token_codes
            tokens = tokens + self._among_tokens(ops, placed, placed, tokens)
        tokens = ops.norm(tokens, self._norms[0], EPSILON)
        placed_cells = cells + cell_codes
        tokens = tokens + self._to_cells(ops, tokens + token_codes, placed_cells, cells)
        tokens = ops.norm(tokens, self._norms[1], EPSILON)
        tokens = ops.norm(tokens + self._mlp(ops, tokens), self._norms[2], EPSILON)
        cells = cells + self._to_tokens(ops, placed_cells, tokens + token_codes, tokens)
        return tokens, ops.norm(cells, self._norms[3], EPSILON)


class _Doubling:
    """A 2 x 2 transposed convolution, as a linear layer that gives four cells for each."""

    def __init__(self, layer: Layer) -> None:
        weight = layer.weight.transpose(2, 3, 1, 0).reshape(-1, len(layer.weight))
        self._layer = Layer(layer.name, weight, np.tile(layer.bias, 4))

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        rows, columns = x.shape[0], x.shape[1]
        x = ops.linear(x, self._layer).reshape(rows, columns, 2, -1)
        return x.permute(0, 2, 1, 3).reshape(rows * 2, columns * 2, -1)


class Decoder:
    """Features and a prompt to three masks, their qualities and the object's presence, all as logits; and tokens."""

    def __init__(self, weights: Checkpoint) -> None:
        decoder = weights / "mask_decoder"
        self._no_mask = weights["prompt_encoder.no_mask_embed.weight"][0]
        self._outputs = np.concatenate(
            [decoder[f"{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")]
        )
        self._blocks = [_TwoWayBlock(decoder / f"transformer.layers.{index}", index == 0) for index in range(2)]
        self._last_attention = _Attention(decoder / "transformer.final_attn_token_to_image")
        self._last_norm = decoder.layer("transformer.layer_norm_final_attn")
        self._to_medium = _Doubling(decoder.layer("upscale_conv1"))
        self._medium_norm = decoder.layer("upscale_layer_norm")
        self._to_fine = _Doubling(decoder.layer("upscale_conv2"))
        self._mask_heads = [Mlp(decoder / f"output_hypernetworks_mlps.{index}") for index in (1, 2, 3)]
        self._quality_head = Mlp(decoder / "iou_prediction_head")
        self._presence_head = Mlp(decoder / "pred_obj_score_head")

    def _transform(self, ops: Ops, coarse: Tensor, codes: Tensor, prompt: Tensor) -> tuple[Tensor, Tensor]:
        tokens = token_codes = ops.concatenate([ops.constant(self._outputs), prompt], 0)
        cells = coarse.reshape(-1, CHANNELS) + ops.constant(self._no_mask)
        for block in self._blocks:
            tokens, cells = block(ops, tokens, token_codes, cells, codes)
        tokens = tokens + self._last_attention(ops, tokens + token_codes, cells + codes, cells)
        return ops.norm(tokens, self._last_norm, EPSILON), cells.reshape(coarse.shape[0], -1, CHANNELS)

    def __call__(
        self, ops: Ops, fine: Tensor, medium: Tensor, coarse: Tensor, codes: Tensor, prompt: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        tokens, x = self._transform(ops, coarse, codes, prompt)
        x = ops.gelu(ops.norm(self._to_medium(ops, x) + medium, self._medium_norm, IMAGE_EPSILON))
        x = ops.gelu(self._to_fine(ops, x) + fine)
        candidates = tokens[CANDIDATES]
        filters = ops.concatenate([head(ops, candidates[i : i + 1]) for i, head in enumerate(self._mask_heads)], 0)
        masks = (x @ filters.permute(1, 0)).permute(2, 0, 1)
        qualities = self._quality_head(ops, tokens[QUALITY])[:, 1:]
        return masks, qualities, self._presence_head(ops, tokens[PRESENCE]), candidates
