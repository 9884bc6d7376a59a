"""The route of tagging, and its results, whichever kind of model gives them."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from ranvier.inputs import words
from ranvier.tasks.base import Result
from ranvier.tasks.entities import entity_spans, is_iob2
from ranvier.tasks.text_task import TextTask
from ranvier.tasks.word_task import AttentionTable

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


class TagResults[Item](TextTask[Item]):
    name = manifest_task = "tag"
    path = "/v1/text/tag"
    summary = "Tag parts of speech or entities."
    result = TaggedText
    example_request = {"texts": ["Marie Curie moved from Warsaw to Paris, and she didn't look back."]}
    columns = ("text", "tag", "confidence", "start", "end")

    def use_labels(self, labels: list[str]) -> None:
        self.labels, self.has_entities = labels, is_iob2(labels)
        self.table_columns = ("entities",) if self.has_entities else ("tags",)

    def table_rows(self, result: Result) -> Iterable[Result]:
        tokens: list[Result] = result["tokens"]
        return tokens

    def cells_of(self, result: Result) -> Sequence[object]:
        if self.has_entities:
            return ["; ".join(f"{entity['text']} ({entity['label']})" for entity in result["entities"])]
        return [" ".join(f"{token['text']}/{token['tag']}" for token in result["tokens"])]

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return ((token["tag"], token["confidence"]) for token in result["tokens"])

    def tagged(self, text: str, spans: Sequence[words.Span], tags: list[str], confidences: list[float]) -> Result:
        result: Result = {
            "tokens": [
                {"text": text[start:end], "tag": tag, "confidence": confidence, "start": start, "end": end}
                for tag, confidence, (start, end) in zip(tags, confidences, spans, strict=True)
            ]
        }
        if self.has_entities:
            places = [(spans[first][0], spans[last][1], label) for first, last, label in entity_spans(tags)]
            result["entities"] = [
                {"text": text[start:end], "label": label, "start": start, "end": end} for start, end, label in places
            ]
        return result
