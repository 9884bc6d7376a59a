"""Gives a row of measurements one label."""

from typing import Any

import numpy as np

from ranvier.errors import BadInput
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Options, Result, Task, Work, best_label, rows_of


class ClassifyRows(Task[Array]):
    name = "classify-rows"
    default_model = "iris-perceptron"

    def load(self) -> None:
        self._labels, self._width = self.check_labels(), self.input.stated_shape[-1]

    def example(self) -> Array:
        return np.ones(self._width)

    def cost(self, given: Any) -> float:
        return 5e-6

    def read(self, given: Array) -> Array:
        if given.shape != (self._width,):
            columns = f" ({', '.join(self.manifest.columns)})" if self.manifest.columns else ""
            raise BadInput(f"the row has shape {list(given.shape)}; expected {self._width} numbers{columns}")
        if not abs(given.item(np.abs(given).argmax())) < 1e30:  # `max` takes four times as long on a short row
            raise BadInput("the row has a number that is missing or too large")
        return given

    def plan(self, items: list[Array], options: Options) -> Work:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            return [best_label(self._labels, probabilities) for probabilities in rows_of(outputs)]

        return Work(self.runs_of(np.array(items)), self.outputs[:1], finish, 3e-6 * len(items))
