"""Gives a row one label."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from ranvier.errors import SetupError
from ranvier.runtime.model import Model
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Result
from ranvier.tasks.rows.row_task import RowTask

_SUM_TOLERANCE = 1e-3


class LabelledRow(Struct):
    label: str
    confidence: Annotated[float | None, Meta(description="Null where the model gives no probabilities.")]
    probabilities: dict[str, float] | None


class ClassifyRows(RowTask):
    """The model gives probabilities, its own choice of label, or both, in any order."""

    name = manifest_task = "classify-rows"
    default_model = "iris-perceptron"
    path = "/v1/rows/classify"
    summary = "Label a row of a table."
    result = LabelledRow
    example_request = {"rows": [[5.1, 3.5, 1.4, 0.2]]}

    @classmethod
    def suits(cls, model: Model) -> bool:
        return model.estimator.is_recognised and bool(model.estimator.classes or _label_output(model))

    def load(self) -> None:
        super().load()
        signature, chosen = self.model.signature, _label_output(self.model)
        scores = [name for name, spec in signature.outputs.items() if spec.datatype.startswith("FP")][:1]
        own = list(self.model.estimator.classes)
        self._labels = self.manifest.labels or [*signature.labels.get(next(iter(scores), ""), own)]
        self._places = {name: place for place, name in enumerate(own)}
        if scores:
            width = signature.outputs[scores[0]].stated_shape[-1]
            if self.manifest.labels and width not in (-1, len(self._labels)):
                raise SetupError(f"manifest.json has {len(self._labels)} labels; the model scores {width}")
        if not (self._labels or chosen):
            raise SetupError("manifest.json has no labels")
        self._has_probabilities = bool(scores) and (not chosen or self._sums_to_one(scores[0]))
        self._has_choice, self.wanted = bool(chosen), (*scores, *chosen)
        self._names = np.array(self._labels, object)
        shares = (f"probability_{label}" for label in self._labels)
        self.table_columns = ("label", "confidence", *shares) if self._has_probabilities else ("label",)

    def answers(self, outputs: list[Array]) -> tuple[Sequence[Array], Array]:
        """The model's own choice wins: an SVM's may differ from its likeliest label."""
        scores = outputs[0].reshape(len(outputs[0]), -1)
        numbers = scores if scores.dtype.kind == "f" else np.zeros((len(scores), 0))
        if not self._has_choice:
            best = scores.argmax(axis=1)
        else:
            chosen = list(map(str, outputs[-1].ravel().tolist()))
            if not self._places:
                return [np.array(chosen, object)], numbers
            best = np.array([self._places[name] for name in chosen])
        if not self._has_probabilities:
            return [self._names[best]], numbers
        probabilities = scores.astype(np.float64).round(6).clip(0, 1) + 0.0  # a sum of floats may give -0 or 1.0000001
        return [self._names[best], probabilities[np.arange(len(best)), best], *probabilities.T], numbers

    def results(self, answers: Sequence[Array]) -> list[Result]:
        if not self._has_probabilities:
            return [{"label": label, "confidence": None, "probabilities": None} for label in answers[0].tolist()]
        labels = self._labels
        return [
            {"label": row[0], "confidence": row[1], "probabilities": dict(zip(labels, row[2:]))}
            for row in zip(*[answer.tolist() for answer in answers])
        ]

    def cells_of(self, result: Result) -> Sequence[object]:
        shares = result["probabilities"]
        return [result["label"], result["confidence"], *shares.values()] if shares else [result["label"]]

    def _sums_to_one(self, output: str) -> bool:
        """An SVM may give margins in place of probabilities, and k-means distances."""
        if not ((probe := self.model.findings.probe) and self._places):
            return bool(self._places)
        (scores,) = self.model.session.run([output], probe.inputs(1))
        return (
            scores.size == len(self._labels)
            and scores.min() > -_SUM_TOLERANCE
            and abs(scores.sum() - 1) < _SUM_TOLERANCE
        )


def _label_output(model: Model) -> list[str]:
    """Its name, if the model has one."""
    outputs = model.signature.outputs.values() if model.estimator.is_recognised else ()
    return [spec.name for spec in outputs if not spec.datatype.startswith("FP") and spec.stated_shape[1:] in ([], [1])][
        :1
    ]
