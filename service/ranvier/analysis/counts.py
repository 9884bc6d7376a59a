"""Arithmetic on shapes. The number of rows may go into another shape, but never into a value or a choice."""

from collections.abc import Container, Mapping

import numpy as np
import onnx

from ranvier.analysis.operators import ALL, Trace

# These only move or multiply numbers, so what holds for a few batch sizes holds for all. By their inputs that may.
ARITHMETIC: dict[str, Container[int]] = {
    **dict.fromkeys(("Abs", "Add", "Concat", "Equal", "Mul", "Neg", "Sub", "Where"), ALL),
    **dict.fromkeys(("Cast", "Div", "Gather", "Identity", "ReduceProd", "Reshape", "Slice"), (0,)),
    **dict.fromkeys(("Split", "Squeeze", "Unsqueeze"), (0,)),
}


class Doubt(Exception):
    """Why rows may not stay apart."""


def holds_count(node: onnx.NodeProto, name: str, traces: Mapping[int, Trace]) -> bool:
    """Whether an output of such a node, or of Shape, grows with the rows. Raises unless it does so in proportion."""
    alone, most = traces[1][name], traces[max(traces)]
    if alone.dtype.kind in "ib" and alone.shape == most[name].shape and _is_exact(node, traces[1], most):
        grows = most[name] != alone
        if all(np.array_equal(trace[name], np.where(grows, alone * rows, alone)) for rows, trace in traces.items()):
            return bool(grows.any())
    raise Doubt(f"{node.op_type} computes with the number of rows")


def _is_exact(node: onnx.NodeProto, alone: Trace, most: Trace) -> bool:
    if node.op_type not in ("Div", "Equal"):
        return True
    first, second = np.broadcast_arrays(*(alone[name] for name in node.input))
    grows = (first != most[node.input[0]]) | (second != most[node.input[1]])
    if node.op_type == "Div":
        return not (first % second)[grows].any()
    return bool(((first * second <= 0) | (most[node.input[0]] == most[node.input[1]]))[grows].all())  # as in `== -1`
