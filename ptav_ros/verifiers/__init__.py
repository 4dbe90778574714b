"""The deep verifiers, by name. torch is imported only when one is made."""

from __future__ import annotations

import os
from importlib.util import find_spec

from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.loop.verifying import Verifier


def make_verifier(config: Config) -> Verifier | None:
    if config.verifier == "none":
        return None
    if missing := [name for name in ("torch", "transformers") if not find_spec(name)]:
        raise InputError(
            f"the {config.verifier} verifier needs {' and '.join(missing)}: "
            "install that with pip, or set the verifier to none to run the tracker alone, unverified"
        )
    import torch

    from ptav_ros.networks.runtime import Runtime
    from ptav_ros.networks.weights import load_backbone

    torch.set_num_threads(config.verifier_threads or min(8, max(1, len(os.sched_getaffinity(0)) - 1)))
    runtime = Runtime.choose(config.device)
    verifier: Verifier
    if config.verifier == "siamese":
        from ptav_ros.verifiers.siamese.verifier import Siamese

        verifier = Siamese(load_backbone(config.siamese.backbone, runtime, config.siamese.weights), config.siamese)
    else:
        from ptav_ros.networks.segmenter import Sam2
        from ptav_ros.verifiers.fusion.verifier import Fusion

        verifier = Fusion(Sam2(runtime), load_backbone("dinov2", runtime) if config.verifier == "fusion" else None)
    verifier.device = str(runtime)
    return verifier
