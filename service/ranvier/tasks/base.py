"""What every task has in common: each input is read alone, so one bad input spoils only its own result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ranvier.errors import RanvierError, SetupError
from ranvier.inputs.subwords import WIDEST_BEAM
from ranvier.manifest import Manifest
from ranvier.runtime.model import Model
from ranvier.runtime.signature import DTYPES, Array, Tensors
from ranvier.settings import Settings

Result: TypeAlias = dict[str, Any]
Item = TypeVar("Item")

MOST_TOP = 100


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    model: str | None = Field(
        default=None, max_length=255, description="Which model; the task's default when left out."
    )
    version: str | None = Field(default=None, max_length=20, description="Which version; as routed when left out.")
    preview: bool = Field(default=False, description="Add the 28x28 image that the model saw.")
    attention: bool = Field(default=False, description="Add the attention weights, on models that have them.")
    beam: int = Field(default=4, ge=1, le=WIDEST_BEAM, description="How many translations a search keeps in hand.")
    top: int = Field(default=10, ge=1, le=MOST_TOP, description="How many similar words to give.")
    seed: int | None = Field(default=None, ge=0, lt=1 << 63, description="The same seed draws the same digits.")


class Work(NamedTuple):
    """The runs that a request needs, and how to turn their outputs into its results."""

    batches: Sequence[Tensors]
    outputs: tuple[str, ...]
    finish: Callable[[list[list[Array]]], list[Result]]
    finish_seconds: float  # roughly, with the encoding of the results


class Task(ABC, Generic[Item]):
    name: ClassVar[str]
    default_model: ClassVar[str]
    input_count: ClassVar[int] = 1

    def __init__(self, model: Model, manifest: Manifest, settings: Settings) -> None:
        self.model, self.manifest, self.settings = model, manifest, settings
        if len(model.signature.inputs) != self.input_count:
            raise SetupError(f"the task '{self.name}' needs a model with {self.input_count} input(s)")
        self.input, *_ = model.signature.inputs.values()
        self.outputs = tuple(model.signature.outputs)
        self.load()

    def load(self) -> None:
        """Reads what the task needs beside the model."""

    @abstractmethod
    def example(self) -> Any:
        """An input that any working model of this task answers."""

    @abstractmethod
    def cost(self, given: Any) -> float:
        """Roughly the seconds that reading this input takes, to keep slow ones off the event loop."""

    @abstractmethod
    def read(self, given: Any) -> Item: ...

    @abstractmethod
    def plan(self, items: list[Item], options: Options) -> Work: ...

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        """The labels in a result with their confidence, for metrics."""
        return [(result["label"], result["confidence"])]

    def comparison_key(self, result: Result) -> list[str]:
        """Two versions agree on an input when this is the same."""
        return [label for label, _ in self.verdicts(result)]

    def check_size(self, inputs: Sequence[Any]) -> None:
        """Refuses a request that is too large as a whole."""

    def prepare(self, inputs: Sequence[Any], options: Options) -> Work:
        self.check_size(inputs)
        items: list[Item] = []
        errors: dict[int, RanvierError] = {}
        for index, given in enumerate(inputs):
            try:
                if isinstance(given, RanvierError):  # it could not even be decoded
                    raise given
                items.append(self.read(given))
            except RanvierError as error:
                errors[index] = type(error)(str(error))  # without the traceback, which holds the input
        if not items:
            raise errors.pop(0)
        work = self.plan(items, options)
        if not errors:
            return work

        def finish(outputs: list[list[Array]]) -> list[Result]:
            answers = iter(work.finish(outputs))
            return [
                {"error": str(errors[i])} if i in errors else next(answers) for i in range(len(items) + len(errors))
            ]

        return work._replace(finish=finish)

    def predict(self, inputs: Sequence[Any], options: Options) -> list[Result]:
        """In the calling thread, with no queue."""
        work = self.prepare(inputs, options)
        return work.finish([self.model.session.run(work.outputs, batch) for batch in work.batches])

    def warm(self) -> None:
        try:
            self.predict([self.example()], Options())
        except Exception as error:
            raise SetupError(f"the model does not fit the task '{self.name}' in its manifest: {error}") from error

    def runs_of(self, rows: Array) -> list[Tensors]:
        """One run for all the rows, or one for each where the model would let them affect each other."""
        rows = rows.astype(DTYPES[self.input.datatype], copy=False)
        parts = np.split(rows, len(rows)) if self.model.signature.unmergeable else [rows]
        return [{self.input.name: part} for part in parts]

    def text_of(self, file: str) -> str:
        try:
            return self.model.path.with_name(file).read_text(encoding="utf-8")
        except (OSError, UnicodeError) as error:
            raise SetupError(f"cannot read {file}: {error}") from None

    def check_labels(self) -> list[str]:
        classes = self.model.signature.outputs[self.outputs[0]].stated_shape[-1]
        if not self.manifest.labels or classes not in (-1, len(self.manifest.labels)):
            raise SetupError(f"manifest.json has {len(self.manifest.labels)} labels; the model scores {classes}")
        return self.manifest.labels


def is_answer(result: Result) -> bool:
    """As opposed to the error of an unusable input. A reconstruction has an `error` too, but as a number."""
    return not isinstance(result.get("error"), str)


def rows_of(outputs: list[list[Array]], index: int = 0) -> list[Array]:
    """One output's rows, through all the runs in order."""
    return [row for run in outputs for row in run[index]]


def best_label(labels: Sequence[str], probabilities: Array) -> Result:
    best = int(probabilities.argmax())
    return {"label": labels[best], "confidence": round(float(probabilities[best]), 6)}
