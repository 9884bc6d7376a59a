"""Repeats a request on another version, after its caller has been answered, and counts whether they agree."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ranvier.engine.call import Call, Ledger
from ranvier.engine.served import Served
from ranvier.errors import RanvierError, Unavailable
from ranvier.runtime.probes import agree
from ranvier.runtime.signature import Array


class Comparison(Call):
    """`candidate` is the canary or shadow on trial, whichever of the two versions this call runs on."""

    def __init__(self, ledger: Ledger, candidate: Served, matches: Callable[[Any], bool]) -> None:
        super().__init__(ledger, "comparison")
        self._outcomes, self._matches = candidate.metrics.comparisons, matches

    def judge(self, answer: Any) -> None:
        self._count("agreed" if self._matches(answer) else "disagreed")

    def refuse(self, error: RanvierError) -> None:
        self._count("skipped" if isinstance(error, Unavailable) else "failed")

    def _count(self, outcome: str) -> None:
        self._outcomes[outcome] += 1
        self.release()


def outputs_agree(first: list[Array], second: list[Array]) -> bool:
    """Rows of probabilities agree when they choose the same class, and other numbers when they are close."""
    return all(
        one.shape == other.shape and np.array_equal(one.argmax(axis=-1), other.argmax(axis=-1))
        if _holds_probabilities(one)
        else agree(one, other, 1e-3)
        for one, other in zip(first, second, strict=True)
    )


def _holds_probabilities(array: Array) -> bool:
    is_table = array.dtype.kind == "f" and array.ndim > 1 and array.shape[-1] > 1 and array.size > 0
    return bool(is_table and array.min() >= 0 and np.allclose(array.sum(axis=-1), 1, atol=1e-2))
