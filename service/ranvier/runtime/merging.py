"""Joins jobs into one run and splits the results, so that no answer depends on its neighbours."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ranvier.errors import BadInput, DeviceFault
from ranvier.runtime.model import Model
from ranvier.runtime.padding import MASK, padded
from ranvier.runtime.signature import Array, Demand, Tensors

type Outcome = list[Array] | Exception


class Mergeable(Protocol):
    tensors: Tensors
    outputs: tuple[str, ...]
    demand: Demand


def run_merged(model: Model, jobs: Sequence[Mergeable], switch: object = None) -> list[Outcome]:
    """One outcome for each job. A failed run is retried in halves, until the fault stands alone."""
    try:
        if len(jobs) == 1 and not (model.pads_batches and jobs[0].demand.merge_key is not None):
            return [model.session.run(jobs[0].outputs, jobs[0].tensors, switch)]
        return _run_together(model, jobs, switch)
    except Exception as error:
        if len(jobs) == 1 or isinstance(error, DeviceFault):
            return [error.with_traceback(None)] * len(jobs)
    middle = len(jobs) // 2
    return run_merged(model, jobs[:middle], switch) + run_merged(model, jobs[middle:], switch)


def _run_together(model: Model, jobs: Sequence[Mergeable], switch: object) -> list[Outcome]:
    """ONNX Runtime computes the whole graph whichever outputs are fetched, so fetching everyone's costs nothing."""
    names = list({name for job in jobs for name in job.outputs})
    rows = [job.demand.rows for job in jobs]
    padding = model.findings.padding
    if padding and len({job.demand.merge_key for job in jobs}) > 1:
        merged, per_token = padded([job.tensors for job in jobs]), padding.per_token.intersection(names)
    else:
        merged = {name: np.concatenate([job.tensors[name] for job in jobs]) for name in jobs[0].tensors}
        per_token = frozenset()
    if model.pads_batches:  # up to a power of two, with copies of the last row
        rows.append((1 << (sum(rows) - 1).bit_length()) - sum(rows))
        merged = {name: np.concatenate([x, x[-1:].repeat(rows[-1], axis=0)]) for name, x in merged.items()}
    outputs = model.session.run(names, merged, switch)
    parts = {name: split_rows(output, rows) for name, output in zip(names, outputs, strict=True)}
    for name in per_token:
        parts[name] = [part[:, : job.tensors[MASK].shape[1]] for part, job in zip(parts[name], jobs, strict=False)]
    return [[parts[name][index] for name in job.outputs] for index, job in enumerate(jobs)]


def split_rows(output: Array, rows: Sequence[int]) -> list[Array]:
    """Each one's share of an output, given their rows in the input. One that ran alone has it whole."""
    if len(rows) == 1:
        return [output]
    if output.shape[:1] != (sum(rows),):
        raise ValueError("an output does not have one row for each input row")
    end = 0
    return [output[end : (end := end + count)] for count in rows]


def in_parts(tensors: Tensors, rows: int) -> list[Tensors]:
    """Runs of at most that many rows, which bounds the memory and the time of each."""
    starts = range(0, len(next(iter(tensors.values()))), rows)
    return [{name: array[start : start + rows] for name, array in tensors.items()} for start in starts]


def join_parts(parts: list[list[Array]]) -> list[Array]:
    try:
        return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
    except ValueError:
        raise BadInput(
            "the rows' outputs differ in shape, so they cannot be one tensor; send a row at a time"
        ) from None
