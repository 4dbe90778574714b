"""SAM 2.1 on a small window, with the memory in the caller's hands."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ptav_ros.box import Box
from ptav_ros.networks import sam
from ptav_ros.networks.hub import load_pretrained
from ptav_ros.networks.interfaces import Masks
from ptav_ros.networks.runtime import Runtime
from ptav_ros.networks.sam import SIDE, middle

#: The lengths of a window's middle that leave whole attention windows in Hiera's first two stages.
SPANS = (96, 160, SIDE)
NOWHERE = -20.0  # the logit outside the part that was looked at


class Features(NamedTuple):
    fine: Tensor
    medium: Tensor
    coarse: Tensor


class Memory(NamedTuple):
    keys: Tensor
    values: Tensor
    source: Tensor  # the coarse features that it was made from


class Sam2:
    side = SIDE

    @torch.no_grad()
    def __init__(self, runtime: Runtime) -> None:
        from transformers import Sam2VideoModel

        self.runtime = runtime
        self.spans: tuple[int, ...] = SPANS if runtime.is_slow else (SIDE,)
        model, turns = load_pretrained(Sam2VideoModel, "sam2"), sam.rotary_turns().to(runtime.device)
        large = nn.ModuleList([sam.Encoder(model), sam.Recall(model, turns)])
        small = nn.ModuleList([sam.Memoriser(model, turns), sam.Decoder(model)])
        self._recall, self._decoder = large[1], runtime.prepare(small)[1]
        self._encode, self._condition, self._memorise, self._decode = map(runtime.replayed, (*large, *small))
        self._no_prompt, self._ages = self._decoder.prompt([[0.0, 0.0]], [-1]), dict[tuple[int, ...], Tensor]()
        runtime.prepare(large, self._rehearse)

    def warm_up(self) -> None:
        pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
        for spans in itertools.product(self.spans, repeat=2):
            self._rehearse(pixels, spans)

    def _rehearse(self, pixels: np.ndarray, spans: tuple[int, ...] | None = None) -> None:
        features = self.encode(pixels, spans)
        token = self.prompt_box(features, Box(90, 50, 44, 124)).tokens[0]
        mask = np.pad(np.ones((124, 44), np.float32), ((50, 50), (90, 90)))
        self.follow(features, [self.remember(features, mask, token)])

    @torch.inference_mode()
    def encode(self, pixels: np.ndarray, spans: tuple[int, ...] | None = None) -> Features:
        """`spans` are the height and width of the middle to look at, each one of SPANS."""
        return Features(*self._encode(self.runtime.image(middle(pixels, spans or pixels.shape))))

    def cells(self, features: Features) -> np.ndarray:
        return features.coarse.float().cpu().numpy()

    @torch.inference_mode()
    def prompt_box(self, features: Features, box: Box) -> Masks:
        """What lies in a box, given in the window's pixels."""
        return self._prompt(features, [[box.x, box.y], [box.right, box.bottom]], [2, 3])

    @torch.inference_mode()
    def prompt_centre(self, features: Features) -> Masks:
        """What lies under the window's centre."""
        return self._prompt(features, [[SIDE / 2, SIDE / 2]], [1])

    def _prompt(self, features: Features, points: list[list[float]], labels: list[int]) -> Masks:
        return self._masks(features, features.coarse + self._decoder.no_memory, self._decoder.prompt(points, labels))

    @torch.inference_mode()
    def follow(self, features: Features, memories: Sequence[Memory]) -> Masks:
        """Find the remembered object. After the first frame's, the `memories` run from the newest."""
        keys = torch.cat([memory.keys + self._age_keys(age, memory) for age, memory in enumerate(memories)], 1)
        (conditioned,) = self._condition(features.coarse, keys, torch.cat([memory.values for memory in memories]))
        return self._masks(features, conditioned, self._no_prompt)

    def _age_keys(self, age: int, memory: Memory) -> Tensor:
        if (key := (age, *memory.source.shape)) not in self._ages:
            self._ages[key] = self._recall.age_keys(age, memory.source)
        return self._ages[key]

    def _masks(self, features: Features, coarse: Tensor, prompt: Tensor) -> Masks:
        logits, qualities, tokens, presence = self._decode(features.fine, features.medium, coarse, prompt)
        down, across = (max(0, SIDE // 4 - cells) // 2 for cells in logits.shape[1:])
        whole = [
            cv2.copyMakeBorder(plane, down, down, across, across, cv2.BORDER_CONSTANT, value=NOWHERE)
            for plane in logits.float().cpu().numpy()
        ]
        return Masks(np.stack(whole), qualities.float().cpu().numpy(), float(presence), tokens)

    @torch.inference_mode()
    def remember(self, features: Features, mask: np.ndarray, token: Tensor) -> Memory:
        """Encode a SIDE x SIDE mask of probabilities, with the decoder's token for it."""
        seen = middle(mask, tuple(16 * cells for cells in features.coarse.shape))
        keys, values = self._memorise(features.coarse, self.runtime.tensor(seen), token)
        return Memory(keys, values, features.coarse)
