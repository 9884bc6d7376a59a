"""Decides whether rows of different requests may share a run.

A dynamic first dimension proves nothing: a model may take a mean over its batch, or choose a scale from it.
Comparing outputs is not enough either, since such a step may matter only for values that no probe holds.
So every tensor inside the graph is compared, alone and in company. Any doubt means no.
"""

import copy
from collections.abc import Iterator

import numpy as np
import onnx
import onnx.inliner

from ranvier.errors import RanvierError
from ranvier.runtime.probes import Probe, agree, row_of
from ranvier.runtime.session import Hardware, Session
from ranvier.runtime.signature import ANY_SIZE, Array, Signature

_TRACED_ROWS = 3
_LARGEST_TRACED_BYTES = 512 << 20
_DOUBTFUL_OPERATORS = {
    "quantises by the range of the whole batch": ("DynamicQuantize",),
    "draws random numbers": ("Random", "Bernoulli", "Multinomial"),
    "branches or loops on its data": ("If", "Loop", "Scan", "Sequence", "SplitToSequence", "Optional"),
    "has a shape that depends on its data": (
        *("NonZero", "Unique", "Compress", "NonMaxSuppression", "StringSplit", "StringNormalizer", "Tokenizer"),
    ),
}


def why_unmergeable(graph: onnx.ModelProto, session: Session, probe: Probe) -> str | None:
    """The first reason found, or None when rows are independent."""
    try:
        return next(_reasons(graph, session, probe), None)
    except RanvierError as error:
        return f"a trial batch failed: {error}"


def _reasons(graph: onnx.ModelProto, session: Session, probe: Probe) -> Iterator[str]:
    yield from _from_signature(probe.signature)
    if graph.ByteSize() > _LARGEST_TRACED_BYTES:
        yield "the model is too large to check"
    graph = onnx.inliner.inline_local_functions(graph) if graph.functions else copy.deepcopy(graph)
    for node in graph.graph.node:
        for reason, prefixes in _DOUBTFUL_OPERATORS.items():
            if node.op_type.startswith(prefixes):
                yield f"{node.op_type} {reason}"
    yield from _from_inner_tensors(graph, probe)
    yield from _from_outputs(session, probe)


def _from_signature(signature: Signature) -> Iterator[str]:
    if not signature.inputs:
        yield "the model has no inputs"
    for spec in signature.inputs.values():
        if not spec.shape:
            yield f"input '{spec.name}' has no batch dimension"
        elif spec.shape[0] != ANY_SIZE:
            yield f"the first dimension of input '{spec.name}' is fixed at {spec.shape[0]}"


def _from_inner_tensors(graph: onnx.ModelProto, probe: Probe) -> Iterator[str]:
    nodes = graph.graph.node
    names = [name for node in nodes for name in node.output if name]
    exposed = {value.name for value in graph.graph.output}
    graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in exposed)
    traced = Session(graph, Hardware(), optimise=False)
    batch = probe.inputs(_TRACED_ROWS)
    together = {**batch, **dict(zip(names, traced.run(names, batch), strict=True))}
    for row in (0, _TRACED_ROWS - 1):
        single = row_of(batch, row)
        alone = {**single, **dict(zip(names, traced.run(names, single), strict=True))}
        with_rows = {name for name in alone if np.shape(alone[name]) != np.shape(together[name])}
        from_data = set(batch)  # as opposed to constants and arithmetic on shapes
        for node in nodes:
            if node.op_type not in ("Shape", "Size") and from_data.intersection(node.input):
                from_data.update(node.output)
            for name in filter(None, node.output):
                if name in from_data and name not in with_rows:
                    yield f"{node.op_type} combines all the rows into '{name}'"
                is_size_arithmetic = name not in from_data and alone[name].dtype.kind in "iu"
                if not is_size_arithmetic and not _is_part_of(alone[name], together[name], row):
                    yield f"{node.op_type} gives a row another '{name}' in a batch than alone"


def _is_part_of(alone: Array, together: Array, row: int) -> bool:
    if alone.shape == together.shape:
        return agree(alone, together)
    axes = [axis for axis, (one, many) in enumerate(zip(alone.shape, together.shape, strict=False)) if one != many]
    if alone.ndim != together.ndim or len(axes) != 1 or together.size != _TRACED_ROWS * alone.size:
        return False
    # Where the batch has been folded into another dimension, its rows lie in blocks or take turns.
    block = np.split(together, _TRACED_ROWS, axis=axes[0])[row]
    turns = together.take(np.arange(row, together.shape[axes[0]], _TRACED_ROWS), axis=axes[0])
    return agree(alone, block, 1e-3) or agree(alone, turns, 1e-3)


def _from_outputs(session: Session, probe: Probe) -> Iterator[str]:
    """On the optimised session that will serve, in a small batch and a large one."""
    names = list(probe.signature.outputs)
    row_elements = sum(array.size for array in probe.inputs(1).values())
    for rows in (2, 67 if row_elements < 20_000 else 5):
        batch = probe.inputs(rows)
        together = session.run(names, batch)
        for row in {0, 1, rows // 2, rows - 1}:
            for name, alone, merged in zip(names, session.run(names, row_of(batch, row)), together, strict=True):
                if merged.shape[:1] != (rows,) or alone.shape[:1] != (1,):
                    yield f"output '{name}' does not have one row for each input row"
                if not agree(alone, merged[row : row + 1]):
                    yield f"output '{name}' differs between a row alone and in a batch of {rows}"
