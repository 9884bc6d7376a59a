"""Gives a whole text one label."""

import numpy as np

from ranvier.errors import BadInput
from ranvier.inputs.words import in_sequences
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Options, Result, Work, best_label
from ranvier.tasks.text_task import Text, TextTask, output_rows


class ClassifyText(TextTask):
    """A long text is read in parts, and each part's vote counts by its length."""

    name = "classify-text"
    default_model = "sentiment-transformer"

    def read(self, given: str | list[str]) -> Text:
        text = super().read(given)
        if not text.words:
            raise BadInput("the text has no words")
        return text

    def plan(self, items: list[Text], options: Options) -> Work:
        parts = [in_sequences(text.words) for text in items]
        batches = self.batches([words for own in parts for words in own])

        def finish(outputs: list[list[Array]]) -> list[Result]:
            rows = iter(output_rows(batches, outputs))
            votes = (np.average([next(rows) for _ in own], axis=0, weights=list(map(len, own))) for own in parts)
            return [best_label(self.labels, probabilities) for probabilities in votes]

        return Work(batches.tensors, self.outputs[:1], finish, 2e-5 * len(batches.places))
