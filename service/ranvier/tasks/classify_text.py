"""Gives a whole text one label."""

from itertools import accumulate
from typing import Annotated

import numpy as np
from msgspec import Meta

from ranvier.errors import BadInput
from ranvier.inputs.words import in_sequences
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result, with_probabilities
from ranvier.tasks.schemas import AttentionOptions, Label, Truncate
from ranvier.tasks.text_task import output_rows
from ranvier.tasks.word_task import AttentionTable, Text, WordTask, attention_table

SECONDS_A_RESULT, SECONDS_A_TABLE = 1e-5, 8e-5  # to write, for each part of a text


class ClassifyOptions(AttentionOptions, frozen=True, kw_only=True):
    truncate: Truncate = False  # for an encoder; a model of words reads a text of any length


class LabelledText(Label):
    probabilities: dict[str, float]
    words: Annotated[list[str] | None, Meta(description="With `attention`: the words that it is between.")] = None
    attention: list[AttentionTable] | None = None


class ClassifyText(WordTask):
    """A long text is read in parts, and each part's vote counts by its length."""

    name = manifest_task = "classify-text"
    default_model = "sentiment-transformer"
    path = "/v1/text/classify"
    summary = "Label a text, such as by sentiment."
    options = ClassifyOptions
    result = LabelledText
    example_request = {"texts": ["It starts slowly, but the last hour is a joy."]}
    table_columns = ("label", "confidence")

    def read(self, given: str | list[str]) -> Text:
        text = super().read(given)
        if not text.words:
            raise BadInput("the text has no words")
        return text

    def plan(self, items: list[Text], options: AttentionOptions) -> Plan:
        parts = [in_sequences(text.words) for text in items]
        sequences = [words for own in parts for words in own]
        wanted, batches = self.wanted(sequences, options), self.batches(sequences)

        def finish(outputs: list[list[Array]]) -> list[Result]:
            rows = iter(output_rows(batches, outputs))
            votes = (sum([len(words) * next(rows) for words in own]) / sum(map(len, own)) for own in parts)
            results = [with_probabilities(self.labels, np.asarray(probabilities)) for probabilities in votes]
            if "attention" in wanted:
                weights = iter(output_rows(batches, outputs, 1))
                for result, text, own in zip(results, items, parts, strict=True):
                    places = zip(accumulate(map(len, own), initial=0), map(len, own), strict=False)
                    tables = [attention_table(first, length, next(weights)) for first, length in places]
                    result.update(words=text.words, attention=tables)
            return results

        seconds = len(sequences) * (SECONDS_A_TABLE if "attention" in wanted else SECONDS_A_RESULT)
        return Plan(batches.tensors, wanted, finish, seconds)
