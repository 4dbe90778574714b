"""CUDA graphs without a GPU: ATen calls are recorded, and replayed on the same memory with no Python in between."""

import contextlib
from unittest.mock import Mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
READS = {"cpu", "item", "numpy", "tolist", "__bool__", "__float__", "__int__"}
COPIES_AND_WAITS = {aten.lift_fresh, aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.index}
PRODUCTS = {aten.addmm, aten.mm, aten.bmm, aten.convolution}


def execute(operator, args, kwargs):
    """A GPU sums products of float16 in float32, which is also much the faster way on a CPU."""
    if operator.overloadpacket not in PRODUCTS:
        return operator(*args, **kwargs)
    (dtype,) = {x.dtype for x in args if torch.is_tensor(x)}
    return operator(*(x.float() if torch.is_tensor(x) else x for x in args), **kwargs).to(dtype)


class RefusingReads(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in READS:
            raise RuntimeError(f"{function.__name__} cannot be recorded")
        return function(*args, **kwargs or {})


class Executing(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return execute(operator, args, kwargs or {})


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.overloadpacket in COPIES_AND_WAITS:
            raise RuntimeError(f"{operator} cannot be recorded")
        result = execute(operator, args, kwargs or {})
        if not operator.is_view and operator.overloadpacket is not aten._unsafe_view:
            self.calls.append((operator, args, kwargs or {}, result))
        return result

    def replay(self):
        for operator, args, kwargs, places in self.calls:
            result = execute(operator, args, kwargs)
            for place, value in [(places, result)] if torch.is_tensor(result) else zip(places, result, strict=True):
                place.copy_(value)


@contextlib.contextmanager
def recording(graph, stream):
    with RefusingReads(), graph:
        yield


def record_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", recording)
    monkeypatch.setattr(torch.cuda, "stream", lambda _: Executing())
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "Stream", Mock)
    monkeypatch.setattr(torch.cuda, "current_stream", Mock)
