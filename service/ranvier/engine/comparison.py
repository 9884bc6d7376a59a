"""A call repeated on another version, after its caller has been answered, to count whether the two agree."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ranvier.engine.call import Call, Group
from ranvier.engine.served import Served
from ranvier.errors import RanvierError, Unavailable
from ranvier.runtime.probes import rows_agree
from ranvier.runtime.signature import Array

AGREED, DISAGREED = b"agreed", b"disagreed"
TOLERANCE = 1e-3  # between versions, for numbers other than probabilities
SUM_TOLERANCE = 1e-2  # how far from 1 a row of probabilities may add up


class Comparison(Call):
    """`candidate` is the canary or shadow on trial, whichever of the two versions this call runs on."""

    is_request: ClassVar[bool] = False

    candidate: Served

    def send(self, body: bytes, group: Group) -> None:
        self.candidate.metrics.comparisons[body.decode()] += 1

    def send_error(self, error: RanvierError, group: Group) -> None:
        self.candidate.metrics.comparisons[self.status_of(error)] += 1

    def status_of(self, error: RanvierError) -> str:
        return "skipped" if isinstance(error, Unavailable) else "failed"


def compare_outputs(first: Sequence[Array], second: Sequence[Array], rows: Sequence[int]) -> list[bytes]:
    """AGREED or DISAGREED for each of the callers that have those rows of the outputs."""
    agreed = [True] * len(rows)
    for one, other in zip(first, second):
        if one.shape != other.shape:
            return [DISAGREED] * len(rows)
        by_row, end = _agreement(one, other, sum(rows) if len(rows) > 1 else 1).tolist(), 0
        own = [all(by_row[end : (end := end + count)]) for count in rows]
        agreed = list(map(min, agreed, own))
    return [AGREED if each else DISAGREED for each in agreed]


def _agreement(one: Array, other: Array, rows: int) -> Array:
    """Probabilities agree when they choose the same class, and other numbers when they are close."""
    if _holds_probabilities(one):
        is_same: Array = (one.argmax(axis=-1) == other.argmax(axis=-1)).reshape(rows, -1).all(axis=1)
        return is_same
    return rows_agree(one.reshape(rows, one.size // rows), other.reshape(rows, one.size // rows), TOLERANCE)


def _holds_probabilities(array: Array) -> bool:
    is_table = array.dtype.kind == "f" and array.ndim > 1 and array.shape[-1] > 1 and array.size > 0
    return bool(is_table and array.min() >= 0 and np.abs(array.sum(axis=-1) - 1).max() < SUM_TOLERANCE)
