"""Runs a graph just as it is written, and keeps the shape of every tensor inside it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ranvier.runtime.session import Hardware, Session
from ranvier.runtime.signature import Array, Tensors

LARGEST_KEPT = 200_000  # elements; a larger tensor holds no settings, and keeps only its shape


class Tracer:
    def __init__(self, model: onnx.ModelProto) -> None:
        """It edits the model."""
        graph = model.graph
        self._names = [name for node in graph.node for name in node.output if name]
        exposed = {value.name for value in graph.output}
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in self._names if name not in exposed)
        self._weights = {tensor.name: _summary(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
        self._session = Session(model, Hardware(), optimise=False)

    def trace(self, inputs: Tensors) -> Tensors:
        inner = self._session.run(self._names, inputs) if self._names else []
        return self._weights | inputs | dict(zip(self._names, map(_summary, inner), strict=True))


def trace_body(model: onnx.ModelProto, body: onnx.GraphProto, given: Mapping[str, Array]) -> Tensors:
    """One step of a loop inside the model. `given` has its inputs, and what it reads from around it."""
    inputs = {name: np.array(array) for name, array in given.items()}
    values = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), None) for n, a in inputs.items()
    ]
    graph = helper.make_graph(body.node, "body", values, [], body.initializer)
    return Tracer(helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)).trace(inputs)


def _summary(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.size > LARGEST_KEPT:
        return np.broadcast_to(value.flat[:1], value.shape)
    return value
