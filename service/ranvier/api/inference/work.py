"""Inference requests whose rows lie end to end in one array for each input."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ranvier.api.inference.checks import Output
from ranvier.engine.call import Call
from ranvier.engine.comparison import compare_outputs
from ranvier.engine.samples import Sample, TensorSample
from ranvier.engine.served import Served
from ranvier.engine.work import Outputs, Work
from ranvier.errors import BadInput
from ranvier.runtime.merging import split_rows
from ranvier.runtime.signature import Array, Tensors, kind_of

type Writer = Callable[["TensorWork", list[Array]], list[bytes]]

COPYING_SECONDS, FORMATTING_SECONDS, STRING_SECONDS = 2e-9, 5e-8, 3e-7  # to write one element
WRITTEN_BYTES = 12  # of a number as text, or a short string


class TensorWork(Work):
    def __init__(
        self,
        served: Served,
        calls: Sequence[Any],
        rows: list[int],
        ids: Sequence[Any],
        tensors: Tensors,
        wanted: list[Output],
        writer: Writer,
    ) -> None:
        self.served, self.calls, self.rows, self.ids, self.wanted = served, calls, rows, ids, wanted
        self.batches, self.outputs, self._writer = [tensors], tuple([output.name for output in wanted]), writer
        self.expected: Sequence[Array] = ()  # another version's outputs, where this work is to be compared with them
        self.expected_of = served.model

    def writing_seconds(self, outputs: Outputs) -> float:
        seconds = 0.0
        for output, array in zip(self.wanted, outputs[0]):
            is_copy = output.is_binary and not output.classes
            each = STRING_SECONDS if array.dtype.kind == "O" else COPYING_SECONDS if is_copy else FORMATTING_SECONDS
            seconds += array.size * each
        return seconds

    def reply_bytes(self, outputs: Outputs) -> int:
        size = 0
        for output, array in zip(self.wanted, outputs[0]):
            is_copy = output.is_binary and array.dtype.kind != "O"
            size += 0 if output.classes else array.nbytes if is_copy else WRITTEN_BYTES * array.size
        return size

    def write(self, outputs: Outputs) -> list[bytes]:
        return self._writer(self, outputs[0])

    def shares_of(self, output: Output, array: Array) -> list[Array]:
        """What each call gets of one output."""
        parts = split_rows(array, self.rows)
        if not output.classes:
            return parts
        labels = self.served.signature.labels.get(output.name, ())
        return [_classify(part, output.classes, labels) for part in parts]

    def sample(self, outputs: Outputs) -> Sample:
        return TensorSample(self.batches[0], self.outputs, outputs[0])

    def halves(self) -> list[Work]:
        middle = len(self.calls) // 2
        edge = sum(self.rows[:middle])
        return [self._part(slice(middle), slice(edge)), self._part(slice(middle, None), slice(edge, None))]

    def repeated_on(self, other: Served, comparisons: Sequence[Call], outputs: Outputs) -> Work:
        (tensors,) = self.batches
        if other.signature.inputs.keys() != tensors.keys() - other.signature.optional.keys():
            raise BadInput("the versions have different inputs")
        work = TensorWork(other, comparisons, self.rows, self.ids, tensors, self.wanted, _compare)
        work.expected, work.expected_of = outputs[0], self.served.model
        return work

    def _part(self, calls: slice, rows: slice) -> Work:
        tensors = {name: array[rows] for name, array in self.batches[0].items()}
        own = self.calls[calls], self.rows[calls], self.ids[calls]
        work = TensorWork(self.served, *own, tensors, self.wanted, self._writer)
        work.expected, work.expected_of = [array[rows] for array in self.expected], self.expected_of
        return work


def _compare(work: TensorWork, arrays: list[Array]) -> list[bytes]:
    return compare_outputs((work.expected_of, work.served.model), work.outputs, work.expected, arrays, work.rows)


def _classify(scores: Array, classes: int, labels: Sequence[str]) -> Array:
    """The best classes of each row, each as "<score>:<index>", with ":<label>" where the model has labels."""
    rows = scores.reshape(len(scores), math.prod(scores.shape[1:])) if scores.ndim > 1 else scores.reshape(1, -1)
    best = np.argsort(-rows.astype(np.float64), axis=1, kind="stable")[:, :classes]
    number = "{:f}:{}" if kind_of(scores.dtype) == "f" else "{}:{}"
    names = [
        number.format(row[index].item(), index) + (f":{labels[index]}" if index < len(labels) else "")
        for row, indices in zip(rows, best.tolist())
        for index in indices
    ]
    return np.array(names, object).reshape(best.shape if scores.ndim > 1 else -1)
