"""How a row's columns map onto a model's inputs."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple

from ranvier.errors import BadInput, SetupError, attempt
from ranvier.inputs.tables.cells import name_key, places_of
from ranvier.inputs.tables.table import Table
from ranvier.runtime.model import Model
from ranvier.runtime.signature import ANY_SIZE, DTYPES, Array, Tensors
from ranvier.tasks.rows.column import Column

type Values = tuple[Any, ...]  # of one row, checked and in the model's order

MOST_NAMED = 30  # columns, in an error
_NO_NAMES = "the model's file does not name its columns"
_HOW_TO_NAME = 'list them in a manifest.json beside it, as {"format": 1, "columns": [...]}'


class _Input(NamedTuple):
    name: str
    columns: slice
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class Layout:
    """Each input holds one column, or several side by side."""

    def __init__(self, model: Model, names: Sequence[str]) -> None:
        specs = list(model.signature.inputs.values())
        if not specs or any(not spec.shape or ANY_SIZE in spec.shape[1:] for spec in specs):
            raise SetupError("a model of rows needs inputs with a fixed number of columns")
        widths = [math.prod(spec.stated_shape[1:]) for spec in specs]
        self._inputs = [
            _Input(spec.name, slice(end - width, end), DTYPES[spec.datatype], (-1, *spec.stated_shape[1:]))
            for spec, width, end in zip(specs, widths, accumulate(widths), strict=True)
        ]
        if names and len(names) != sum(widths):
            raise SetupError(f"manifest.json has {len(names)} columns; the model takes {sum(widths)}")
        given, columns = iter(names), []
        for spec, width in zip(specs, widths, strict=True):
            for place in range(width):
                name = next(given, spec.name if width == 1 else f"{spec.name}[{place}]")
                columns.append(_column(model, name, spec.name, place))
        self._take(columns, is_named=bool(names) or len(specs) > 1)

    def _take(self, columns: list[Column], *, is_named: bool) -> None:
        self.columns, self.is_named = columns, is_named
        self.names = [column.name for column in columns]
        self._name_set = set(self.names)
        self._keys = list(map(name_key, self.names))
        fields = [(f"column_{place}", column.schema) for place, column in enumerate(columns)]
        self._schema = msgspec.defstruct("Row", fields, array_like=True, gc=False)  # unlike a tuple's, compiled once
        self._dtype = object if any(column.kind == "O" for column in columns) else np.float64

    def values_of(self, row: Sequence[Any] | Mapping[Any, Any]) -> Values:
        values = self._by_name(row) if isinstance(row, dict) else row
        if len(values) != len(self.columns):
            raise BadInput(f"the row has {len(values):,} values; expected {len(self.columns)}{self._listing()}")
        try:
            return astuple(msgspec.convert(values, self._schema))
        except msgspec.ValidationError:  # so some value needs converting, or its column is to be named
            return tuple([column.value_of(value) for column, value in zip(self.columns, values, strict=True)])

    def rows_in(self, table: Table) -> tuple[Array, dict[int, str]]:
        """All the rows as one array, and what is wrong with any."""
        faults, rows = dict(table.faults), np.empty((len(table.lines), len(self.columns)), self._dtype)
        for index, (column, place) in enumerate(zip(self.columns, table.chosen, strict=True)):
            rows[:, index] = column.values_in(table, place, faults)
        return rows, faults

    def tensors(self, rows: Sequence[Values] | Array) -> Tensors:
        table = np.asarray(rows, self._dtype)
        return {name: table[:, columns].astype(dtype).reshape(shape) for name, columns, dtype, shape in self._inputs}

    def names_by_input(self) -> dict[str, Sequence[str]]:
        return {each.name: self.names[each.columns] for each in self._inputs}

    def missing_in(self, row: Sequence[Any]) -> list[str]:
        return [name for name, value in zip(self.names, row, strict=True) if value is None or value != value]

    def _by_name(self, row: Mapping[Any, Any]) -> list[Any]:
        if row.keys() >= self._name_set:
            return [row[name] for name in self.names]
        loose = self._by_key(row)
        if not self.is_named and not any(key in loose for key in self._keys):
            if len(row) == len(self.columns) == 1:
                return list(row.values())
            raise BadInput(f"{_NO_NAMES}; send each row as a list, or {_HOW_TO_NAME}")
        for name, key in zip(self.names, self._keys, strict=True):
            if name not in row and key not in loose:
                raise BadInput(f"column '{name}' is missing; expected {len(self.names)}{self._listing()}")
        return [row[name] if name in row else loose[key] for name, key in zip(self.names, self._keys, strict=True)]

    def _by_key(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        """An input of several columns may be given as a list."""
        loose = {name_key(str(name)): value for name, value in row.items()}
        for name, columns, _, _ in self._inputs:
            if isinstance(values := row.get(name), list) and len(values) == len(keys := self._keys[columns]):
                loose |= zip(keys, values, strict=True)
        return loose

    def places_in(self, table: Table, text_column: str | None) -> list[int]:
        """By name where both have names, and otherwise in order."""
        if not self.is_named and [column.kind for column in self.columns] == ["O"]:
            return [table.text_place(text_column)]
        if self.is_named and table.header:
            places = places_of(self.names, table.header)
            if None in places:
                absent = self.names[places.index(None)]
                raise BadInput(f"it has no column '{absent}'; the model takes {len(places)}{self._listing()}")
            return [place for place in places if place is not None]
        everything = range(len(table.columns))
        for choice in (list(everything), [place for place in everything if not table.has_words(place)]):
            if len(choice) == len(self.columns):
                return choice
        why = f"{_NO_NAMES}, so leave out the others, or {_HOW_TO_NAME}" if table.header else "it has no header"
        raise BadInput(f"it has {len(everything)} columns and the model takes {len(self.columns)}; {why}")

    def _listing(self) -> str:
        return (
            f": {', '.join(self.names[:MOST_NAMED])}" + ", ..." * (len(self.names) > MOST_NAMED)
            if self.is_named
            else ""
        )


class VocabularyLayout(Layout):
    """That of a DictVectorizer. As there, a column that a record leaves out counts as 0, or as no category."""

    def __init__(self, model: Model) -> None:
        (spec,) = model.signature.inputs.values()
        self._name, self._element, self._inputs = spec.name, DTYPES[spec.datatype], []
        entries = [entry.partition("=") for entry in model.estimator.vocabulary]
        categories: dict[str, list[str]] = {}
        for name, is_category, value in entries:
            categories.setdefault(name, []).extend([value] if is_category else [])
        takes_missing, places = model.estimator.takes_missing, {name: place for place, name in enumerate(categories)}
        columns = [
            Column(name, DTYPES["BYTES"] if values else self._element, takes_missing=takes_missing, categories=values)
            for name, values in categories.items()
        ]
        self._entries = [(places[name], value if is_category else None) for name, is_category, value in entries]
        self._vocabulary = model.estimator.vocabulary
        self._take(columns, is_named=True)

    def names_by_input(self) -> dict[str, Sequence[str]]:
        return {self._name: self._vocabulary}

    def tensors(self, rows: Sequence[Values] | Array) -> Tensors:
        table = np.asarray(rows, self._dtype)
        columns = [table[:, place] if value is None else table[:, place] == value for place, value in self._entries]
        return {self._name: np.array(columns, self._dtype).T.astype(self._element, order="C")}

    def _by_name(self, row: Mapping[Any, Any]) -> list[Any]:
        spelled_out = (str(key).split("=", 1) for key, value in row.items() if "=" in str(key) and value)
        row = dict(spelled_out) | dict(row)
        loose = self._by_key(row)
        if row and not any(key in loose for key in self._keys):
            raise BadInput(f"the row has none of the model's {len(self.names)} columns{self._listing()}")
        return [
            row.get(column.name, loose.get(key, None if column.kind == "O" else 0))
            for column, key in zip(self.columns, self._keys, strict=True)
        ]


def layout_of(model: Model, names: Sequence[str]) -> Layout:
    is_one_map = model.estimator.vocabulary and len(model.signature.inputs) == 1
    return VocabularyLayout(model) if is_one_map else Layout(model, names)


def _column(model: Model, name: str, input_name: str, place: int) -> Column:
    """A trial with a category that no encoder knows shows whether the model fails on one."""
    probe, dtype = model.findings.probe, DTYPES[model.signature.inputs[input_name].datatype]
    categories, is_closed = probe.categories.get((input_name, place), ()) if probe else (), False
    if probe and categories:
        inputs = probe.inputs(1)
        inputs[input_name].flat[place] = max(categories) + ("?" if dtype.kind == "O" else 1)  # type: ignore[operator]
        is_closed = isinstance(attempt(model.session.run, list(model.signature.outputs), inputs), BadInput)
    return Column(name, dtype, takes_missing=model.estimator.takes_missing, categories=categories, is_closed=is_closed)
