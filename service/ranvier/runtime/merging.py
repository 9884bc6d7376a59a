"""Joins requests into one run and splits the results, so that no answer depends on its neighbours."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np

from ranvier.runtime.session import Session
from ranvier.runtime.signature import Array, Demand, Tensors

Outcome: TypeAlias = list[Array] | Exception


class Request(Protocol):
    @property
    def tensors(self) -> Tensors: ...

    @property
    def demand(self) -> Demand: ...


def run_merged(session: Session, requests: Sequence[Request], switch: object = None) -> list[Outcome]:
    """One outcome for each request. A failed run is retried in halves, until the fault stands alone."""
    first = requests[0]
    try:
        if len(requests) == 1:
            return [session.run(first.demand.outputs, first.tensors, switch)]
        merged = {name: np.concatenate([request.tensors[name] for request in requests]) for name in first.tensors}
        return _split(session.run(first.demand.outputs, merged, switch), requests)
    except Exception as error:
        if len(requests) == 1:
            return [error.with_traceback(None)]
    middle = len(requests) // 2
    return run_merged(session, requests[:middle], switch) + run_merged(session, requests[middle:], switch)


def _split(outputs: list[Array], requests: Sequence[Request]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    start = 0
    for request in requests:
        stop = start + request.demand.rows
        outcomes.append([outputs[0][start:stop]] if len(outputs) == 1 else [output[start:stop] for output in outputs])
        start = stop
    if not has_rows(outputs, start):
        raise ValueError("an output does not have one row for each input row")
    return outcomes


def has_rows(outputs: list[Array], rows: int) -> bool:
    return all(output.shape[:1] == (rows,) for output in outputs)


def rows_in(tensors: Tensors) -> int:
    return len(next(iter(tensors.values())))


def in_parts(tensors: Tensors, rows: int) -> list[Tensors]:
    """Runs of at most that many rows, which bounds the memory and the time of each."""
    starts = range(0, rows_in(tensors), rows)
    return [{name: array[start : start + rows] for name, array in tensors.items()} for start in starts]


def join_parts(parts: list[list[Array]]) -> list[Array]:
    return parts[0] if len(parts) == 1 else [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
