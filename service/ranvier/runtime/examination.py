"""What trial runs show of a model. The same for every worker, and found where a crash or a hang does no harm."""

from dataclasses import dataclass, replace

import numpy as np
import onnx

from ranvier.analysis.outputs import has_nan_weights
from ranvier.errors import BadInput
from ranvier.runtime.categories import find_categories
from ranvier.runtime.independence import why_no_batch, why_unmergeable
from ranvier.runtime.padding import Padding, find_padding
from ranvier.runtime.probes import Probe, find_probe, seconds_per_run
from ranvier.runtime.session import CPU, CUDA, Hardware, Session

USUAL_BATCH_ROWS = 64  # past this, a small network on a CPU gets no faster for each row
CACHED_BATCH_ROWS = 16
SHORTEST_TIMED_RUN = 2e-4  # seconds; below this, the call itself is the cost
LONGEST_TIMED_RUN = 5e-3  # above this, timing would delay the start


@dataclass(frozen=True)
class Findings:
    probe: Probe | None = None
    probe_failure: str | None = None  # no fault in itself: some models take only inputs that nobody could guess
    unmergeable: str | None = None  # why rows of different requests must not share a run
    takes_one_row: bool = False  # its batch is fixed at 1, so several rows are run in turn
    row_bytes: int = 0  # of the outputs
    likes_small_batches: bool = False
    provider: str = CPU
    has_nan_weights: bool = False  # and they reach its answers
    padding: Padding | None = None  # where sequences of different lengths may share a run


def examine(model: onnx.ModelProto, session: Session, hardware: Hardware, verdict: str | bool) -> Findings:
    """`verdict` is a reason not to merge, True where merging is already vouched for, or False to find out."""
    signature = session.signature()
    reason = verdict if isinstance(verdict, str) else None if verdict else why_no_batch(model, signature)
    inputs_take_one_row = {spec.stated_shape[:1] == [1] for spec in signature.inputs.values()} == {True}
    try:
        probe = find_probe(session, signature, find_categories(model, signature))
    except BadInput as error:
        reason = reason or (None if verdict else f"no trial input fits: {error}")
        return Findings(None, str(error), reason, provider=session.provider)
    if not (reason or verdict):
        reason = why_unmergeable(model, session, probe)
    outputs = session.run(list(signature.outputs), probe.inputs(1))
    takes_one_row = inputs_take_one_row and all(output.shape[:1] == (1,) for output in outputs)
    found = Findings(probe, None, reason, takes_one_row, sum(output.nbytes for output in outputs))
    if not reason:
        found = replace(found, padding=find_padding(session, signature))
    if any(output.dtype.kind == "f" and np.isnan(output).any() for output in outputs):
        found = replace(found, has_nan_weights=has_nan_weights(model))
    if session.provider == CUDA:
        on_cpu = Session(model, replace(hardware, provider=CPU)) if hardware.may_use_cpu else None
        rows = 1 if reason else CACHED_BATCH_ROWS
        if not on_cpu or _seconds(session, probe, rows) < _seconds(on_cpu, probe, rows):
            return replace(found, provider=CUDA)
        session = on_cpu
    return replace(found, likes_small_batches=not reason and _likes_small_batches(session, probe))


def _seconds(session: Session, probe: Probe, rows: int) -> float:
    return seconds_per_run(session, list(probe.signature.outputs), probe.inputs(rows), at_least=0)


def _likes_small_batches(session: Session, probe: Probe) -> bool:
    """A convolutional network does: their activations stay in the processor's cache."""
    if probe.signature.has_open_sizes or _seconds(session, probe, 1) > LONGEST_TIMED_RUN / 4:
        return False
    small = _seconds(session, probe, CACHED_BATCH_ROWS)
    if not SHORTEST_TIMED_RUN < small < LONGEST_TIMED_RUN:
        return False
    return small / CACHED_BATCH_ROWS < 0.95 * _seconds(session, probe, USUAL_BATCH_ROWS) / USUAL_BATCH_ROWS
