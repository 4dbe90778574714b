"""The engine for CPUs: ONNX Runtime, on graphs that are built from the pretrained weights at each start."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime

from ptav_ros.networks.engine import Compiled, Network
from ptav_ros.networks.int8 import Int8Graph, stored_peaks


class CpuEngine:
    device = "cpu"
    is_slow = True

    def __init__(self, threads: int = 1, int8: bool = True) -> None:
        self._peaks = stored_peaks() if int8 else {}
        self._options = onnxruntime.SessionOptions()
        self._options.intra_op_num_threads = threads
        self._options.log_severity_level = 3  # errors only
        # Idle threads would otherwise spin, on cores that the tracker needs.
        self._options.add_session_config_entry("session.intra_op.allow_spinning", "0")

    def __str__(self) -> str:
        return "cpu float32 and int8" if self._peaks else "cpu float32"

    def compile(self, network: Network, inputs: Sequence[type]) -> Compiled:
        return self.load(Int8Graph(self._peaks).trace(network, inputs))

    def load(self, model: bytes) -> Compiled:
        session = onnxruntime.InferenceSession(model, self._options, ["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]
        return lambda *tensors: session.run(None, dict(zip(names, tensors, strict=True)))

    def warm_up(self, rehearse: Callable[[], object]) -> None:
        """A first run is nearly as fast as any other, so rehearsing would only delay the start."""

    def upload(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values, np.uint8 if values.dtype == np.uint8 else np.float32)

    def download(self, x: np.ndarray) -> np.ndarray:
        return x

    def concatenate(self, tensors: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(tensors)
