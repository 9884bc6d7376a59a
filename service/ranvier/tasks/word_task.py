"""What the tasks that read a text word by word share."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Struct

from ranvier.errors import BadInput
from ranvier.inputs.features import ORGANISATIONS, WordFeatures, pad
from ranvier.inputs.terms import TermCounts
from ranvier.inputs.words import Span, split_words
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Result
from ranvier.tasks.schemas import AttentionOptions, InputField
from ranvier.tasks.text_task import TEXTS, Batches, TextTask, in_runs

WORDS_PER_RUN = 512  # padded; more would only fall out of the processor's cache
LENGTH_STEP = 4  # lengths are rounded up, so that sentences of different requests can share a run

TOKENS = InputField("tokens", list[str], "in place of texts, tokens must be sentences, each a list of strings")

_by_checksum: WeakValueDictionary[str, WordFeatures] = WeakValueDictionary()  # models often share a vocabulary


class Text(NamedTuple):
    spans: list[Span]
    words: list[str]
    text: str
    was_split_by_user: bool


class AttentionTable(Struct):
    first_token: int
    weights: list[list[float]]


class WordTask(TextTask[Text]):
    """The model takes a row of ids for each word, and ignores padding."""

    fields = (TEXTS, TOKENS)
    options = AttentionOptions

    def load(self) -> None:
        self.labels = self.check_labels()
        self.has_marks = ORGANISATIONS in self.manifest.sha256
        self._describe = self._describer()

    def example(self) -> str:
        return "Ranvier is ready."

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
        described = list(map(self._describe, sequences))
        return in_runs(described, LENGTH_STEP, self.room(WORDS_PER_RUN), lambda *rows: {self.input.name: pad(*rows)})

    def wanted(self, sequences: Sequence[Sequence[str]], options: AttentionOptions) -> tuple[str, ...]:
        """The outputs to ask for."""
        if not (options.attention and "attention" in self.outputs):
            return self.outputs[:1]
        self.check_attention(sum(len(words) ** 2 for words in sequences))
        return self.outputs[0], "attention"

    def _describer(self) -> Callable[[Sequence[str]], Array]:
        if self.manifest.preparation == "term-counts":
            return TermCounts(self.text_of("terms.txt").split("\n"))
        checksum = "" if self.has_marks else self.manifest.sha256.get("tokenizer.json", "")
        organisations = self.text_of(ORGANISATIONS).split("\n") if self.has_marks else []
        features = _by_checksum.get(checksum) or WordFeatures(self.tokenizer(), organisations)
        if checksum:
            _by_checksum[checksum] = features
        if self.manifest.preparation == "lower-case-word-features":
            return lambda words: features([word.lower() for word in words])
        return features


def attention_table(first_token: int, words: int, weights: Array) -> Result:
    return {"first_token": first_token, "weights": np.ascontiguousarray(weights[:words, :words]).round(4)}
