"""The choice of a device, and of the engine that runs on it."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import TypeVar

from ptav_ros.errors import InputError
from ptav_ros.networks.engine import Engine

Loaded = TypeVar("Loaded")


def require(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        raise InputError(f"{purpose} needs {' and '.join(missing)}: run `pip install {' '.join(missing)}`")


def has_gpu_driver() -> bool:
    """Asking torch instead would cost every computer without a GPU more than a second."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def default_threads() -> int:
    """Leaves the tracker a core."""
    return min(8, max(1, len(os.sched_getaffinity(0)) - 1))


def cpu_engine(threads: int) -> Engine:
    require("a verifier on the CPU", "onnxruntime", "onnx")
    from ptav_ros.networks.cpu import CpuEngine

    return CpuEngine(threads)


def require_gpu(device: str) -> None:
    require("a GPU", "torch")
    import torch

    count = torch.cuda.device_count()
    if int(device.partition(":")[2] or 0) >= count:
        raise InputError(f"there is no {device}: torch {torch.__version__} sees {count} CUDA devices")


def gpu_engine(device: str) -> Engine:
    require_gpu(device)
    from ptav_ros.networks.gpu import GpuEngine

    return GpuEngine(device)


def load_on(device: str, threads: int, load: Callable[[Engine], Loaded], warn: Callable[[str], object]) -> Loaded:
    """What `load` makes on a device. It should run its networks too: `auto` takes the CPU if that fails on the GPU."""
    if device == "cpu" or (device == "auto" and not has_gpu_driver()):
        return load(cpu_engine(threads))
    try:
        return load(gpu_engine("cuda" if device == "auto" else device))
    except (InputError, ImportError, OSError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        if device != "auto":
            raise InputError(f"the verifier cannot run on {device}: {reason}") from error
    loaded = load(cpu_engine(threads))  # If this fails too, the GPU was not at fault.
    warn(f"The GPU could not be used, so the verifier runs on the CPU, which is slower: {reason}")
    return loaded
