"""A network as an ONNX graph, made by running it on symbols. One graph serves every shape of input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from ptav_ros.networks.engine import Layer, Network

OPSETS = {"": 18, "com.microsoft": 1}
IR_VERSION = 8
END = 1 << 62  # of a slice with no end


class Symbol:
    """A tensor in a graph, with the part of torch's interface that the networks use."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    def __add__(self, other: Symbol | int) -> Symbol:
        return self.graph.node("Add", self, other)

    def __mul__(self, other: Symbol | int) -> Symbol:
        return self.graph.node("Mul", self, other)

    def __floordiv__(self, other: Symbol | int) -> Symbol:
        return self.graph.node("Div", self, other)

    def __matmul__(self, other: Symbol) -> Symbol:
        return self.graph.node("MatMul", self, other)

    def __getitem__(self, index: int | slice | tuple[slice, ...]) -> Symbol:
        if isinstance(index, int):
            return self.graph.node("Gather", self, index)
        slices = index if isinstance(index, tuple) else (index,)
        starts = [part.start or 0 for part in slices]
        ends = [END if part.stop is None else part.stop for part in slices]
        steps = [part.step or 1 for part in slices]
        return self.graph.node("Slice", self, starts, ends, list(range(len(slices))), steps)

    @property
    def shape(self) -> Symbol:
        return self.graph.node("Shape", self)

    def reshape(self, *lengths: Symbol | int) -> Symbol:
        if all(isinstance(length, int) for length in lengths):
            return self.graph.node("Reshape", self, lengths)
        parts = [self.graph.node("Unsqueeze", n, [0]) if isinstance(n, Symbol) else [n] for n in lengths]
        return self.graph.node("Reshape", self, self.graph.node("Concat", *parts, axis=0))

    def permute(self, *axes: int) -> Symbol:
        return self.graph.node("Transpose", self, perm=axes)


class Graph:
    """`Ops` in float32, each of which adds nodes to a graph."""

    def __init__(self) -> None:
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        self._model = ModelProto(ir_version=IR_VERSION, opset_import=opsets)
        self._graph = self._model.graph
        self._graph.name = "network"
        self._symbols = 0

    def trace(self, network: Network, inputs: Sequence[type]) -> bytes:
        """The network as the contents of an ONNX file."""
        symbols = [self._symbol() for _ in inputs]
        for symbol, kind in zip(symbols, inputs, strict=True):
            element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
            self._graph.input.append(helper.make_tensor_value_info(symbol.name, element, None))
        for output in network(self, *symbols):
            self._graph.output.append(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, None))
        contents: bytes = self._model.SerializeToString()
        return contents

    def _symbol(self) -> Symbol:
        self._symbols += 1
        return Symbol(self, f"t{self._symbols}")

    def _add(self, kind: str, inputs: Sequence[Any], outputs: Sequence[Symbol], **attributes: Any) -> None:
        names = [(x if isinstance(x, Symbol) else self.constant(np.asarray(x))).name for x in inputs]
        self._graph.node.append(helper.make_node(kind, names, [x.name for x in outputs], **attributes))

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> Symbol:
        """An operator with one output. An input that is not a symbol becomes a constant."""
        output = self._symbol()
        self._add(kind, inputs, [output], **attributes)
        return output

    def constant(self, values: np.ndarray) -> Symbol:
        symbol = self._symbol()
        self._graph.initializer.append(numpy_helper.from_array(values, symbol.name))
        return symbol

    def real(self, x: Symbol) -> Symbol:
        return self.node("Cast", x, to=TensorProto.FLOAT)

    def linear(self, x: Symbol, layer: Layer) -> Symbol:
        return self.node("Add", self.node("MatMul", x, layer.weight.T), layer.bias)

    def convolve(self, x: Symbol, layer: Layer, stride: int, padding: int, groups: int = 1) -> Symbol:
        return self.node("Conv", x, layer.weight, layer.bias, strides=[stride] * 2, pads=[padding] * 4, group=groups)

    def norm(self, x: Symbol, layer: Layer, epsilon: float) -> Symbol:
        return self.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=epsilon)

    def gelu(self, x: Symbol) -> Symbol:
        return self.node("Gelu", x, domain="com.microsoft")

    def relu(self, x: Symbol) -> Symbol:
        return self.node("Relu", x)

    def maximum(self, a: Symbol, b: Symbol) -> Symbol:
        return self.node("Max", a, b)

    def attend(self, query: Symbol, key: Symbol, value: Symbol) -> Symbol:
        scores = self.node("FusedMatMul", query, key, transB=1, domain="com.microsoft")
        return self.node("Softmax", scores) @ value

    def split(self, x: Symbol, parts: int) -> list[Symbol]:
        outputs = [self._symbol() for _ in range(parts)]
        self._add("Split", [x], outputs, axis=-1, num_outputs=parts)
        return outputs

    def concatenate(self, tensors: Sequence[Symbol], axis: int) -> Symbol:
        return self.node("Concat", *tensors, axis=axis)
