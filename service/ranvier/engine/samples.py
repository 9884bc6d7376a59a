"""Requests that were answered, in the form in which another version could be asked them. They stay in memory."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from ranvier.runtime.model import Model
from ranvier.runtime.signature import ANY_SIZE, Array, Tensors
from ranvier.runtime.summaries import Features, of_input, of_output
from ranvier.tasks.base import Result, Task, is_answer
from ranvier.tasks.rows.row_task import RowTask, UploadedRow
from ranvier.tasks.schemas import Options

type Tasks = Mapping[str, Task[Any]]

MOST_ROWS = 64  # that count, of one sample; more would let one large request stand for all the traffic
MOST_STRING_BYTES = 1 << 20


class TensorSample(Struct):
    tensors: Tensors
    names: Sequence[str]  # of the outputs
    outputs: Sequence[Array] = ()

    @property
    def size(self) -> int:
        size = 0
        for array in (*self.tensors.values(), *self.outputs):
            size += array.nbytes if array.dtype.kind != "O" else _string_bytes(array)
        return size

    @property
    def rows(self) -> int:
        for array in self.tensors.values():
            return (array.ndim and len(array)) or 1
        return 1


class TaskSample(Struct):
    task: str
    requests: Sequence[Any]  # each has `inputs` and `options`
    results: Sequence[Sequence[Result]]
    size: int

    @property
    def rows(self) -> int:
        return len(self.requests) * len(self.results[0])

    def answered(self) -> Iterator[tuple[Any, Result]]:
        """Copies of the inputs, since a picture's file may be in use on another thread."""
        pairs = [pair for own, results in zip(self.requests, self.results) for pair in zip(own.inputs, results)]
        return ((copy.copy(given), result) for given, result in pairs[_spread(len(pairs))] if is_answer(result))


class Question(NamedTuple):
    """One input to a task."""

    task: str
    given: Any
    options: Options


type Sample = TensorSample | TaskSample
type Kept = TensorSample | Question


def has_rows(model: Model) -> bool:
    return not model.signature.unmergeable or model.signature.takes_one_row


def for_replay(sample: Sample, model: Model, most: int) -> list[tuple[Kept, int]]:
    """Up to that many rows, each on its own and with its size. A model without rows has its request kept whole."""
    if isinstance(sample, TaskSample):
        inputs = [given for given, _ in sample.answered()]
        is_one_table = any(isinstance(given, UploadedRow) for given in inputs)  # which each row keeps whole
        size, options = sample.size // (1 if is_one_table else sample.rows), sample.requests[0].options
        return [(Question(sample.task, given, options), size) for given in inputs[_spread(len(inputs), most)]]
    rows = [slice(row, row + 1) for row in range(sample.rows)[_spread(sample.rows, most)]]
    if not _is_by_row(sample, model):
        return [(whole := TensorSample(sample.tensors, sample.names), whole.size)]
    parts = [TensorSample({name: x[row].copy() for name, x in sample.tensors.items()}, sample.names) for row in rows]
    return [(part, part.size) for part in parts]


def features_of(samples: Sequence[Sample], model: Model, tasks: Tasks) -> Iterator[Features]:
    """Samples of one kind are summarised together, which is many times as fast. Values keep the samples' order."""
    answered: dict[str, list[tuple[Any, Result]]] = defaultdict(list)
    for sample in samples:
        if isinstance(sample, TaskSample):
            answered[sample.task] += sample.answered()
    for name, pairs in answered.items():
        if pairs:
            inputs, results = zip(*pairs, strict=True)
            yield tasks[name].input_features(inputs) | tasks[name].result_features(results)
    yield _of_tensor_samples([each for each in samples if isinstance(each, TensorSample)], model, tasks)


def _of_tensor_samples(samples: Sequence[TensorSample], model: Model, tasks: Tasks) -> Features:
    stacks, parts = defaultdict(list), defaultdict(list)
    for number, sample in enumerate(samples):
        rows, arrays = sample.rows if _is_by_row(sample, model) else 1, (*sample.tensors.values(), *sample.outputs)
        tables = [array.reshape(rows, -1)[_spread(rows)] for array in arrays if array.size]
        if tables and len(tables) == len(arrays):
            kind = tuple(sample.tensors), tuple(sample.names), tuple([table.shape[1] for table in tables])
            stacks[kind].append([[number] * len(tables[0]), *tables])
    for (inputs, outputs, _), stack in stacks.items():
        numbers, *tables = map(np.concatenate, zip(*stack, strict=True))
        named = dict(zip(inputs, tables)), dict(zip(outputs, tables[len(inputs) :]))
        for name, values in _of_tensors(*named, model, tasks).items():
            parts[name].append((numbers, values))
    joined = {name: tuple(map(np.concatenate, zip(*own, strict=True))) for name, own in parts.items()}
    return {name: values[numbers.argsort(stable=True)] for name, (numbers, values) in joined.items()}


def _of_tensors(inputs: Tensors, outputs: Tensors, model: Model, tasks: Tasks) -> Features:
    features: Features = {}
    specs, row_tasks = model.signature.inputs, [task for task in tasks.values() if isinstance(task, RowTask)]
    if row_tasks and has_rows(model):
        features |= row_tasks[0].features_of(inputs)
    else:
        for name in specs:
            shape = specs[name].stated_shape
            is_fixed = ANY_SIZE not in shape[has_rows(model) :] and specs[name].shape is not None
            features |= of_input(name, inputs[name], (), is_fixed=is_fixed)
    for name, table in outputs.items():
        are_scores = (
            model.output_kinds[name] == "scores" and ANY_SIZE not in model.signature.outputs[name].stated_shape[1:]
        )
        features |= of_output(name, table, are_scores=are_scores)
    return features


def _is_by_row(sample: TensorSample, model: Model) -> bool:
    shapes = {array.shape[:1] for array in (*sample.tensors.values(), *sample.outputs)}
    return has_rows(model) and len(sample.tensors) == len(model.signature.inputs) and shapes == {(sample.rows,)}


def _spread(count: int, most: int = MOST_ROWS) -> slice:
    return slice(None, None, -(-count // most) or 1)


def _string_bytes(array: Array) -> int:
    """Of many strings, only that they are too much to keep."""
    return array.size * MOST_STRING_BYTES if array.size > 10_000 else sum(map(len, array.flat)) + 64 * array.size
