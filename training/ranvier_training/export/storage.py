"""Stores a text model's weights in fewer bits, and keeps its largest ones that way in memory too.

The network is rounded first, which lets the parity check hold the graph to it exactly.
"""

import math
from collections.abc import Iterator

import numpy as np
import onnx
import torch
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node, make_opsetid
from torch import nn

from ranvier.runtime.graph import set_items
from ranvier.runtime.signature import Array

SMALLEST_SHRUNK = 4096  # numbers in a tensor
_WIDEST_BLOCK, _NARROWEST_BLOCK = 256, 16  # of weights that share a scale, as ONNX Runtime allows


@torch.no_grad()
def round_weights(network: nn.Module, in_eight_bits: tuple[type[nn.Module], ...] = (nn.Embedding,)) -> None:
    """Those kinds of layer go to 8 bits, and the others to 16."""
    for module in network.modules():
        for weight in module.parameters(recurse=False):
            if weight.numel() >= SMALLEST_SHRUNK and isinstance(module, in_eight_bits):
                levels, scales = _in_eight_bits(weight.numpy(force=True))
                weight.copy_(torch.from_numpy(levels * scales))
            elif weight.numel() >= SMALLEST_SHRUNK:
                weight.copy_(weight.half())


def shrink(model: onnx.ModelProto, *, int8_products: bool = False) -> None:
    """`int8_products` multiplies by 8-bit weights in integers. Each row of the input is scaled on its own."""
    store, used = _Store(), set()
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    large = {name for name, array in weights.items() if array.dtype == np.float32 and array.size >= SMALLEST_SHRUNK}
    for graph in (*_loop_bodies(model.graph), model.graph):
        nodes = []
        for node in graph.node:
            if node.op_type == "Gather" and node.input[0] in large and not any(a.i for a in node.attribute):
                nodes += store.lookup(node, weights[node.input[0]])
            elif int8_products and node.op_type == "MatMul" and node.input[1] in large:
                nodes.append(store.product(node, weights[node.input[1]].T))
            else:
                nodes.append(node)
        used |= {name for node in nodes for name in node.input}
        set_items(graph.node, nodes)

    for name in sorted(large & used):
        store.restore(name, weights[name])
    set_items(model.graph.initializer, [*(t for t in model.graph.initializer if t.name not in large), *store.tensors])
    set_items(model.graph.node, [*store.nodes, *model.graph.node])
    if int8_products:
        model.opset_import.append(make_opsetid("com.microsoft", 1))


class _Store:
    """The stored tensors, and the nodes that unpack them once, at loading."""

    def __init__(self) -> None:
        self.tensors: list[onnx.TensorProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self._names: dict[object, str] = {}

    def lookup(self, node: onnx.NodeProto, table: Array) -> list[onnx.NodeProto]:
        """Only the rows that are looked up become floats."""
        if not (stored := self._if_eight_bits(table)):
            return [node]
        (levels, scales), ids, (rows,) = stored, node.input[1], node.output
        return [
            make_node("Gather", [levels, ids], [f"{rows}/levels"]),
            make_node("Gather", [scales, ids], [f"{rows}/scales"]),
            make_node("Cast", [f"{rows}/levels"], [f"{rows}/wide"], to=TensorProto.FLOAT),
            make_node("Mul", [f"{rows}/wide", f"{rows}/scales"], [rows]),
        ]

    def product(self, node: onnx.NodeProto, rows: Array) -> onnx.NodeProto:
        outputs, inputs = rows.shape
        block = math.gcd(inputs, _WIDEST_BLOCK)
        if block < _NARROWEST_BLOCK or not (stored := self._if_eight_bits(rows)):
            return node
        levels, scales = stored
        shifted = self._apply("Add", self._apply("Cast", levels, to=TensorProto.INT16), self._keep(np.int16(128)))
        unsigned = self._apply("Cast", shifted, to=TensorProto.UINT8)
        blocks = self._apply("Reshape", unsigned, self._keep(np.array([outputs, inputs // block, block])))
        block_scales = self._apply("Tile", scales, self._keep(np.array([1, inputs // block])))
        sizes = {"K": inputs, "N": outputs, "bits": 8, "block_size": block, "accuracy_level": 4}
        return make_node(
            "MatMulNBits", [node.input[0], blocks, block_scales], node.output, domain="com.microsoft", **sizes
        )

    def restore(self, name: str, weights: Array) -> None:
        if stored := self._if_eight_bits(weights):
            restored = self._apply("Mul", self._apply("Cast", stored[0], to=TensorProto.FLOAT), stored[1])
        elif weights.ndim == 2 and self._if_eight_bits(weights.T):
            self.restore(f"{name}/rows", weights.T)
            restored = self._apply("Transpose", f"{name}/rows")
        elif np.array_equal(weights.astype(np.float16), weights):
            restored = self._apply("Cast", self._keep(weights.astype(np.float16)), to=TensorProto.FLOAT)
        else:
            self.tensors.append(numpy_helper.from_array(weights, name))
            return
        self.nodes.append(make_node("Identity", [restored], [name]))

    def _if_eight_bits(self, weights: Array) -> tuple[str, str] | None:
        levels, scales = _in_eight_bits(weights)
        is_exact = np.allclose(levels * scales, weights, rtol=1e-6, atol=0)
        return (self._keep(levels), self._keep(scales)) if is_exact else None

    def _keep(self, array: Array | np.generic) -> str:
        """Once, however often it is used."""
        key = (array.shape, array.dtype, array.tobytes())
        if key not in self._names:
            self._names[key] = f"stored/{len(self._names)}"
            self.tensors.append(numpy_helper.from_array(np.asarray(array, order="C"), self._names[key]))
        return self._names[key]

    def _apply(self, operator: str, *inputs: str, to: int | None = None) -> str:
        output = f"unpacked/{len(self.nodes)}"
        self.nodes.append(make_node(operator, inputs, [output], to=to))
        return output


def _loop_bodies(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))


def _in_eight_bits(table: Array) -> tuple[Array, Array]:
    """Whole numbers, and a scale for each row."""
    scales = np.maximum(np.abs(table).max(axis=-1, keepdims=True), np.float32(1e-12)) / np.float32(127)
    return np.round(table / scales).astype(np.int8), scales
