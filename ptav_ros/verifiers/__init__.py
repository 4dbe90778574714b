"""The deep verifiers, by name. Their libraries are imported only when one is made."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial

from ptav_ros.config import Config
from ptav_ros.loop.verifying import Verifier
from ptav_ros.networks import devices
from ptav_ros.networks.engine import Engine


def _siamese(config: Config, engine: Engine) -> Verifier:
    devices.require("the siamese verifier", "torch")
    import torch

    from ptav_ros.networks.weights import load_backbone
    from ptav_ros.verifiers.siamese.verifier import Siamese

    torch.set_num_threads(config.verifier_threads or devices.default_threads())
    return Siamese(load_backbone(config.siamese.backbone, config.siamese.weights, engine), config.siamese)


def _fusion(config: Config, engine: Engine) -> Verifier:
    from ptav_ros.networks.dinov2 import Dinov2
    from ptav_ros.networks.hub import pretrained
    from ptav_ros.networks.segmenter import SIDES, Sam2
    from ptav_ros.verifiers.fusion.score import read_score
    from ptav_ros.verifiers.fusion.verifier import Fusion

    score = read_score(config.verifier, config.fusion.weights)
    side = max(side for side in SIDES if side <= config.verifier_window)
    embedder = Dinov2(engine, pretrained("dinov2")) if config.verifier == "fusion" else None
    return Fusion(Sam2(engine, pretrained("sam2"), side), embedder, score, rests=config.fusion.rests and engine.is_slow)


def _warm_verifier(config: Config, engine: Engine) -> Verifier:
    verifier = _siamese(config, engine) if config.verifier == "siamese" else _fusion(config, engine)
    verifier.device = str(engine)
    verifier.warm_up()
    return verifier


def make_verifier(config: Config, warn: Callable[[str], object] = logging.warning) -> Verifier | None:
    """A verifier that is ready to answer. `warn` is told if `device:=auto` finds a GPU that it cannot use."""
    if config.verifier == "none":
        return None
    threads = config.verifier_threads or devices.default_threads()
    return devices.load_on(config.device, threads, partial(_warm_verifier, config), warn)
