"""A graph's inputs and outputs, where callers' view of them differs from ONNX Runtime's.

An input with a default may be left out, BF16 crosses as float32, and on CUDA indices are checked as the CPU would.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from ranvier.analysis.graphs import from_values
from ranvier.errors import BadInput, SetupError
from ranvier.runtime.graph import set_items, wrap_edge
from ranvier.runtime.signature import ANY_SIZE, DATATYPES, DTYPES, Array, Signature, Tensors, TensorSpec


class Edges:
    def __init__(self, model: onnx.ModelProto, *, guards_indices: bool) -> None:
        graph = model.graph
        # Before IR version 4, every weight had to be listed as an input too, and none could be overridden.
        weights = {tensor.name: tensor for tensor in graph.initializer} if model.ir_version >= 4 else {}
        declared = {value.name: value.type for value in (*graph.input, *graph.output)}
        held = {name: kind.optional_type.elem_type if _is_optional(kind) else kind for name, kind in declared.items()}
        tensors = {name: kind.tensor_type for name, kind in held.items()}
        self._ranked = {name for name, tensor in tensors.items() if tensor.HasField("shape")}
        self._optional = {name: _datatype(t.elem_type) for name, t in tensors.items() if _is_optional(declared[name])}
        self.defaults = {x.name: _declared_spec(x) for x in graph.input if x.name in weights}
        self._bf16 = {n for n, tensor in tensors.items() if tensor.elem_type == TensorProto.BFLOAT16} - weights.keys()
        self._model = model = copy.deepcopy(model) if self.defaults or self._bf16 or guards_indices else model
        for name in self._bf16:
            _cross_as_float(model, name)
        self._guards = guard_indices(model.graph) if guards_indices else []
        self.are_plain = not (self.defaults or self._bf16 or self._optional or self._guards)

    def content(self, *, has_defaults_as_inputs: bool) -> bytes:
        """The model for ONNX Runtime."""
        inputs = self._model.graph.input
        listed = list(map(copy.deepcopy, inputs)) if self.defaults and not has_defaults_as_inputs else []
        if listed:
            set_items(inputs, [value for value in listed if value.name not in self.defaults])
        content: bytes = self._model.SerializeToString()
        if listed:
            set_items(inputs, listed)
        return content

    def forget_model(self) -> None:
        del self._model

    def signature(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Signature:
        """Given ONNX Runtime's descriptions, whose shapes are inferred."""
        specs = {each.name: self._spec(each) for each in inputs}
        optional = {name: specs.pop(name) for name in list(specs) if name in self._optional}
        optional |= {name: spec for name, spec in self.defaults.items() if spec.datatype not in ("", "BF16")}
        return Signature(specs, {y.name: self._spec(y) for y in outputs if y.name not in self._guards}, optional)

    def fed(self, inputs: Tensors) -> Tensors:
        return {name: array.astype(np.float32) if name in self._bf16 else array for name, array in inputs.items()}

    def fetched(self, outputs: Sequence[str]) -> list[str]:
        return [*outputs, *self._guards]

    def results(self, outputs: Sequence[str], fetched: list[Any]) -> list[Array]:
        """An optional output that holds nothing is empty."""
        if any(fetched[len(outputs) :]):
            raise BadInput("the model cannot run on this input: an index is out of range in a Gather node")
        results = []
        for name, result in zip(outputs, fetched, strict=False):
            if result is None:
                result = np.zeros(0, DTYPES[self._optional.get(name) or "FP32"])
            results.append(result.astype(DTYPES["BF16"]) if name in self._bf16 else result)
        return results

    def _spec(self, argument: Any) -> TensorSpec:
        name, element = argument.name, argument.type.removeprefix("optional(").removeprefix("tensor(").rstrip(")")
        datatype = _datatype(dict(TensorProto.DataType.items()).get(element.upper(), 0))
        if not datatype:
            raise SetupError(f"'{name}' is a {argument.type}, which the Open Inference Protocol cannot carry")
        shape = tuple(size if isinstance(size, int) and size >= 0 else ANY_SIZE for size in argument.shape)
        return TensorSpec(
            name, "BF16" if name in self._bf16 else datatype, shape if shape or name in self._ranked else None
        )


def guard_indices(graph: onnx.GraphProto) -> list[str]:
    """On CUDA, Gather gives zeros for an index out of range. Adds outputs that count such indices, and names them."""
    values, guards = from_values(graph, {value.name for value in graph.input}), []
    for node in [node for node in graph.node if node.op_type == "Gather" and node.input[1] in values]:
        axis, own = next((each.i for each in node.attribute if each.name == "axis"), 0), f"{node.output[0]}/guard"
        steps: list[tuple[str, list[str], str, dict[str, Any]]] = [
            ("Constant", [], "axis", {"value": helper.make_tensor("", TensorProto.INT64, [], [axis])}),
            ("Shape", [node.input[0]], "shape", {}),
            ("Gather", [f"{own}/shape", f"{own}/axis"], "size", {}),
            ("Cast", [f"{own}/size"], "end", {"to": TensorProto.DOUBLE}),
            ("Neg", [f"{own}/end"], "start", {}),
            ("Cast", [node.input[1]], "index", {"to": TensorProto.DOUBLE}),
            ("Less", [f"{own}/index", f"{own}/end"], "before-end", {}),
            ("Less", [f"{own}/index", f"{own}/start"], "before-start", {}),
            ("Equal", [f"{own}/before-end", f"{own}/before-start"], "outside", {}),
            ("Cast", [f"{own}/outside"], "ones", {"to": TensorProto.FLOAT}),
            ("ReduceSum", [f"{own}/ones"], "count", {"keepdims": 0}),
        ]
        graph.node.extend(helper.make_node(kind, read, [f"{own}/{made}"], **more) for kind, read, made, more in steps)
        graph.output.append(helper.make_tensor_value_info(f"{own}/count", TensorProto.FLOAT, []))
        guards.append(f"{own}/count")
    return guards


def _cross_as_float(model: onnx.ModelProto, name: str) -> None:
    """ONNX Runtime's Python interface takes no BF16 array, and float32 holds each such number exactly."""

    def cast(source: str, result: str) -> list[onnx.NodeProto]:
        to = TensorProto.FLOAT if result == name else TensorProto.BFLOAT16
        return [helper.make_node("Cast", [source], [result], to=to)]

    wrap_edge(model, name, cast).type.tensor_type.elem_type = TensorProto.FLOAT


def _is_optional(declared: onnx.TypeProto) -> bool:
    return bool(declared.HasField("optional_type"))


def _datatype(element: int) -> str:
    """Empty for a type that the protocol lacks."""
    return DATATYPES.get(helper.tensor_dtype_to_np_dtype(element), "") if element else ""


def _declared_spec(value: onnx.ValueInfoProto) -> TensorSpec:
    tensor = value.type.tensor_type
    shape = tuple(size.dim_value if size.HasField("dim_value") else ANY_SIZE for size in tensor.shape.dim)
    return TensorSpec(value.name, _datatype(tensor.elem_type), shape if tensor.HasField("shape") else None)
