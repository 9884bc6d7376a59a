"""What every task has in common. A task owns its route, its schemas, its options and the files that it reads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from msgspec import Struct

from ranvier.errors import BadInput, RanvierError, SetupError, attempt
from ranvier.inputs.folders import TEXT_SUFFIXES, Entry, FileOptions, Named, lines_in
from ranvier.inputs.tables.table import TEXT_NAMES, Table
from ranvier.manifest import Manifest
from ranvier.runtime.model import Model
from ranvier.runtime.signature import DTYPES, Array, Tensors
from ranvier.runtime.summaries import Features, as_feature
from ranvier.settings import Settings
from ranvier.tasks.schemas import InputField, Options

type Result = dict[str, Any]
type Cells = Sequence[Sequence[Any] | Array]  # by column

RESULT_BYTES_A_SECOND = 2e8  # of `finish_seconds`: the memory that results take, as objects and then as JSON


class Plan(NamedTuple):
    """The runs that some inputs need, and how to turn the outputs into their results."""

    batches: Sequence[Tensors]
    outputs: tuple[str, ...]
    finish: Callable[[list[list[Array]]], list[Result]]
    finish_seconds: float  # roughly, with the encoding of the results


class Task[Item](ABC):
    name: ClassVar[str]
    manifest_task: ClassVar[str]  # what the manifest of a model that can do it says
    default_model: ClassVar[str]
    is_encoder: ClassVar[bool] = False  # whether it is set up by a Hugging Face folder
    input_count: ClassVar[int | None] = 1  # of the model, unless any will do

    path: ClassVar[str]  # of its route
    summary: ClassVar[str]
    fields: ClassVar[Sequence[InputField]]
    options: ClassVar[type[Options]] = Options
    required_options: ClassVar[Sequence[str]] = ()
    result: ClassVar[type[Struct]]
    example_request: ClassVar[Mapping[str, Any]]
    media_type: ClassVar[str | None] = None  # of a body that is one file, for `from_file`
    can_draw: ClassVar[bool] = False  # whether its results have `pixels`

    suffixes: ClassVar[Sequence[str]] = TEXT_SUFFIXES  # of the files that `ranvier predict` takes from a folder
    columns: ClassVar[Sequence[str]] = ("label", "confidence")  # of its CSV
    table_cells: ClassVar[int] = 0  # that it takes from a table at a time, if it takes tables
    table_columns: Sequence[str] = ()  # that it adds to a table

    def __init__(self, model: Model, manifest: Manifest, settings: Settings) -> None:
        self.model, self.manifest, self.settings = model, manifest, settings
        if self.input_count not in (None, len(model.signature.inputs)):
            raise SetupError(f"the task '{self.name}' needs a model with {self.input_count} input(s)")
        self.input, *_ = model.signature.inputs.values()
        self.outputs = tuple(model.signature.outputs)
        self.load()

    @classmethod
    def suits(cls, model: Model) -> bool:
        """Whether a model's graph shows that it can do this, so that it needs no manifest."""
        return False

    def load(self) -> None:
        """Reads what the task needs beside the model."""

    @abstractmethod
    def example(self) -> Any:
        """An input that any working model of this task answers."""

    def example_body(self) -> Mapping[str, Any]:
        """A request that this model answers, to show to its callers."""
        return self.example_request

    def option_names(self) -> list[str]:
        """Those that make a difference to this model."""
        applies = {"attention": "attention" in self.model.signature.outputs, "truncate": self.is_encoder}
        return [name for name in self.options.__struct_fields__ if applies.get(name, True)]

    @classmethod
    def from_file(cls, content: bytes, charset: str | None, settings: Settings) -> Sequence[Any]:
        """The inputs that an uploaded file holds, where the task has a `media_type`."""
        raise NotImplementedError

    @classmethod
    def from_python(cls, given: Any) -> Any:
        """An input of `Predictor.predict`, in the form that the route's JSON gives. A second field takes lists."""
        field = cls.fields[-1 if isinstance(given, list | tuple) else 0]
        return field.from_python(given.item() if isinstance(given, np.generic) else given)

    @classmethod
    def from_argument(cls, given: Any) -> Any:
        """An input of the BentoML method. It may have come from the network, so a string never names a file."""
        return cls.from_python(given)

    @classmethod
    def method(cls) -> str:
        """The name of its BentoML method."""
        return cls.name.replace("-", "_")

    def from_frame(self, names: Sequence[Any], rows: list[list[Any]], options: FileOptions) -> list[Any]:
        """The inputs in a DataFrame, for `from_python`."""
        if len(names) != 1:
            raise BadInput(f"the task '{self.name}' takes one column; the table has {len(names)}")
        return [row[0] for row in rows]

    def inputs_in(self, file: Entry, options: FileOptions) -> Iterable[Named]:
        """The inputs that `ranvier predict` finds in a file that is no table, for `from_python`."""
        return lines_in(file, options.encoding)

    def header_names(self, options: FileOptions) -> Sequence[str]:
        """Those by which a table's header may be known."""
        return [options.text_column] if options.text_column and not options.text_column.isdigit() else TEXT_NAMES

    def places_in(self, table: Table, options: FileOptions) -> Sequence[int]:
        """The columns that it takes."""
        return [table.text_place(options.text_column)]

    def inputs_in_table(self, table: Table) -> list[Any]:
        """For `read`: one for each row, or its error."""
        raise NotImplementedError

    def answer_table(self, table: Table, options: Options) -> tuple[Cells, dict[int, str]]:
        """Its `table_columns`, and the errors by row."""
        results = self.answer_each(self.inputs_in_table(table), options)
        blank = [None] * len(self.table_columns)
        cells = list(zip(*(self.cells_of(each) if is_answer(each) else blank for each in results), strict=True))
        return cells, {row: each["error"] for row, each in enumerate(results) if not is_answer(each)}

    def cells_of(self, result: Result) -> Sequence[object]:
        """A result as one row of `table_columns`."""
        return [result[column] for column in self.table_columns]

    def row_schema(self) -> type[Struct] | None:
        """Of an input, where the model makes it more exact than the route does."""
        return None

    def table_rows(self, result: Result) -> Iterable[Result]:
        """A result as rows of `columns`."""
        return [result]

    @classmethod
    @abstractmethod
    def cost(cls, given: Any) -> float:
        """Roughly the seconds that reading this input takes, to keep slow ones off the event loop."""

    @abstractmethod
    def read(self, given: Any) -> Item: ...

    @abstractmethod
    def plan(self, items: list[Item], options: Any) -> Plan: ...

    def can_share_plan(self, options: Any) -> bool:
        """Whether requests with these options may be planned as one. They share the model's runs either way."""
        return not getattr(options, "attention", False)  # its limit is for each request

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        """The labels in a result with their confidence, for metrics."""
        return [(result["label"], result["confidence"])]

    def comparison_key(self, result: Result) -> list[str]:
        """Two versions agree on an input when this is the same."""
        return [label for label, _ in self.verdicts(result)]

    def input_features(self, inputs: Sequence[Any]) -> Features:
        """What to watch for drift in inputs that were answered, with a value for each."""
        return {}

    def result_features(self, results: Sequence[Result]) -> Features:
        """Of a result's verdicts only the middle one counts, since they are not independent."""
        verdicts = [own[len(own) // 2] for result in results if (own := list(self.verdicts(result)))]
        labels, confidences = zip(*verdicts, strict=True) if verdicts else ((), ())
        is_sure = any(each is not None for each in confidences)
        return ({"result: label": as_feature(labels)} if labels else {}) | (
            {"result: confidence": as_feature(confidences)} if is_sure else {}
        )

    def check_size(self, inputs: Sequence[Any]) -> None:
        """Refuses a request that is too large as a whole."""

    def read_each(self, inputs: Sequence[Any]) -> Iterable[Item | RanvierError]:
        return (given if isinstance(given, RanvierError) else attempt(self.read, given) for given in inputs)

    def read_with(self, inputs: Sequence[Any], options: Options) -> Iterable[Item | RanvierError]:
        """For a task whose options bear on how an input is read."""
        return self.read_each(inputs)

    def read_all(self, inputs: Sequence[Any], options: Options) -> list[Item | RanvierError]:
        """One request's items, with its error in place of an unusable input. Raises the first if none is usable."""
        self.check_size(inputs)
        items = list(self.read_with(inputs, options))
        if isinstance(items[0], RanvierError) and all(isinstance(item, RanvierError) for item in items):
            raise type(items[0])(str(items[0]))
        return items

    def plan_all(self, items: Sequence[Item | RanvierError], options: Options) -> Plan:
        usable = [item for item in items if not isinstance(item, RanvierError)]
        plan = self.plan(usable, options)
        if len(usable) == len(items):
            return plan

        def finish(outputs: list[list[Array]]) -> list[Result]:
            answers = iter(plan.finish(outputs))
            return [{"error": str(item)} if isinstance(item, RanvierError) else next(answers) for item in items]

        return plan._replace(finish=finish)

    def predict(self, inputs: Sequence[Any], options: Options) -> list[Result]:
        """In the calling thread, with no queue."""
        plan = self.plan_all(self.read_all(inputs, options), options)
        return plan.finish([self.model.session.run(plan.outputs, batch) for batch in plan.batches])

    def answer_each(self, inputs: Sequence[Any], options: Options) -> list[Result]:
        """As `predict`, but any failure is the result of the input that causes it."""
        if all(isinstance(given, RanvierError) for given in inputs):
            return [{"error": str(error)} for error in inputs]
        try:
            return self.predict(inputs, options)
        except RanvierError as error:
            if (middle := len(inputs) // 2) == 0:
                return [{"error": str(error)}]
        return self.answer_each(inputs[:middle], options) + self.answer_each(inputs[middle:], options)

    def warm(self) -> None:
        options = self.options(**{name: self.example_request[name] for name in self.required_options})
        try:
            (_,) = self.predict([self.example()], options)
        except Exception as error:
            raise SetupError(f"the model does not fit the task '{self.name}': {error}") from error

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


def as_list(inputs: Iterable[Any]) -> list[Any]:
    if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
        raise BadInput("expected a list of inputs; for one input, list it alone")
    return list(inputs)


def as_numbers(given: Any) -> Array:
    try:
        array = np.asarray(given, np.float32)
    except TypeError, ValueError:
        raise BadInput("expected an array of numbers") from None
    if not np.isfinite(array).all():
        raise BadInput("a number is missing or infinite")
    return array


def is_answer(result: Result) -> bool:
    """As opposed to the error of an unusable input. A reconstruction has an `error` too, but as a number."""
    return not isinstance(result.get("error"), str)


def rows_of(outputs: list[list[Array]], index: int = 0) -> list[Array]:
    """One output's rows, through all the runs in order."""
    return [row for run in outputs for row in run[index]]


def best_label(labels: Sequence[str], probabilities: Array) -> Result:
    best = int(probabilities.argmax())
    return {"label": labels[best], "confidence": round(float(probabilities[best]), 6)}


def with_probabilities(labels: Sequence[str], probabilities: Array) -> Result:
    shares = probabilities.astype(np.float64).round(6).tolist()
    return best_label(labels, probabilities) | {"probabilities": dict(zip(labels, shares, strict=True))}
