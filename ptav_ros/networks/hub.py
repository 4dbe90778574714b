"""The pretrained models, each pinned to a revision. Once they are cached, loading makes no request."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ptav_ros.errors import InputError
from ptav_ros.networks.checkpoint import Checkpoint


class Model(NamedTuple):
    repository: str
    revision: str


MODELS = {
    "dinov2": Model("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "sam2": Model("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"),
    "vgg16": Model("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
}
WEIGHTS = "model.safetensors"


def model_folder(name: str) -> Path:
    """The cached folder of a model, downloaded first if need be."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
    from safetensors import SafetensorError, safe_open

    repository, revision = MODELS[name]

    def fetch(file: str) -> Path:
        cached = try_to_load_from_cache(repository, file, revision=revision)
        return Path(cached or hf_hub_download(repository, file, revision=revision))

    try:
        fetch("config.json")
        weights = fetch(WEIGHTS)
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise InputError(
            f"{repository} is not in {constants.HF_HUB_CACHE} and could not be downloaded ({type(error).__name__}). "
            "Run `ptav models` with a network, or copy that folder from a machine that has"
        ) from error
    try:
        safe_open(weights, "numpy")
    except SafetensorError as error:
        raise InputError(f"{weights} is damaged ({error}). Delete {weights.parents[2]} and run `ptav models`") from None
    return weights.parent


def pretrained(name: str) -> Checkpoint:
    """A model's weights. Each is read from the file when it is asked for."""
    from safetensors import safe_open

    return Checkpoint(safe_open(model_folder(name) / WEIGHTS, "numpy").get_tensor)
