"""Gives each word a tag: its part of speech, or its place in a name."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.entities import EntityScheme, begun_after_gaps
from ranvier.tasks.schemas import AttentionOptions
from ranvier.tasks.tag_results import SECONDS_A_TEXT, SECONDS_A_WORD, TagResults
from ranvier.tasks.text_task import output_rows
from ranvier.tasks.windows import Reading, Window, reading_of
from ranvier.tasks.word_task import Text, WordTask, attention_table

PARTS_AT_ONCE = 1000


class Tag(TagResults[Text], WordTask):
    default_model = "pos-transformer"

    def load(self) -> None:
        super().load()
        self.use_labels(self.labels)
        self._entities = EntityScheme(self.labels) if self.has_entities else None

    def plan(self, items: list[Text], options: AttentionOptions) -> Plan:
        skips_emoji = self.manifest.emoji_tag is not None
        readings = [reading_of(text, skips_emoji=skips_emoji, marks_lines=self.has_marks) for text in items]
        sequences = [words[window.read] for words, _, windows in readings for window in windows]
        wanted, batches = self.wanted(sequences, options), self.batches(sequences)

        def finish(outputs: list[list[Array]]) -> list[Result]:
            rows = iter(output_rows(batches, outputs))
            results = [
                self._result(text, own, islice(rows, len(own.windows)))
                for text, own in zip(items, readings, strict=True)
            ]
            if "attention" in wanted:
                weights = iter(output_rows(batches, outputs, 1))
                for result, (_, places, windows) in zip(results, readings, strict=True):
                    result["attention"] = [self._attention(places[read], next(weights)) for read, *_ in windows]
            return results

        seconds = SECONDS_A_TEXT * len(items) + SECONDS_A_WORD * sum(map(len, sequences)) * len(wanted)
        return Plan(batches.tensors, wanted, finish, seconds)

    def _attention(self, places: Sequence[int], weights: Array) -> Result:
        """An emoji, which the network never saw, attends to itself."""
        size = places[-1] - places[0] + 1
        if size > len(places):
            self.check_attention(size**2)
            seen, table = np.subtract(places, places[0]), np.eye(size, dtype=weights.dtype)
            table[np.ix_(seen, seen)] = weights[: len(places), : len(places)]
            weights = table
        return attention_table(places[0], size, weights)

    def _tags(self, windows: list[Window], rows: Iterable[Array]) -> tuple[list[str], list[float]]:
        """With their confidences."""
        if not windows:
            return [], []
        parts = [
            row[tagged.start - read.start : tagged.stop - read.start]
            for (read, tagged, _), row in zip(windows, rows, strict=True)
        ]
        probabilities = _joined(parts)
        best = probabilities.argmax(axis=1)
        if self._entities:
            self._entities.repair(best, probabilities, [w.tagged.start for w in windows if w.starts_sentence])
        confidences = probabilities[np.arange(len(best)), best].astype(np.float64).round(4).tolist()
        return [self.labels[index] for index in best.tolist()], confidences

    def _result(self, text: Text, reading: Reading, rows: Iterable[Array]) -> Result:
        tags, confidences = self._tags(reading.windows, rows)
        if len(tags) < len(text.words):
            read = dict(zip(reading.places, zip(tags, confidences, strict=True), strict=True))
            every = [read.get(place, (self.manifest.emoji_tag or "", 1.0)) for place in range(len(text.words))]
            tags, confidences = [tag for tag, _ in every], [confidence for _, confidence in every]
        if self.manifest.emoji_tag == "O" and (len(reading.words) < len(tags) or ";" in text.text):
            tags = begun_after_gaps(["O" if word == ";" else tag for word, tag in zip(text.words, tags, strict=True)])
        return self.tagged(text.text, text.spans, tags, confidences)


def _joined(parts: list[Array]) -> Array:
    """In two steps where they are many, since one call holds the GIL until it is done."""
    if len(parts) > PARTS_AT_ONCE:
        parts = [np.concatenate(parts[start : start + PARTS_AT_ONCE]) for start in range(0, len(parts), PARTS_AT_ONCE)]
    return np.concatenate(parts)
