"""The engine for GPUs: torch in float16, replayed from CUDA graphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ptav_ros.networks.cuda_graphs import Replayed
from ptav_ros.networks.engine import Compiled, Network
from ptav_ros.networks.torch_ops import TorchOps


class GpuEngine:
    is_slow = False

    def __init__(self, device: str) -> None:
        self.device = device
        self.networks: list[Replayed] = []

    def __str__(self) -> str:
        return f"{self.device} float16"

    def compile(self, network: Network, inputs: Sequence[type]) -> Compiled:
        self.networks.append(Replayed(partial(network, TorchOps(self.device, torch.float16)), self.device))
        return self.networks[-1]

    def warm_up(self, rehearse: Callable[[], object]) -> None:
        for network in self.networks:
            network.may_record = True
        try:
            rehearse()
        finally:
            for network in self.networks:
                network.may_record = False

    def upload(self, values: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(values.copy()).to(self.device)
        return tensor.half() if tensor.is_floating_point() else tensor

    def download(self, x: Tensor) -> np.ndarray:
        return np.asarray(x.float().cpu().numpy())

    def concatenate(self, tensors: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(tensors))
