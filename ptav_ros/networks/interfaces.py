"""The two things that a verifier asks of a network: to segment and to embed. Nothing here needs torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ptav_ros.box import Box

# Each back end has types of its own for these. A verifier only keeps them and hands them back.
Encoding = Any  # of one window
Token = Any  # of one candidate mask
Memory = Any  # of one mask on one window

MAX_MEMORIES = 5  # in one call of `follow`


class Masks(NamedTuple):
    """The candidate masks for one window."""

    logits: np.ndarray  # candidates x height x width, at a quarter of the window's resolution
    qualities: np.ndarray  # each candidate's predicted overlap with the object
    presence: float  # the logit of the object being in the window
    tokens: Sequence[Token]


class Segmenter(Protocol):
    """Outlines an object in a square window, from a prompt or from memories of it. It keeps no state of a target."""

    side: int  # of the window, in pixels
    spans: tuple[int, ...]  # the heights and widths that a central crop of the window may have; the last is `side`

    def warm_up(self, prompted_sides: Sequence[int] = ()) -> None:
        """Get ready for every shape of input, and for prompts on windows of other sides, so that no request waits."""

    def encode(self, pixels: np.ndarray, spans: tuple[int, int] | None = None) -> Encoding:
        """An 8-bit BGR window or, to save time, only its central crop of this height and width."""

    def cells(self, encoding: Encoding) -> np.ndarray:
        """The encoder's features of what was encoded: rows x columns x channels in float32, a cell to 16 pixels."""

    def prompt_box(self, encoding: Encoding, box: Box) -> Masks:
        """What lies in a box, given in the window's pixels."""

    def prompt_point(self, encoding: Encoding, x: float, y: float) -> Masks:
        """What lies under a point, given in the window's pixels."""

    def prompt_centre(self, encoding: Encoding) -> Masks:
        """What lies under the window's centre."""

    def follow(self, encoding: Encoding, memories: Sequence[Memory]) -> Masks:
        """The remembered object. The first memory is the first frame's, and up to four more run from the newest."""

    def remember(self, encoding: Encoding, mask: np.ndarray, token: Token) -> Memory:
        """A memory of a mask of probabilities, which is the size of the whole window."""


class Embedder(Protocol):
    """Describes each patch of an image by a unit vector."""

    stride: int  # pixels along the side of a patch

    def warm_up(self, height: int, width: int | None = None) -> None:
        """Get ready for images of this size. With no width they are square."""

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        """Rows x columns x channels in float32, for an 8-bit BGR image whose sides are multiples of `stride`."""
