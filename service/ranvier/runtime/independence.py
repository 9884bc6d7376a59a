"""Decides whether rows of different requests may share a run. Any doubt means no.

A dynamic first dimension proves nothing: a model may take a mean over its batch, or choose a scale from it. So every
operator must be known to keep rows apart, and trial batches must then bear that out.
"""

from dataclasses import replace
from functools import partial

import onnx

from ranvier.analysis.counts import Doubt
from ranvier.analysis.graphs import inlined
from ranvier.analysis.rows import Holds, RowFollower, Rows
from ranvier.errors import OutOfMemory, RanvierError
from ranvier.runtime.probes import Probe, agree, fits, row_of
from ranvier.runtime.session import Session
from ranvier.runtime.signature import ANY_SIZE, Signature
from ranvier.runtime.tracing import Tracer, trace_body

TRACED_ROWS = (1, 2, 3)
UNRELATED_SIZES = ((7, 11), (37, 53), (227, 229))  # for open dimensions: primes, so that no reshape fits both by luck
LARGE_ROW = 20_000  # elements; such rows get smaller trial batches
LARGEST_TRACED_BYTES = 512 << 20


def why_no_batch(model: onnx.ModelProto, signature: Signature) -> str | None:
    """What the inputs' own shapes have against merging."""
    named = {value.name: [size.dim_param for size in value.type.tensor_type.shape.dim] for value in model.graph.input}
    batch_names = {sizes[0] for sizes in named.values() if sizes} - {""}
    for name, spec in signature.inputs.items():
        if not spec.shape:
            return f"input '{name}' has no batch dimension"
        if spec.shape[0] != ANY_SIZE:
            axes = [axis for axis, size in enumerate(named[name]) if size in batch_names]
            fixed = f"the first dimension of input '{name}' is fixed at {spec.shape[0]}"
            return f"{fixed}, and its batch is on axis {axes[0]}" if axes else fixed
    return None if signature.inputs else "the model has no inputs"


def why_unmergeable(model: onnx.ModelProto, session: Session, probe: Probe) -> str | None:
    """The first reason found, or None when rows are independent."""
    if model.ByteSize() > LARGEST_TRACED_BYTES:
        return "the model is too large to check"
    try:
        probes = _at_unrelated_sizes(session, probe)
        _follow_rows(inlined(model), probes or [probe], has_varied_sizes=bool(probes))
        for each in probes or [probe]:
            _compare_outputs(session, each)
    except Doubt as doubt:
        return str(doubt)
    except RanvierError as error:
        return f"a trial batch failed: {error}"
    except AttributeError, LookupError, TypeError, ValueError:
        return "the graph has a form that the check does not know"
    return None


def _at_unrelated_sizes(session: Session, probe: Probe) -> list[Probe]:
    """Empty if the model leaves sizes open, and yet takes only some."""
    if not probe.signature.has_open_sizes:
        return [probe]
    for sizes in UNRELATED_SIZES:
        probes = [replace(probe, free_size=size) for size in sizes]
        if all(fits(session, each) for each in probes):
            return probes
    return []


def _follow_rows(model: onnx.ModelProto, probes: list[Probe], *, has_varied_sizes: bool) -> None:
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)
    tracer = Tracer(model)
    for probe in probes:
        traces = {rows: tracer.trace(probe.inputs(rows)) for rows in TRACED_ROWS}
        follower = RowFollower(traces, opset, partial(trace_body, model), has_varied_sizes)
        follower.rows.update(dict.fromkeys(probe.signature.inputs, Rows(0)))
        follower.follow(model.graph)
        for name in probe.signature.outputs:
            if follower.rows.get(name) not in (Rows(0), Rows(0, holds=Holds.FILLER)):
                raise Doubt(f"output '{name}' does not have one row for each input row")


def _compare_outputs(session: Session, probe: Probe) -> None:
    """On the optimised session that will serve."""
    names = list(probe.signature.outputs)
    is_large = sum(array.size for array in probe.inputs(1).values()) > LARGE_ROW
    for rows in (2, 5) if is_large else (2, 5, 67):
        batch = probe.inputs(rows)
        try:
            together = session.run(names, batch)
        except OutOfMemory:
            return  # a batch that large would be run in parts
        for row in {0, rows // 2, rows - 1}:
            for name, alone, merged in zip(names, session.run(names, row_of(batch, row)), together, strict=True):
                if len(merged) != rows or not agree(alone, merged[row : row + 1]):
                    raise Doubt(f"output '{name}' differs between a row alone and in a batch of {rows}")
