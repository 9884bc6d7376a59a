"""Gives a row of measurements one label."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ranvier.errors import BadInput, attempt
from ranvier.inputs.folders import Entry, Named, as_text
from ranvier.inputs.tables import as_number, numbers_in, read_table
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result, Task, as_numbers, best_label, rows_of
from ranvier.tasks.schemas import InputField, Label, Options

LARGEST_NUMBER = 1e30  # leaves the model room to scale it within float32


class ClassifyRows(Task[list[float]]):
    name = manifest_task = "classify-rows"
    default_model = "iris-perceptron"
    path = "/v1/rows/classify"
    summary = "Label a row of numbers."
    fields = (InputField("rows", list[float], "a row must be a list of numbers"),)
    result = Label
    example_request = {"rows": [[5.1, 3.5, 1.4, 0.2]]}
    suffixes = (".csv", ".tsv")

    @classmethod
    def from_python(cls, given: Any) -> Any:
        return super().from_python(as_numbers(given).tolist())

    def inputs_in(self, file: Entry, *, by_line: bool) -> Iterable[Named]:
        """Under a header, the model's columns are found by name, in any order and among any others."""
        rows, columns = read_table(as_text(file.read()), file.name), self.manifest.columns
        chosen = list(range(len(rows[0].cells)))
        if all(as_number(cell) is None for cell in rows[0].cells):
            header = [cell.casefold() for cell in rows.pop(0).cells]
            if missing := [column for column in columns if column.casefold() not in header]:
                raise BadInput(f"its header has no column '{missing[0]}'; the model takes {', '.join(columns)}")
            chosen = [header.index(column.casefold()) for column in columns] or chosen
        return ((f"{file.name}:{row.line}", attempt(numbers_in, row, chosen, file.name)) for row in rows)

    def load(self) -> None:
        self._labels, self._width = self.check_labels(), self.input.stated_shape[-1]

    def example(self) -> list[float]:
        return [1.0] * self._width

    @classmethod
    def cost(cls, given: Any) -> float:
        return 5e-6

    def read(self, given: list[float]) -> list[float]:
        if len(given) != self._width:
            columns = f" ({', '.join(self.manifest.columns)})" if self.manifest.columns else ""
            raise BadInput(f"the row has {len(given):,} numbers; expected {self._width} numbers{columns}")
        if max(map(abs, given)) > LARGEST_NUMBER:
            raise BadInput("the row has a number that is too large")
        return given

    def plan(self, items: list[list[float]], options: Options) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            return [best_label(self._labels, probabilities) for probabilities in rows_of(outputs)]

        return Plan(self.runs_of(np.array(items)), self.outputs[:1], finish, 3e-6 * len(items))
