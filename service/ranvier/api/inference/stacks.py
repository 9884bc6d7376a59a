"""Joins a group's requests into one array for each input. The REST and gRPC codecs share all of this.

A request is a form (its names, shapes and parameters) and data. Each form is checked once for its group.
"""

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import astuple, replace

from ranvier.api.inference.checks import (
    RAW,
    SHORT_JSON,
    Input,
    Output,
    check_inputs,
    check_outputs,
    in_input,
)
from ranvier.api.inference.work import TensorWork, Writer
from ranvier.encoding.json_arrays import narrow, read_array, read_flat_lists
from ranvier.encoding.raw_tensors import numbers_from_raw
from ranvier.engine.served import Served
from ranvier.engine.work import Codec, Reject, Work
from ranvier.errors import BadInput
from ranvier.runtime.signature import DTYPES, Array, Signature

type Entry = tuple[Any, "Form", Any, list[Any]]  # a call, its form, its id, and the data of each input

_rows_of = attrgetter("demand.rows")


class Form:
    """A checked request, without its id and its data."""

    __slots__ = ("demand", "details", "inputs", "outputs", "stack", "timeout")
    stack: list[Entry]  # shared by the forms that differ only in their rows

    def __init__(
        self, signature: Signature, inputs: list[Input], outputs: list[Output], timeout: float = 0, details: Any = None
    ) -> None:
        """`details` are the codec's own."""
        self.demand = check_inputs(signature, inputs)
        check_outputs(signature, outputs)
        self.inputs, self.outputs, self.timeout, self.details = inputs, outputs, timeout, details


class Forms(dict[Hashable, Form]):
    """Those of one group, by the bytes that they were made from. They last no longer than its reading."""

    def __init__(self) -> None:
        self.stacks: dict[Hashable, list[Entry]] = {}

    def add(self, key: Hashable, form: Form) -> Form:
        kind = form.demand.merge_key, *[(each.name, each.encoding) for each in form.inputs], *form.outputs
        form.stack = self.stacks.setdefault(kind, [])
        self[key] = form
        return form


class TensorCodec(Codec):
    write: Writer

    @abstractmethod
    def read_entry(self, signature: Signature, call: Any, forms: Forms) -> Entry: ...

    def read(self, served: Served, calls: list[Any], reject: Reject) -> list[Work]:
        forms, signature, read_entry = Forms(), served.signature, self.read_entry
        for call in calls:
            try:
                entry = read_entry(signature, call, forms)
            except Exception as error:
                reject(call, error)
                continue
            form = entry[1]
            form.stack.append(entry)
            if form.timeout:
                call.shorten_timeout(form.timeout)
        works: list[Work] = []
        for stack in forms.stacks.values():
            for entries in _in_runs(served, stack) if len(stack) > 1 else [stack]:
                works += self._joined(served, entries, reject) if entries else ()
            stack.clear()  # its entries lead back to it
        return works

    def _joined(self, served: Served, entries: list[Entry], reject: Reject) -> list[Work]:
        """Some faults in the data show only here. Each entry is then tried alone, and the good ones joined again."""
        calls, forms, ids, data = zip(*entries)
        rows, first, tensors = list(map(_rows_of, forms)), forms[0], {}
        try:
            for tensor, column in zip(first.inputs, zip(*data)):
                tensors[tensor.name] = _join(tensor, column, rows)
        except BadInput as error:
            if len(entries) == 1:
                reject(calls[0], error)
                return []
            good = [entry for entry in entries if self._joined(served, [entry], reject)]
            return self._joined(served, good, reject) if good else []
        return [TensorWork(served, calls, rows, ids, tensors, first.outputs, self.write)]


def flat_from_json(text: Any, tensor: Input) -> Array:
    """One input's `data`, checked against its shape."""
    if (text := bytes(text)) == b"null":  # a copy, unless it is bytes already
        raise BadInput("it has neither data nor a binary_data_size")
    array, size = read_array(text, DTYPES[tensor.datatype]), math.prod(tensor.shape)
    if array.shape == (size,):
        return array
    if array.shape != tensor.shape:
        found = f"{array.size:,} elements" if array.ndim == 1 else f"shape {list(array.shape)}"
        raise BadInput(f"its data has {found}; shape {list(tensor.shape)} takes {size:,}")
    return array.ravel()


def _in_runs(served: Served, stack: list[Entry]) -> Iterator[list[Entry]]:
    """As many entries at a time as one run of the model takes."""
    start = rows = 0
    most_rows = served.batcher.most_rows(stack[0][1].demand)
    for index, entry in enumerate(stack):
        own = entry[1].demand.rows or 1
        if rows and rows + own > most_rows:
            yield stack[start:index]
            start, rows = index, 0
        rows += own
    yield stack[start:]


def _join(tensor: Input, column: Sequence[Any], rows: list[int]) -> Array:
    """`tensor` is the first entry's. The others differ from it at most in their rows."""
    name, datatype, shape, encoding = astuple(tensor)
    is_alone = len(column) == 1
    try:
        if encoding == RAW:
            flat = numbers_from_raw(column[0] if is_alone else b"".join(column), datatype)
        elif encoding == SHORT_JSON:
            flat = narrow(_join_short_json(tensor, column, rows), DTYPES[datatype])
        else:
            flat = narrow(column[0] if is_alone else np.concatenate(column), DTYPES[datatype])
    except BadInput as error:
        raise in_input(name, error) from None
    return flat.reshape(shape if is_alone else (sum(rows), *shape[1:]))


def _join_short_json(tensor: Input, column: Sequence[Any], rows: list[int]) -> Array:
    if len(column) == 1:
        return flat_from_json(column[0], tensor)
    row_shape = tensor.shape[1:]
    width = math.prod(row_shape)
    flat = read_flat_lists(column, rows if width == 1 else [count * width for count in rows], DTYPES[tensor.datatype])
    if flat is not None:
        return flat
    tensors = [replace(tensor, shape=(count, *row_shape)) for count in rows]
    return np.concatenate(list(map(flat_from_json, column, tensors)))
