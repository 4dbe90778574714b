"""SAM 2.1 on a small window, with the memory in the caller's hands.

The layers are transformers' own. Its streaming session is not used: it keeps every frame, remembers every mask
whether right or wrong, and returns only one of the decoder's three candidates.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ptav_ros.box import Box
from ptav_ros.verifiers.hub import load_pretrained
from ptav_ros.verifiers.runtime import Runtime, attend

SIDE = 224  # Hiera's 14 x 14 attention window then fits its third stage with no padding.
GRID = SIDE // 16
CLICK_SIDE = 672  # A single point says little, and needs a sharper view than a box or a memory does.
MAX_MEMORIES = 7


class Features(NamedTuple):
    fine: list[Tensor]
    coarse: Tensor  # 1 x 256 x GRID x GRID


class Masks(NamedTuple):
    """The decoder's candidates for one window."""

    logits: np.ndarray  # candidates x height x width, at a quarter of the window's resolution
    qualities: np.ndarray  # each candidate's predicted overlap with the object
    presence: float  # the logit of the object being in the window
    tokens: Tensor


class Memory(NamedTuple):
    """One remembered window, as each memory-attention layer's keys and the values that they share."""

    keys: Tensor
    values: Tensor
    pointer: Tensor


class _WindowAttention(nn.Module):
    """Hiera's attention, without the attention map that the library computes on the side and drops."""

    def __init__(self, library: Any) -> None:
        super().__init__()
        self.qkv, self.proj = library.qkv, library.proj
        self.heads, self.scale, self.pooled = library.num_attention_heads, library.scale, bool(library.query_stride)

    def forward(self, hidden_states: Tensor) -> Tensor:
        windows, side = hidden_states.shape[:2]
        query, key, value = self.qkv(hidden_states).chunk(3, -1)
        if self.pooled:
            side //= 2
            query = nn.functional.max_pool2d(query.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        query, key, value = (
            x.flatten(1, 2).unflatten(2, (self.heads, -1)).transpose(1, 2) for x in (query, key, value)
        )
        return self.proj(attend(query, key, value, self.scale).transpose(1, 2).reshape(windows, side, side, -1))


def _as_linear(first: Any, *later: Any) -> nn.Linear:
    """Consecutive 1 x 1 convolutions as one linear layer."""
    weight, bias = first.weight.flatten(1), first.bias
    for conv in later:
        weight, bias = conv.weight.flatten(1) @ weight, conv.weight.flatten(1) @ bias + conv.bias
    layer = nn.Linear(weight.shape[1], len(weight))
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def load_sam() -> Any:
    """The library's model, set up for our window size."""
    from transformers import Sam2VideoModel

    model = load_pretrained(Sam2VideoModel, "sam2")
    model.prompt_encoder.input_image_size = SIDE
    return model


class Segmenter:
    @torch.no_grad()
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        model = load_sam()
        self._fold_positions(model)
        for block in model.vision_encoder.backbone.blocks:
            block.attn = _WindowAttention(block.attn)
        convs, decoder = model.vision_encoder.neck.convs, model.mask_decoder
        levels = (convs[3], decoder.conv_s0), (convs[2], decoder.conv_s1), (convs[1],), (convs[0],)
        self._neck = runtime.prepare(nn.ModuleList(_as_linear(*level) for level in levels))
        self.model = runtime.place(model)
        runtime.prepare(nn.ModuleList([model.vision_encoder, model.memory_attention]), self._rehearse)
        runtime.prepare(model)

    def _rehearse(self, pixels: np.ndarray) -> None:
        features = self.encode(pixels)
        token = self.prompt_box(features, Box(90, 50, 44, 124)).tokens[0]
        mask = np.pad(np.ones((124, 44), np.float32), ((50, 50), (90, 90)))
        self.follow(features, self.remember(features, mask, token), [])

    def _fold_positions(self, model: Any) -> None:
        """Work out, once and in float32, every position code that depends only on the window size."""
        device, dtype = self.runtime.device, self.runtime.dtype
        cells = torch.arange(GRID * GRID)
        speeds = 10000 ** -(torch.arange(64) / 64)
        angles = torch.cat([torch.outer(cells % GRID, speeds), torch.outer(cells // GRID, speeds)], 1)
        self._turns = torch.polar(torch.ones_like(angles), angles).to(device)

        def sine(encoder: Any) -> Tensor:
            return encoder((1, 1, GRID, GRID), torch.device("cpu"), torch.float32)[0].flatten(1).T

        trunk = model.vision_encoder.backbone
        self._patch_places, self._decoder_places = {}, {}
        for side in (CLICK_SIDE, SIDE):
            model.prompt_encoder.image_embedding_size = (side // 16, side // 16)
            self._patch_places[side] = trunk._get_pos_embed((side // 4, side // 4)).contiguous().to(device, dtype)
            self._decoder_places[side // 16] = model.get_image_wide_positional_embeddings().to(device, dtype)
        self._query_places = (0.1 * sine(model.vision_encoder.neck.position_encoding)).to(device, dtype)
        self._memory_places = sine(model.memory_encoder.position_encoding).to(device, dtype)
        # A key is linear in its age code, so each age's share of the keys can be added to a stored memory's.
        ages = model.memory_temporal_positional_encoding.flatten(1)
        shares = torch.stack([ages @ layer.cross_attn_image.k_proj.weight.T for layer in model.memory_attention.layers])
        self._age_keys = self._rotate(shares.to(device)[:, :, None].expand(-1, -1, GRID * GRID, -1)).transpose(0, 1)
        phases = torch.outer(torch.arange(MAX_MEMORIES + 9) / 15, 10000 ** -(torch.arange(128) // 2 / 64))
        codes = model.temporal_positional_encoding_projection_layer(torch.cat([phases.sin(), phases.cos()], 1))
        self._pointer_ages = codes.to(device, dtype)

    def _rotate(self, x: Tensor) -> Tensor:
        """The rotary position code, on (..., GRID², 256)."""
        pairs = torch.view_as_complex(x.float().contiguous().unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * self._turns).flatten(-2).to(self.runtime.dtype)

    @torch.inference_mode()
    def encode(self, pixels: np.ndarray) -> Features:
        trunk = self.model.vision_encoder.backbone
        image = self.runtime.image(pixels).contiguous(memory_format=torch.channels_last)
        x = trunk.patch_embed.projection(image).permute(0, 2, 3, 1) + self._patch_places[len(pixels)]
        levels: list[Tensor] = []
        for index, block in enumerate(trunk.blocks):
            x = block(x)
            if index in trunk.stage_ends:
                levels.append(self._neck[len(levels)](x).permute(0, 3, 1, 2))
        fine, middle, coarse, top = levels
        return Features([fine, middle], coarse + nn.functional.interpolate(top, scale_factor=2.0))

    @torch.inference_mode()
    def prompt_box(self, features: Features, box: Box) -> Masks:
        """What lies in a box, given in the window's pixels."""
        return self._prompt(features, [[box.x, box.y], [box.right, box.bottom]], [2, 3])

    @torch.inference_mode()
    def prompt_centre(self, features: Features) -> Masks:
        """What lies under the window's centre."""
        return self._prompt(features, [[SIDE / 2, SIDE / 2]], [1])

    def _prompt(self, features: Features, points: list[list[float]], labels: list[int]) -> Masks:
        embedding = features.coarse + self.model.no_memory_embedding.view(1, -1, 1, 1)
        return self._decode(features, embedding, points, labels)

    @torch.inference_mode()
    def follow(self, features: Features, first: Memory, recent: Sequence[Memory]) -> Masks:
        """Find the remembered object. `recent` runs from the newest, and holds fewer than MAX_MEMORIES."""
        memories = [first, *recent]
        keys = [memory.keys + self._age_keys[age - 1] for age, memory in enumerate(memories)]
        pointers = torch.cat([memory.pointer for memory in memories])
        ages = self._pointer_ages[[-1, *range(1, len(memories))]].repeat_interleave(4, 0)
        values = torch.cat([*(memory.values for memory in memories), pointers])
        x = features.coarse[0].flatten(1).T + self._query_places
        for index, layer in enumerate(self.model.memory_attention.layers):
            own, cross = layer.self_attn, layer.cross_attn_image
            y = layer.layer_norm1(x)
            y = attend(self._rotate(own.q_proj(y)), self._rotate(own.k_proj(y)), own.v_proj(y), own.scaling)
            x = x + own.o_proj(y)
            key = torch.cat([*(key[index] for key in keys), cross.k_proj(pointers + ages)])
            # Attention weights sum to one, so the values can be projected after it, while they are 4 times narrower.
            y = attend(self._rotate(cross.q_proj(layer.layer_norm2(x))), key, values, cross.scaling)
            x = x + cross.o_proj(cross.v_proj(y))
            x = x + layer.linear2(layer.linear1(layer.layer_norm3(x)).relu_())
        embedding = self.model.memory_attention.layer_norm(x).T.reshape(1, -1, GRID, GRID)
        return self._decode(features, embedding, [[0.0, 0.0]], [-1])

    def _decode(self, features: Features, embedding: Tensor, points: list[list[float]], labels: list[int]) -> Masks:
        device = self.runtime.device
        sparse, dense = self.model.prompt_encoder(
            torch.tensor([[points]], device=device), torch.tensor([[labels]], device=device), None, None
        )
        logits, qualities, tokens, presence = self.model.mask_decoder(
            image_embeddings=embedding,
            image_positional_embeddings=self._decoder_places[embedding.shape[-1]],
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense[..., :1, :1],
            multimask_output=True,
            high_resolution_features=features.fine,
        )
        return Masks(
            logits[0, 0].float().cpu().numpy(), qualities[0, 0].float().cpu().numpy(), float(presence), tokens[0, 0]
        )

    @torch.inference_mode()
    def remember(self, features: Features, mask: np.ndarray, token: Tensor) -> Memory:
        """Encode a SIDE x SIDE mask of probabilities, with the decoder's token for it."""
        encoded, _ = self.model.memory_encoder(features.coarse, self.runtime.tensor(20 * mask - 10)[None, None])
        values = encoded[0].flatten(1).T.contiguous()
        placed = values + self._memory_places
        keys = torch.stack([layer.cross_attn_image.k_proj(placed) for layer in self.model.memory_attention.layers])
        return Memory(self._rotate(keys), values, self.model.object_pointer_proj(token[None]).view(4, -1))
