"""Stores a text model's weights in fewer bits. They are float32 again once loaded, so only the file shrinks.

The network is rounded first, which lets the parity check hold the graph to it exactly.
"""

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from ranvier.runtime.signature import Array

SMALLEST_SHRUNK = 4096  # numbers in a tensor


@torch.no_grad()
def round_weights(network: nn.Module) -> None:
    for module in network.modules():
        for weight in module.parameters(recurse=False):
            if weight.numel() >= SMALLEST_SHRUNK and isinstance(module, nn.Embedding):
                levels, scales = _in_eight_bits(weight.numpy(force=True))
                weight.copy_(torch.from_numpy(levels * scales))
            elif weight.numel() >= SMALLEST_SHRUNK:
                weight.copy_(weight.half())


def shrink(model: onnx.ModelProto) -> None:
    graph, restoring = model.graph, []
    for tensor in list(graph.initializer):
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.dtype != np.float32 or weights.size < SMALLEST_SHRUNK:
            continue
        levels, scales = _in_eight_bits(weights)
        if np.allclose(levels * scales, weights, rtol=1e-6, atol=0):
            tensor.CopyFrom(numpy_helper.from_array(levels, f"{name}/levels"))
            graph.initializer.append(numpy_helper.from_array(scales, f"{name}/scales"))
            restoring.append(helper.make_node("Cast", [f"{name}/levels"], [f"{name}/wide"], to=TensorProto.FLOAT))
            restoring.append(helper.make_node("Mul", [f"{name}/wide", f"{name}/scales"], [name]))
        elif np.array_equal(weights.astype(np.float16), weights):
            tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), f"{name}/half"))
            restoring.append(helper.make_node("Cast", [f"{name}/half"], [name], to=TensorProto.FLOAT))
    for node in reversed(restoring):
        graph.node.insert(0, node)


def _in_eight_bits(table: Array) -> tuple[Array, Array]:
    """Whole numbers, and a scale for each row."""
    scales = np.maximum(np.abs(table).max(axis=-1, keepdims=True), np.float32(1e-12)) / np.float32(127)
    return np.round(table / scales).astype(np.int8), scales
