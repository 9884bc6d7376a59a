"""What the tasks on text share: splitting it, and batching its sentences by length."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from ranvier.errors import BadInput, SetupError, TooLarge
from ranvier.inputs.features import WordFeatures, pad
from ranvier.inputs.words import Span, split_words
from ranvier.manifest import Manifest
from ranvier.runtime.model import Model
from ranvier.runtime.signature import Array, Tensors
from ranvier.settings import Settings
from ranvier.tasks.base import Task

WORDS_PER_RUN = 512  # padded; more would only fall out of the processor's cache
LENGTH_STEP = 4  # lengths are rounded up, so that sentences of different requests can share a run


class Text(NamedTuple):
    spans: list[Span]
    words: list[str]
    text: str
    was_split_by_user: bool


class Batches(NamedTuple):
    tensors: list[Tensors]
    places: list[tuple[int, int]]  # for each sequence, its run and row


class TextTask(Task[Text]):
    """An input is a text, or a list of words. The model takes word features and ignores padding."""

    def __init__(self, model: Model, manifest: Manifest, settings: Settings) -> None:
        super().__init__(model, manifest, settings)
        self.labels = self.check_labels()
        try:
            self._features = WordFeatures(Tokenizer.from_file(str(model.path.with_name("tokenizer.json"))))
        except Exception as error:  # the library raises a bare Exception
            raise SetupError(f"cannot read tokenizer.json: {error}") from None

    def example(self) -> str:
        return "Ranvier is ready."

    def cost(self, given: Any) -> float:
        return 1e-5 + 1.5e-6 * _characters(given)

    def check_size(self, inputs: Sequence[Any]) -> None:
        total, limit = sum(map(_characters, inputs)), self.settings.max_characters
        if total > limit:
            raise TooLarge(f"the request has {total:,} characters of text; the limit is {limit:,}")

    def read(self, given: str | list[str]) -> Text:
        if isinstance(given, str):
            spans = split_words(given)
            return Text(spans, [given[start:end] for start, end in spans], given, was_split_by_user=False)
        if "" in given:
            raise BadInput(f"token {given.index('')} is empty")
        starts = accumulate((len(word) + 1 for word in given), initial=0)
        spans = [(start, start + len(word)) for start, word in zip(starts, given, strict=False)]
        return Text(spans, given, " ".join(given), was_split_by_user=True)

    def batches(self, sequences: Sequence[Sequence[str]]) -> Batches:
        by_length = defaultdict(list)
        for index, words in enumerate(sequences):
            by_length[-(-len(words) // LENGTH_STEP) * LENGTH_STEP].append(index)
        batches = Batches([], [(0, 0)] * len(sequences))
        for length, indices in by_length.items():
            size = 1 if self.model.signature.unmergeable else max(1, WORDS_PER_RUN // length)
            for start in range(0, len(indices), size):
                chosen = indices[start : start + size]
                for row, index in enumerate(chosen):
                    batches.places[index] = len(batches.tensors), row
                batches.tensors.append({self.input.name: pad([self._features(sequences[i]) for i in chosen], length)})
        return batches


def output_rows(batches: Batches, outputs: list[list[Array]], index: int = 0) -> list[Array]:
    """One output's row for each sequence, in their first order and still padded."""
    return [outputs[run][index][row] for run, row in batches.places]


def _characters(given: Any) -> int:
    if isinstance(given, list):
        return sum(map(len, given)) + max(0, len(given) - 1)
    return len(given) if isinstance(given, str) else 0
