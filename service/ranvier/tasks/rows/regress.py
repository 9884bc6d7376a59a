"""Gives a row a number, or several."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from ranvier.runtime.model import Model
from ranvier.runtime.signature import Array
from ranvier.runtime.summaries import MOST_COLUMNS, Features, as_feature
from ranvier.tasks.base import Result
from ranvier.tasks.rows.classify import ClassifyRows
from ranvier.tasks.rows.row_task import RowTask


class Estimate(Struct):
    value: float | list[float]


class RegressRows(RowTask):
    name = manifest_task = "regress-rows"
    default_model = "rows-regressor"
    path = "/v1/rows/regress"
    summary = "Estimate a number from a row of a table."
    result = Estimate
    example_request = {"rows": [[5.1, 3.5, 1.4]]}

    @classmethod
    def suits(cls, model: Model) -> bool:
        first, *_ = model.signature.outputs.values()
        return model.estimator.is_recognised and first.datatype.startswith("FP") and not ClassifyRows.suits(model)

    def load(self) -> None:
        """Exporters often declare one value for a model that gives several, so a trial counts them."""
        super().load()
        self.wanted = self.outputs[:1]
        count = self.model.session.run(self.wanted, self.layout.tensors([tuple(self.example())]))[0].size
        self.table_columns = ("value",) if count == 1 else tuple(f"value_{place + 1}" for place in range(count))

    def answers(self, outputs: list[Array]) -> tuple[Sequence[Array], Array]:
        values = outputs[0].reshape(-1, len(self.table_columns))
        return list(values.T), values

    def results(self, answers: Sequence[Array]) -> list[Result]:
        return [{"value": value} for value in (answers[0] if len(answers) == 1 else np.column_stack(answers))]

    def cells_of(self, result: Result) -> Sequence[object]:
        return list(np.atleast_1d(result["value"]))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return ()

    def result_features(self, results: Sequence[Result]) -> Features:
        columns = np.transpose([self.cells_of(result) for result in results])
        return {f"result: {name}": as_feature(x) for name, x in zip(self.table_columns[:MOST_COLUMNS], columns)}

    def comparison_key(self, result: Result) -> list[str]:
        return [f"{value:.3g}" for value in np.atleast_1d(result["value"])]
