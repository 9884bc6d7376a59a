"""What the tasks on rows share. They work on whole columns, and make a result for each row only at the end."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from io import BufferedReader, BytesIO
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, defstruct

from ranvier.errors import BadInput, RanvierError, TooLarge
from ranvier.inputs.folders import FileOptions
from ranvier.inputs.tables.outline import MOST_FOOTERS
from ranvier.inputs.tables.table import TABLE_SUFFIXES, WORKBOOK_START, Table, read_blocks
from ranvier.runtime.merging import in_parts, join_parts
from ranvier.runtime.signature import Array, Tensors
from ranvier.runtime.summaries import Features, of_input
from ranvier.settings import Settings
from ranvier.tasks.base import Cells, Plan, Result, Task
from ranvier.tasks.rows.layout import Values, layout_of
from ranvier.tasks.schemas import InputField, Options

RUN_ROWS = 1024  # of a file; they bound what a model such as k-NN allocates
SECONDS_A_ROW, SECONDS_A_CELL = 3e-6, 2e-7

# BentoML's client encodes by the first choice alone, and would turn an object into a list of its names.
ROWS = InputField("rows", dict[str, Any] | list[Any], "a row must be a list of values, or an object by column name")


class UploadedRow(NamedTuple):
    """Of a CSV body, which is read before the model is known."""

    table: Table
    number: int


class RowTask(Task[Values]):
    input_count = None
    fields = (ROWS,)
    media_type = "text/csv"
    suffixes = TABLE_SUFFIXES
    table_cells = 100_000

    wanted: tuple[str, ...]  # the outputs to ask for

    @abstractmethod
    def answers(self, outputs: list[Array]) -> tuple[Sequence[Array], Array]:
        """An array for each of `table_columns`, and the model's own numbers for each row."""

    @abstractmethod
    def results(self, answers: Sequence[Array]) -> list[Result]: ...

    @classmethod
    def from_file(cls, content: bytes, charset: str | None, settings: Settings) -> list[UploadedRow]:
        def most_rows(width: int) -> int:
            return min(settings.max_inputs, settings.max_json_numbers // width)

        if content.startswith(WORKBOOK_START):
            raise BadInput("the body is a workbook; send it as CSV, or score it with `ranvier predict`")
        too_large = TooLarge(
            f"the table has over {settings.max_inputs:,} inputs or {settings.max_json_numbers:,} cells"
        )
        if max(map(content.count, b",;\t|\r\n")) > settings.max_json_numbers:
            raise too_large
        try:
            file, options = BufferedReader(BytesIO(content)), FileOptions(encoding=charset)
            table, *more = islice(read_blocks(file, "", options, (), lambda n: most_rows(n) + MOST_FOOTERS + 1), 2)
        except (BadInput, ValueError) as error:
            raise BadInput(f"the table cannot be read: {error}") from None
        if more or len(table.lines) > settings.max_inputs:
            raise too_large
        return [UploadedRow(table, number) for number in range(len(table.lines))]

    @classmethod
    def from_python(cls, given: Any) -> Any:
        if hasattr(given, "keys"):  # also a row of a DataFrame
            return dict(given)
        return ROWS.from_python(given.tolist() if isinstance(given, np.ndarray) else given)

    def from_frame(self, names: Sequence[Any], rows: list[list[Any]], options: FileOptions) -> list[Any]:
        if self.layout.is_named and not all(isinstance(name, int) for name in names):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        return rows

    def header_names(self, options: FileOptions) -> Sequence[str]:
        return self.layout.names if self.layout.is_named else super().header_names(options)

    def places_in(self, table: Table, options: FileOptions) -> Sequence[int]:
        return self.layout.places_in(table, options.text_column)

    def inputs_in_table(self, table: Table) -> list[Any]:
        rows, faults = self.layout.rows_in(table)
        return [BadInput(faults[row]) if row in faults else tuple(values) for row, values in enumerate(rows.tolist())]

    def answer_table(self, table: Table, options: Options) -> tuple[Cells, dict[int, str]]:
        rows, faults = self.layout.rows_in(table)
        if not len(usable := np.setdiff1d(np.arange(len(rows)), list(faults), assume_unique=True)):
            return super().answer_table(table, options)
        try:
            batches = self._batches(rows[usable] if faults else rows, RUN_ROWS)
            answers, numbers = self.answers(join_parts([self.model.session.run(self.wanted, b) for b in batches]))
        except BadInput:  # the row at fault has to be searched for
            return super().answer_table(table, options)
        faults |= {row: self._why_no_answer(rows[row]) for row in usable[_unanswered(numbers)].tolist()}
        spread = np.searchsorted(usable, np.arange(len(rows))).clip(max=len(usable) - 1)
        return [answer[spread] for answer in answers], faults

    def load(self) -> None:
        self.layout = layout_of(self.model, self.manifest.columns)

    def row_schema(self) -> type[Struct] | None:
        if not self.layout.is_named:
            return None
        fields = {f"column_{place}": column for place, column in enumerate(self.layout.columns)}
        names = {field: column.name for field, column in fields.items()}
        return defstruct("Row", [(field, column.schema) for field, column in fields.items()], rename=names)

    def example(self) -> list[Any]:
        return [next(iter(column.categories), "a" if column.kind == "O" else 1) for column in self.layout.columns]

    def example_body(self) -> dict[str, Any]:
        columns, (usual,) = self.layout.columns, self.example_request["rows"]
        fits = len(usual) == len(columns) and all(each.kind == "f" and not each.categories for each in columns)
        row = usual if fits else [True if each.kind == "b" else x for each, x in zip(columns, self.example())]
        return {"rows": [dict(zip(self.layout.names, row)) if self.layout.is_named else row]}

    @classmethod
    def cost(cls, given: Any) -> float:
        cells = given.table.columns if isinstance(given, UploadedRow) else given
        return SECONDS_A_ROW + SECONDS_A_CELL * (0 if isinstance(given, RanvierError) else len(cells))

    def read(self, given: list[Any] | dict[str, Any] | Values) -> Values:
        return given if isinstance(given, tuple) else self.layout.values_of(given)

    def read_each(self, inputs: Sequence[Any]) -> Iterable[Values | RanvierError]:
        if UploadedRow in map(type, inputs):
            tables = {id(given.table): given.table for given in inputs if isinstance(given, UploadedRow)}
            rows = {key: self._uploaded(table) for key, table in tables.items()}
            inputs = [rows[id(x.table)][x.number] if isinstance(x, UploadedRow) else x for x in inputs]
        return super().read_each(inputs)

    def _uploaded(self, table: Table) -> list[Any]:
        try:
            rows = self.inputs_in_table(replace(table, chosen=self.places_in(table, FileOptions())))
        except BadInput as error:
            return [BadInput(f"the table cannot be read: {error}")] * len(table.lines)
        return [BadInput(f"line {n}: {row}") if isinstance(row, BadInput) else row for n, row in zip(table.lines, rows)]

    def plan(self, items: list[Values], options: Options) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            answers, numbers = self.answers(outputs[0] if len(outputs) == 1 else join_parts(outputs))
            results = self.results(answers)
            for row in _unanswered(numbers):
                results[row] = {"error": self._why_no_answer(items[row])}
            return results

        seconds = (SECONDS_A_ROW + SECONDS_A_CELL * len(self.table_columns)) * len(items)
        return Plan(self._batches(items, len(items)), self.wanted, finish, seconds)

    def input_features(self, inputs: Sequence[Any]) -> Features:
        rows = [item for item in self.read_each(inputs) if not isinstance(item, RanvierError)]
        return self.features_of(self.layout.tensors(rows)) if rows else {}

    def features_of(self, tensors: Tensors) -> Features:
        features: Features = {}
        for name, columns in self.layout.names_by_input().items():
            features |= of_input(name, tensors[name].reshape(-1, len(columns)), columns, is_fixed=True)
        return features

    def _batches(self, rows: Sequence[Values] | Array, most: int) -> list[Tensors]:
        tensors, most = self.layout.tensors(rows), 1 if self.model.signature.unmergeable else most
        return [tensors] if len(rows) <= most else in_parts(tensors, most)

    def _why_no_answer(self, row: Sequence[Any]) -> str:
        if missing := self.layout.missing_in(row):
            return f"the model gives no answer while these columns are missing: {', '.join(map(repr, missing[:30]))}"
        return "the model gives no finite answer for this row"


def _unanswered(numbers: Array) -> list[int]:
    is_finite = np.isfinite(numbers)
    return [] if is_finite.all() else np.flatnonzero(~is_finite.all(axis=1)).tolist()
