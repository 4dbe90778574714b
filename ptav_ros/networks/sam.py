"""SAM 2.1's four networks, from tensors to tensors, on a small window or on its middle alone.

The weights are transformers' own. Its streaming session is not used: it keeps every frame, remembers every mask
whether right or wrong, and returns only one of the decoder's three candidates. Feature maps are rows x columns x
channels. The middle of a window keeps the position codes that it has in the whole, so each can recall the other.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ptav_ros.networks.layers import EVERYWHERE, Block, amplified, attend, chained, joined

SIDE = 224  # Hiera's 14 x 14 attention window then fits its third stage with no padding.
GRID = SIDE // 16
CLICK_SIDE = 672  # A single point says little, and needs a sharper view than a box or a memory does.
MAX_MEMORIES = 7


def middle(values: Any, shape: tuple[int, ...]) -> Any:
    """The central rows and columns of an array or a tensor."""
    top, left = (len(values) - shape[0]) // 2, (values.shape[1] - shape[1]) // 2
    return values[top : top + shape[0], left : left + shape[1]]


def _planes(x: Tensor) -> Tensor:
    return x.permute(2, 0, 1)[None]


class _Places(nn.Module):
    """Position codes for each size of window, worked out once and in float32."""

    def __init__(self, usual: Tensor, click: Tensor | None = None) -> None:
        super().__init__()
        self.usual, self.click = (nn.Parameter(x.contiguous()) for x in (usual, usual if click is None else click))

    def forward(self, like: Tensor) -> Tensor:
        return middle(self.usual if len(like) <= len(self.usual) else self.click, like.shape)


def _sine(encoder: Any) -> Tensor:
    return encoder((1, 1, GRID, GRID), torch.device("cpu"), torch.float32)[0].permute(1, 2, 0)


def _rotated(x: Tensor, like: Tensor, turns: Tensor) -> Tensor:
    """The rotary position code, on (..., cells, 256) for the cells of the feature map `like`."""
    pairs = torch.view_as_complex(x.float().contiguous().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * middle(turns, like.shape).flatten(0, 1)).flatten(-2).to(x.dtype)


def rotary_turns() -> Tensor:
    angles = torch.outer(torch.arange(GRID), 10000 ** -(torch.arange(64) / 64)).expand(GRID, -1, -1)
    angles = torch.cat([angles, angles.transpose(0, 1)], -1)
    return torch.polar(torch.ones_like(angles), angles)


class Encoder(nn.Module):
    """An image to its features at strides 4, 8 and 16."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        trunk, convs, decoder = model.vision_encoder.backbone, model.vision_encoder.neck.convs, model.mask_decoder
        self.patches, self.stage_ends = trunk.patch_embed.projection, trunk.stage_ends
        self.places = _Places(*(trunk._get_pos_embed((side // 4, side // 4))[0] for side in (SIDE, CLICK_SIDE)))
        self.blocks = nn.ModuleList(
            Block(
                (block.layer_norm1, block.layer_norm2),
                (block.attn.qkv, block.attn.proj),
                (block.mlp.proj_in, block.mlp.proj_out),
                block.attn.num_attention_heads,
                block.window_size or EVERYWHERE,
                getattr(block, "proj", None),
            )
            for block in trunk.blocks
        )
        levels = (convs[3], decoder.conv_s0), (convs[2], decoder.conv_s1), (convs[1],), (convs[0],)
        self.neck = nn.ModuleList(chained(*level) for level in levels)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        x = self.patches(image.contiguous(memory_format=torch.channels_last))[0].permute(1, 2, 0)
        x, stages = x + self.places(x), []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.stage_ends:
                stages.append(x)
        fine, medium, coarse, top = (layer(x) for layer, x in zip(self.neck, stages, strict=True))
        return fine, medium, coarse + top.repeat_interleave(2, 0).repeat_interleave(2, 1)


class Memoriser(nn.Module):
    """Features, a mask and its token to each recall layer's keys, and the values that the layers share."""

    def __init__(self, model: Any, turns: Tensor) -> None:
        super().__init__()
        encoder, self.pointer, self.turns = model.memory_encoder, model.object_pointer_proj, turns
        self.shrink, self.fuse, self.places = (
            encoder.mask_downsampler,
            encoder.memory_fuser,
            _Places(_sine(encoder.position_encoding)),
        )
        self.widen, self.narrow = chained(encoder.feature_projection), chained(encoder.projection)
        self.keys = joined(*(layer.cross_attn_image.k_proj for layer in model.memory_attention.layers))

    def forward(self, coarse: Tensor, mask: Tensor, token: Tensor) -> tuple[Tensor, ...]:
        """Gives layers x tokens x 256 and tokens x 64. The last four tokens are the object pointer."""
        fused = self.fuse(_planes(self.widen(coarse)) + self.shrink(20 * mask[None, None] - 10))
        cells, pointer = self.narrow(fused[0].permute(1, 2, 0).contiguous()), self.pointer(token[None]).view(4, -1)
        placed = torch.cat([(cells + self.places(cells)).flatten(0, 1), pointer])
        keys = self.keys(placed).unflatten(1, (-1, 256)).transpose(0, 1)
        keys = torch.cat([_rotated(keys[:, :-4], coarse, self.turns), keys[:, -4:]], 1)
        return keys, torch.cat([cells.flatten(0, 1), pointer])


class _RecallLayer(nn.Module):
    """Attention weights sum to one, so each value projection and output projection make one layer."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        own, cross = layer.self_attn, layer.cross_attn_image
        self.norm1, self.norm2, self.norm3 = layer.layer_norm1, layer.layer_norm2, layer.layer_norm3
        self.qkv = joined(amplified(own.q_proj, own.scaling), own.k_proj, chained(own.v_proj, own.o_proj))
        self.query, self.merge = amplified(cross.q_proj, cross.scaling), chained(cross.v_proj, cross.o_proj)
        self.widen, self.narrow = layer.linear1, layer.linear2

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, like: Tensor, turns: Tensor) -> Tensor:
        qkv = self.qkv(self.norm1(x)).unflatten(1, (3, -1)).transpose(0, 1)
        query, key = _rotated(qkv[:2], like, turns)
        x = attend(query, key, qkv[2]).add_(x)
        x = self.merge(attend(_rotated(self.query(self.norm2(x)), like, turns), keys, values)).add_(x)
        return self.narrow(self.widen(self.norm3(x)).relu_()).add_(x)


class Recall(nn.Module):
    """Features, conditioned on memories."""

    def __init__(self, model: Any, turns: Tensor) -> None:
        super().__init__()
        attention, self.turns = model.memory_attention, turns
        self.layers, self.norm = nn.ModuleList(map(_RecallLayer, attention.layers)), attention.layer_norm
        self.places = _Places(0.1 * _sine(model.vision_encoder.neck.position_encoding))
        # A key is linear in its age code, so each age's share can be added to a stored memory's keys. The first
        # frame has age 0, and the library's last code.
        phases = torch.outer(torch.tensor([15, *range(1, MAX_MEMORIES)]) / 15, 10000 ** -(torch.arange(128) // 2 / 64))
        pointer_codes = model.temporal_positional_encoding_projection_layer(torch.cat([phases.sin(), phases.cos()], 1))
        cell_codes = model.memory_temporal_positional_encoding.flatten(1).roll(1, 0)
        weights = torch.stack([layer.cross_attn_image.k_proj.weight for layer in attention.layers])
        cells, pointer = (torch.einsum("ac,lkc->alk", codes, weights) for codes in (cell_codes, pointer_codes))
        self.cell_ages, self.pointer_ages = nn.Parameter(cells[:, :, None]), nn.Parameter(pointer[:, :, None])

    def age_keys(self, age: int, like: Tensor) -> Tensor:
        """What to add to the keys of a memory that was made from the feature map `like`."""
        cells = self.cell_ages[age].expand(-1, like.shape[0] * like.shape[1], -1)
        return torch.cat([_rotated(cells, like, self.turns), self.pointer_ages[age].expand(-1, 4, -1)], 1)

    def forward(self, coarse: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, ...]:
        x = (coarse + self.places(coarse)).flatten(0, 1)
        for layer, layer_keys in zip(self.layers, keys, strict=True):
            x = layer(x, layer_keys, values, coarse, self.turns)
        return (self.norm(x).view(coarse.shape),)


class Decoder(nn.Module):
    """Features and a prompt to three masks' logits, their qualities and tokens, and the object's presence."""

    def __init__(self, model: Any) -> None:
        super().__init__()

        def places(side: int) -> Tensor:
            model.prompt_encoder.image_embedding_size = (side // 16, side // 16)
            return model.get_image_wide_positional_embeddings()[0].permute(1, 2, 0)

        self.decoder, self.prompts, self.places = (
            model.mask_decoder,
            model.prompt_encoder,
            _Places(places(SIDE), places(CLICK_SIDE)),
        )
        self.prompts.input_image_size = SIDE
        self.no_memory = nn.Parameter(model.no_memory_embedding.flatten())

    def prompt(self, points: list[list[float]], labels: list[int]) -> Tensor:
        """Points in a window that is SIDE pixels wide."""
        device = self.no_memory.device
        return self.prompts(
            torch.tensor([[points]], device=device), torch.tensor([[labels]], device=device), None, None
        )[0]

    def forward(self, fine: Tensor, medium: Tensor, coarse: Tensor, prompt: Tensor) -> tuple[Tensor, ...]:
        outputs = self.decoder(
            image_embeddings=_planes(coarse),
            image_positional_embeddings=_planes(self.places(coarse)),
            sparse_prompt_embeddings=prompt,
            dense_prompt_embeddings=self.prompts.no_mask_embed.weight[..., None, None],
            multimask_output=True,
            high_resolution_features=[_planes(fine), _planes(medium)],
        )
        return tuple(output[0, 0] for output in outputs)
