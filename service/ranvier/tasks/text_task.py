"""What the tasks on text share: its limit, and batching its sentences by length."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, ClassVar, NamedTuple

from tokenizers import Tokenizer

from ranvier.errors import BadInput, SetupError, TooLarge
from ranvier.inputs.decoding import as_text
from ranvier.inputs.folders import TEXT_SUFFIXES, Entry, FileOptions, Named, lines_in
from ranvier.inputs.tables.table import TABLE_SUFFIXES, Table
from ranvier.runtime.signature import Array, Tensors
from ranvier.runtime.summaries import Features, of_texts
from ranvier.settings import Settings
from ranvier.tasks.base import Task
from ranvier.tasks.schemas import InputField

TEXTS = InputField("texts", str, "a text must be a string")


class Batches(NamedTuple):
    tensors: list[Tensors]
    places: list[tuple[int, int]]  # for each sequence, its run and row


class TextTask[Item](Task[Item]):
    """An input is a text, or a list of words."""

    media_type = "text/plain"
    suffixes = (*TEXT_SUFFIXES, *TABLE_SUFFIXES)
    table_cells = 1000
    seconds_a_character: ClassVar[float] = 1.5e-6  # to read

    @classmethod
    def from_file(cls, content: bytes, charset: str | None, settings: Settings) -> list[str]:
        return [as_text(content, charset)]

    def from_frame(self, names: Sequence[Any], rows: list[list[Any]], options: FileOptions) -> list[Any]:
        columns: list[Sequence[str]] = [[str(cell or "") for cell in column] for column in zip(*rows, strict=True)]
        place = Table("", list(map(str, names)), (), columns).text_place(options.text_column) if len(names) > 1 else 0
        return [row[place] or "" for row in rows]

    def inputs_in(self, file: Entry, options: FileOptions) -> Iterable[Named]:
        if options.by_line:
            return lines_in(file, options.encoding)
        return [(file.name, as_text(file.read(), options.encoding))]

    def inputs_in_table(self, table: Table) -> list[Any]:
        texts = table.columns[table.chosen[0]]
        return [BadInput(table.faults[row]) if row in table.faults else str(text) for row, text in enumerate(texts)]

    @classmethod
    def cost(cls, given: Any) -> float:
        return 1e-5 + cls.seconds_a_character * _characters(given)

    def input_features(self, inputs: Sequence[Any]) -> Features:
        return of_texts("text", [given if isinstance(given, str) else " ".join(given) for given in inputs])

    def most_characters(self) -> int:
        return self.settings.max_characters

    def check_size(self, inputs: Sequence[Any]) -> None:
        total, limit = sum(map(_characters, inputs)), self.most_characters()
        if total > limit:
            raise TooLarge(f"the request has {total:,} characters of text; the limit is {limit:,}")

    def check_attention(self, numbers: int) -> None:
        if numbers > self.settings.max_json_numbers:
            raise TooLarge(f"the attention weights would be over {self.settings.max_json_numbers:,} numbers")

    def tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_str(self.text_of("tokenizer.json"))
        except Exception as error:  # the library raises a bare Exception
            raise SetupError(f"cannot read tokenizer.json: {error}") from None

    def room(self, wanted: int) -> int:
        """The padded items in one run; none beside the first where rows would affect each other."""
        return 0 if self.model.signature.unmergeable else wanted


def in_runs[Sentence: Sized](
    sequences: Sequence[Sentence], step: int, room: int, stack: Callable[[list[Sentence], int], Tensors]
) -> Batches:
    """Sequences whose lengths round up to the same multiple of `step` go together."""
    by_length = defaultdict(list)
    for index, sequence in enumerate(sequences):
        by_length[-(-len(sequence) // step) * step].append(index)
    batches = Batches([], [(0, 0)] * len(sequences))
    for length, indices in by_length.items():
        size = max(1, room // length)
        for start in range(0, len(indices), size):
            chosen = indices[start : start + size]
            for row, index in enumerate(chosen):
                batches.places[index] = len(batches.tensors), row
            batches.tensors.append(stack([sequences[index] for index in chosen], length))
    return batches


def output_rows(batches: Batches, outputs: list[list[Array]], index: int = 0) -> list[Array]:
    """One output's row for each sequence, in their first order and still padded."""
    return [outputs[run][index][row] for run, row in batches.places]


def _characters(given: Any) -> int:
    if isinstance(given, list):
        return sum(map(len, given)) + max(0, len(given) - 1)
    return len(given) if isinstance(given, str) else 0
