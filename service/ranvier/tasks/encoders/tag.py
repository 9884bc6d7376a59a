"""Tags each of the tokenizer's words by its first token. A long text is read in overlapping windows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ranvier.inputs.tokens import Framed, words_of_tokens
from ranvier.inputs.words import Span
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.encoders.encoder_task import EncoderTask, softmax, windows, word_spans
from ranvier.tasks.schemas import Options
from ranvier.tasks.tag_results import SECONDS_A_TEXT, SECONDS_A_WORD, TagResults
from ranvier.tasks.text_task import output_rows
from ranvier.tasks.word_task import WordTask


class Tokenised(NamedTuple):
    text: str
    spans: list[Span]  # of its words
    first_tokens: list[int]
    windows: list[tuple[slice, Framed]]


class TagWithEncoder(TagResults[Tokenised], EncoderTask[Tokenised]):
    head = "ForTokenClassification"
    fields = WordTask.fields

    def load(self) -> None:
        super().load()
        self.use_labels(self.card.labels)

    def encode(self, given: str | list[str], options: Options) -> Tokenised:
        encoding, text = self.tokens.encode(given), given if isinstance(given, str) else " ".join(given)
        ids, words = encoding.ids, words_of_tokens(encoding)
        firsts = [place for place, word in enumerate(words) if not place or word != words[place - 1]]
        if isinstance(given, str):
            spans = list(word_spans(text, encoding).values())
        else:
            starts = list(accumulate((len(word) + 1 for word in given), initial=0))
            spans = [(starts[words[first]], starts[words[first] + 1] - 1) for first in firsts]
        parts = windows(len(ids), self.longest - self.tokens.marks(1))
        return Tokenised(text, spans, firsts, [(part, self.tokens.framed(ids[part])) for part in parts])

    def plan(self, items: list[Tokenised], options: Options) -> Plan:
        batches = self.batches([framed for item in items for _, framed in item.windows])

        def finish(outputs: list[list[Array]]) -> list[Result]:
            rows = iter(output_rows(batches, outputs))
            return [self._result(item, [next(rows) for _ in item.windows]) for item in items]

        seconds = SECONDS_A_TEXT * len(items) + SECONDS_A_WORD * sum(len(item.spans) for item in items)
        return Plan(batches.tensors, self.outputs[:1], finish, seconds)

    def _result(self, item: Tokenised, rows: Sequence[Array]) -> Result:
        """Two windows part halfway through what they share, so that each token has context on both sides."""
        cuts = [0, *((a.stop + b.start) // 2 for (a, _), (b, _) in pairwise(item.windows)), item.windows[-1][0].stop]
        kept = [
            row[framed.last_start :][start - part.start : stop - part.start]
            for row, (part, framed), (start, stop) in zip(rows, item.windows, pairwise(cuts), strict=True)
        ]
        shares = softmax(np.concatenate(kept)[item.first_tokens])
        tags = [self.labels[index] for index in shares.argmax(axis=1).tolist()]
        return self.tagged(item.text, item.spans, tags, shares.max(axis=1).round(4).tolist())
