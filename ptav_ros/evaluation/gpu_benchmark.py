"""Checks the networks on a GPU against float32 on the CPU, and times them."""

from __future__ import annotations

import tempfile
import timeit
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import cast

import numpy as np
import torch
from safetensors.numpy import load_file

from ptav_ros.box import Box
from ptav_ros.evaluation.report import markdown
from ptav_ros.frame import Frame
from ptav_ros.networks import devices
from ptav_ros.networks.checkpoint import Checkpoint
from ptav_ros.networks.cpu import CpuEngine
from ptav_ros.networks.dinov2 import Dinov2
from ptav_ros.networks.gpu import GpuEngine
from ptav_ros.networks.hub import WEIGHTS
from ptav_ros.networks.interfaces import MAX_MEMORIES, Embedder, Segmenter
from ptav_ros.networks.segmenter import SIDES, Sam2
from ptav_ros.simulation import scene

Weights = Callable[[str], Checkpoint]
Steps = dict[str, Callable[[], np.ndarray]]
Table = dict[str, dict[str, float]]

DINOV2_SIDES = (98, 196)
LARGEST_ERROR = 0.05  # of an output's norm
REPEATS = 50


@cache
def random_weights(name: str) -> Checkpoint:
    """Seeded weights of a model's shapes, for a computer that cannot download it. They time the same as real ones."""
    devices.require("--random-weights", "transformers")
    import transformers as library

    library.logging.disable_progress_bar()
    if name == "sam2":
        model = library.Sam2VideoModel(library.Sam2VideoConfig())
    else:
        model = library.Dinov2Model(library.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)  # A file's names are not always the model's own.
        arrays = load_file(Path(folder, WEIGHTS))
    rng = np.random.default_rng(0)
    for key, array in sorted(arrays.items()):
        noise = rng.standard_normal(array.shape, np.float32)
        if array.ndim > 1:
            arrays[key] = noise * array[0].size ** -0.5
        else:
            arrays[key] = 0.1 * noise + (0 if key.endswith("bias") else 1)
    return Checkpoint(arrays.__getitem__)


def _picture(side: int) -> np.ndarray:
    shot = scene.shot(130)
    assert shot.box
    return Frame(shot.image).sample(shot.box.resized(2 * shot.box.h, 2 * shot.box.h), (side, side))


def _segmenter_steps(segmenter: Segmenter) -> Steps:
    side = segmenter.side
    pixels = _picture(side)
    box = Box(0.4 * side, 0.25 * side, 0.2 * side, 0.5 * side)
    mask = np.zeros((side, side), np.float32)
    mask[round(box.y) : round(box.bottom), round(box.x) : round(box.right)] = 1
    first = segmenter.encode(pixels)
    memory = segmenter.remember(first, mask, segmenter.prompt_box(first, box).tokens[0])

    def prompt() -> np.ndarray:
        return segmenter.prompt_box(segmenter.encode(pixels), box).logits

    def follow(count: int) -> np.ndarray:
        encoding = segmenter.encode(pixels)
        masks = segmenter.follow(encoding, [memory] * count)
        segmenter.remember(encoding, mask, masks.tokens[0])
        return masks.logits

    steps: Steps = {f"SAM {side}: encode and prompt": prompt}
    for count in (1, MAX_MEMORIES):
        steps[f"SAM {side}: encode, follow {count} and remember"] = partial(follow, count)
    return steps


def _embedder_steps(embedder: Embedder) -> Steps:
    return {f"DINOv2 {side}": partial(embedder.embed, _picture(side)) for side in DINOV2_SIDES}


def _compare(on_gpu: Steps, on_cpu: Steps) -> Table:
    table: Table = {}
    for name, step in on_gpu.items():
        exact = on_cpu[name]()
        table[name] = {
            "ms": 1000 * float(np.median(timeit.repeat(step, number=1, repeat=REPEATS))),
            "error": float(np.linalg.norm(step() - exact) / np.linalg.norm(exact)),
        }
    return table


def check_networks(device: str, weights: Weights) -> tuple[Table, list[str]]:
    """Each step's median time, from pixels on the host to results on the host; and whatever is wrong."""
    gpu = cast(GpuEngine, devices.gpu_engine(device))
    cpu = CpuEngine(devices.default_threads(), int8=False)
    table: Table = {}
    for side in SIDES:
        segmenter = Sam2(gpu, weights("sam2"), side)
        segmenter.warm_up()
        table |= _compare(_segmenter_steps(segmenter), _segmenter_steps(Sam2(cpu, weights("sam2"), side)))
    embedder = Dinov2(gpu, weights("dinov2"))
    for side in DINOV2_SIDES:
        embedder.warm_up(side)
    table |= _compare(_embedder_steps(embedder), _embedder_steps(Dinov2(cpu, weights("dinov2"))))
    faults = [f"{name} differs from the CPU's" for name, row in table.items() if not row["error"] < LARGEST_ERROR]
    if any(network.unrecorded_runs for network in gpu.networks):
        faults.append("a network ran without a CUDA graph after the warm-up")
    return table, faults


def report(device: str, weights: Weights) -> int:
    """Prints the figures and any faults. Returns an exit code."""
    table, faults = check_networks(device, weights)
    print(f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}\n\n{markdown(table, 'step')}\n")
    print("\n".join(f"FAILED: {fault}" for fault in faults) or "All checks passed.")
    return 1 if faults else 0
