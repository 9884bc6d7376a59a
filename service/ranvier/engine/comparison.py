"""A call repeated on another version, after its caller has been answered, to count whether the two agree."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import ClassVar

import numpy as np

from ranvier.analysis.outputs import OutputKind
from ranvier.engine.call import Call, Group
from ranvier.engine.served import Served
from ranvier.errors import RanvierError, Unavailable
from ranvier.runtime.model import Model
from ranvier.runtime.probes import rows_agree
from ranvier.runtime.signature import Array

AGREED, DISAGREED = b"agreed", b"disagreed"
TOLERANCE = 1e-3  # between versions, for plain numbers
LEAST_COSINE = 0.99
FEWEST_DIMENSIONS = 32  # of an output that is taken for a vector, where nothing else says what it is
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


def compare_outputs(
    models: tuple[Model, Model],
    names: Sequence[str],
    first: Sequence[Array],
    second: Sequence[Array],
    rows: Sequence[int],
) -> list[bytes]:
    """AGREED or DISAGREED for each of the callers that have those rows of the two models' outputs."""
    agreed = [True] * len(rows)
    for name, one, other in zip(names, first, second):
        if one.shape != other.shape:
            return [DISAGREED] * len(rows)
        labels, other_labels = (list(model.signature.labels.get(name, ())) for model in models)
        if labels != other_labels and sorted(labels) == sorted(other_labels) and len(labels) == one.shape[-1]:
            other = other[..., list(map(other_labels.index, labels))]
        count = sum(rows) if len(rows) > 1 else 1
        by_row = _agreement(one, other, models[0].output_kinds[name], count).tolist()
        agreed = [so_far and all(by_row[end - own : end]) for so_far, own, end in zip(agreed, rows, accumulate(rows))]
    return [AGREED if each else DISAGREED for each in agreed]


def has_non_finite(outputs: Iterable[Array]) -> bool:
    return not all(np.isfinite(array).all() for array in outputs if array.dtype.kind == "f")


@np.errstate(all="ignore")
def _agreement(one: Array, other: Array, kind: OutputKind, rows: int) -> Array:
    """Scores agree when they choose the same class, vectors when they point the same way, and numbers when close."""
    are_close = rows_agree(one.reshape(rows, one.size // rows), other.reshape(rows, one.size // rows), TOLERANCE)
    if one.dtype.kind != "f" or other.dtype.kind != "f" or one.ndim < 2 or not one.size:
        return are_close
    one, other, width = one.astype(np.float64), other.astype(np.float64), one.shape[-1]
    if width == 1:  # a lone score is a probability, or a logit
        edge = 0.5 if min(one.min(), other.min()) >= 0 and max(one.max(), other.max()) <= 1 else 0
        is_same = ((one > edge) == (other > edge)) & np.isfinite(other) & (kind == "scores")
    elif kind == "scores" or _holds_probabilities(one) or (kind == "layer" and width < FEWEST_DIMENSIONS):
        is_same = (one.argmax(axis=-1) == other.argmax(axis=-1)) & ~np.isnan(one + other).any(axis=-1)
    else:
        cosines = np.vecdot(one, other) / np.sqrt(np.vecdot(one, one) * np.vecdot(other, other))
        is_same = (cosines >= LEAST_COSINE) & (kind != "numbers" or width >= FEWEST_DIMENSIONS)
    agreed: Array = are_close | is_same.reshape(rows, -1).all(axis=1)
    return agreed


def _holds_probabilities(array: Array) -> bool:
    return bool(array.min() >= 0 and np.abs(array.sum(axis=-1) - 1).max() < SUM_TOLERANCE)
