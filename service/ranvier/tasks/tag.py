"""Gives each word a tag: its part of speech, or its place in a name."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from ranvier.inputs.words import LONGEST_SEQUENCE, split_sentences
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.entities import EntityScheme, entity_spans, is_iob2
from ranvier.tasks.schemas import AttentionOptions
from ranvier.tasks.text_task import output_rows
from ranvier.tasks.word_task import AttentionTable, Text, WordTask, attention_table

CONTEXT = 16  # words that the windows over a very long sentence read beyond the part that each tags
PARTS_AT_ONCE = 1000
SECONDS_A_TEXT, SECONDS_A_WORD = 1e-5, 2e-6  # to write; attention doubles the second


class Span(Struct):
    text: str
    start: Annotated[int, Meta(description="In Unicode code points.")]
    end: int


class Token(Span):
    tag: str
    confidence: float


class Entity(Span):
    label: str


class TaggedText(Struct):
    tokens: list[Token]
    entities: list[Entity] | None = None
    attention: Annotated[list[AttentionTable] | None, Meta(description="One square table for each sentence.")] = None


class Window(NamedTuple):
    """Positions count words in the whole text."""

    read: slice
    tagged: slice
    starts_sentence: bool


class Tag(WordTask):
    name = manifest_task = "tag"
    default_model = "pos-transformer"
    path = "/v1/text/tag"
    summary = "Tag parts of speech or entities."
    result = TaggedText
    columns = ("text", "tag", "confidence", "start", "end")

    def table_rows(self, result: Result) -> Iterable[Result]:
        tokens: list[Result] = result["tokens"]
        return tokens

    def load(self) -> None:
        super().load()
        self._entities = EntityScheme(self.labels) if is_iob2(self.labels) else None
        self.table_columns = ("entities",) if self._entities else ("tags",)

    def cells_of(self, result: Result) -> Sequence[object]:
        if self._entities:
            return ["; ".join(f"{entity['text']} ({entity['label']})" for entity in result["entities"])]
        return [" ".join(f"{token['text']}/{token['tag']}" for token in result["tokens"])]

    def plan(self, items: list[Text], options: AttentionOptions) -> Plan:
        windows = [list(_windows(text)) for text in items]
        sequences = [text.words[window.read] for text, own in zip(items, windows, strict=True) for window in own]
        wanted, batches = self.wanted(sequences, options), self.batches(sequences)

        def finish(outputs: list[list[Array]]) -> list[Result]:
            rows = iter(output_rows(batches, outputs))
            results = [
                self._result(text, own, islice(rows, len(own))) for text, own in zip(items, windows, strict=True)
            ]
            if "attention" in wanted:
                weights = iter(output_rows(batches, outputs, 1))
                for result, own in zip(results, windows, strict=True):
                    result["attention"] = [
                        attention_table(read.start, read.stop - read.start, next(weights)) for read, *_ in own
                    ]
            return results

        seconds = SECONDS_A_TEXT * len(items) + SECONDS_A_WORD * sum(map(len, sequences)) * len(wanted)
        return Plan(batches.tensors, wanted, finish, seconds)

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return ((token["tag"], token["confidence"]) for token in result["tokens"])

    def _result(self, text: Text, windows: list[Window], rows: Iterable[Array]) -> Result:
        if not windows:
            return {"tokens": [], "entities": []} if self._entities else {"tokens": []}
        parts = [
            row[tagged.start - read.start : tagged.stop - read.start]
            for (read, tagged, _), row in zip(windows, rows, strict=True)
        ]
        probabilities = _joined(parts)
        best = probabilities.argmax(axis=1)
        if self._entities:
            self._entities.repair(best, probabilities, [w.tagged.start for w in windows if w.starts_sentence])
        confidences = probabilities[np.arange(len(best)), best].astype(np.float64).round(4).tolist()
        tags = [self.labels[index] for index in best.tolist()]
        result: Result = {
            "tokens": [
                {"text": word, "tag": tag, "confidence": confidence, "start": start, "end": end}
                for word, tag, confidence, (start, end) in zip(text.words, tags, confidences, text.spans, strict=True)
            ]
        }
        if self._entities:
            places = [(text.spans[first][0], text.spans[last][1], label) for first, last, label in entity_spans(tags)]
            result["entities"] = [
                {"text": text.text[start:end], "label": label, "start": start, "end": end}
                for start, end, label in places
            ]
        return result


def _joined(parts: list[Array]) -> Array:
    """In two steps where they are many, since one call holds the GIL until it is done."""
    if len(parts) > PARTS_AT_ONCE:
        parts = [np.concatenate(parts[start : start + PARTS_AT_ONCE]) for start in range(0, len(parts), PARTS_AT_ONCE)]
    return np.concatenate(parts)


def _windows(text: Text) -> Iterator[Window]:
    sentences = [text.spans] if text.was_split_by_user else split_sentences(text.text, text.spans)
    first = 0
    for sentence in filter(None, sentences):
        end = first + len(sentence)
        stride = len(sentence) if len(sentence) <= LONGEST_SEQUENCE else LONGEST_SEQUENCE - 2 * CONTEXT
        for start in range(first, end, stride):
            read = slice(max(first, start - CONTEXT), min(end, start + stride + CONTEXT))
            yield Window(read, slice(start, min(end, start + stride)), start == first)
        first = end
