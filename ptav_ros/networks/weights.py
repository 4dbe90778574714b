"""Backbones from files: those that `ptav train` writes, and classifiers in torchvision's layout."""

from __future__ import annotations

import json
import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from ptav_ros.errors import InputError
from ptav_ros.networks.backbones import BACKBONES, Backbone, Thresholds
from ptav_ros.networks.engine import Engine
from ptav_ros.networks.roi import Attention

VERSION = 1
VERSION_KEY = "ptav_ros_version"


def _stored(backbone: Backbone) -> dict[str, Tensor]:
    """What a file holds: everything that the pinned model on the hub does not."""
    return backbone.tuned_parameters() if backbone.pretrained else dict(backbone.named_parameters())


def save_backbone(backbone: Backbone, path: Path) -> None:
    name = next(name for name, kind in BACKBONES.items() if type(backbone) is kind)
    metadata = {VERSION_KEY: str(VERSION), "backbone": name, "thresholds": json.dumps(backbone.thresholds._asdict())}
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({key: value.detach().cpu().contiguous() for key, value in _stored(backbone).items()}, path, metadata)


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    if path.suffix != ".safetensors":
        return torch.load(path, "cpu", weights_only=True), {}
    with safe_open(path, "pt") as file:
        return load_file(path), file.metadata() or {}


def _trained(state: dict[str, Tensor], metadata: dict[str, str], device: str) -> Backbone:
    if int(metadata[VERSION_KEY]) > VERSION:
        raise InputError(f"its format is version {metadata[VERSION_KEY]}, which needs a newer ptav_ros")
    backbone = BACKBONES[metadata["backbone"]](device)
    backbone.thresholds = Thresholds(**json.loads(metadata["thresholds"]))
    if "attention.out.weight" in state:
        backbone.attention = Attention(backbone.channels)
    if differing := sorted(set(state) ^ set(_stored(backbone))):
        raise InputError(f"its tensors are not those of {metadata['backbone']}, starting with {differing[0]}")
    backbone.load_state_dict(state, strict=False)
    return backbone


def _opened(name: str, weights: str, device: str) -> Backbone:
    if not weights:
        if not BACKBONES[name].pretrained:
            raise InputError(f"{name} has no weights on the hub: set siamese.weights to a file in torchvision's layout")
        return BACKBONES[name](device)
    try:
        state, metadata = _read(Path(weights).expanduser())
        if VERSION_KEY in metadata:
            return _trained(state, metadata, device)
        if BACKBONES[name].pretrained:
            raise InputError(f"it was not written by `ptav train`, and siamese.backbone is {name}, not alexnet")
        backbone = BACKBONES[name](device)
        backbone.load_layers(state)
        return backbone
    except pickle.UnpicklingError:
        raise InputError(
            f"cannot load {weights}: it is not a file of plain tensors, and other pickles can run code"
        ) from None
    except (OSError, EOFError, AttributeError, KeyError, RuntimeError, SafetensorError, ValueError) as error:
        raise InputError(f"cannot load {weights}: {error}") from None


def open_backbone(name: str, weights: str = "", device: str = "cpu") -> Backbone:
    """In float32, as training takes it. A trained file says itself which backbone it is."""
    backbone = _opened(name, weights, device)
    backbone.to(device)
    return backbone


def load_backbone(name: str, weights: str, engine: Engine) -> Backbone:
    """Ready for inference."""
    backbone = open_backbone(name, weights, engine.device)
    backbone.freeze(engine)
    return backbone
