"""Names the digit in an image."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from ranvier.inputs.digits import normalise
from ranvier.inputs.ink import Gray
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result, rows_of
from ranvier.tasks.image_task import ImageTask, PreviewOptions, as_preview, result_seconds
from ranvier.tasks.schemas import Attention


class DigitOptions(PreviewOptions, frozen=True, kw_only=True):
    attention: Attention = False


class Digit(Struct, kw_only=True):
    digit: Annotated[int | None, Meta(description="null when the image holds no digit.")]
    confidence: float
    label: Annotated[str | None, Meta(description="On models with labels other than digits.")] = None
    preview: list[list[float]] | None = None


class ClassifiedDigit(Digit, kw_only=True):
    probabilities: list[float]
    attention: Annotated[list[list[float]] | None, Meta(description="From patch to patch, row by row.")] = None


class ClassifyDigits(ImageTask[Gray | None]):
    """The model gives a probability for each label and, optionally, that of `no_digit` being there at all."""

    name = manifest_task = "classify-digits"
    default_model = "digits-cnn"
    path = "/v1/digits/classify"
    summary = "Name a digit."
    options = DigitOptions
    result = ClassifiedDigit
    columns = ("digit", "label", "confidence")

    def load(self) -> None:
        self.labels = self.check_labels()
        self._digits = [int(label) if label in list("0123456789") else None for label in self.labels]
        self._has_own_labels = None in self._digits
        self._has_attention = "attention" in self.outputs
        self.outputs = (self.outputs[0], "no_digit") if "no_digit" in self.outputs else self.outputs[:1]

    def judge(self, outputs: list[list[Array]]) -> list[Result]:
        results = []
        for run in outputs:  # a whole run at a time, since NumPy is slow on one short row
            is_none = (
                run[1] > self.manifest.no_digit_threshold if len(self.outputs) > 1 else np.zeros(len(run[0]), bool)
            )
            verdicts = zip(run[0], run[0].argmax(axis=1).tolist(), is_none.ravel().tolist(), strict=True)
            results += [self.answer(row, None if has_none else best) for row, best, has_none in verdicts]
        return results

    def answer(self, probabilities: Array, best: int | None) -> Result:
        result = {
            "digit": None if best is None else self._digits[best],
            "confidence": 0.0 if best is None else probabilities[best],
            "probabilities": probabilities,
        }
        if self._has_own_labels:
            result["label"] = None if best is None else self.labels[best]
        return result

    @classmethod
    def method(cls) -> str:
        return "classify"

    def read(self, given: Any) -> Gray | None:
        return normalise(self.gray(given))

    def plan(self, items: list[Gray | None], options: DigitOptions) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            answers = iter(self.judge(outputs))
            results = [self._blank() if frame is None else next(answers) for frame in items]
            if options.preview:
                for result, frame in zip(results, items, strict=True):
                    result["preview"] = as_preview(frame)
            if with_attention:
                inked = (result for result, frame in zip(results, items, strict=True) if frame is not None)
                for result, weights in zip(inked, rows_of(outputs, -1), strict=True):
                    result["attention"] = weights.round(4)
            return results

        frames = [frame for frame in items if frame is not None]
        with_attention = options.attention and self._has_attention
        wanted = (*self.outputs, "attention") if with_attention else self.outputs
        return Plan(self.batches(frames), wanted, finish, result_seconds(len(items), options.preview or with_attention))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        label = result.get("label", result["digit"])
        return [("none", None) if label is None else (str(label), result["confidence"])]

    def _blank(self) -> Result:
        return self.answer(np.full(len(self.labels), 1 / len(self.labels), np.float32), None)
