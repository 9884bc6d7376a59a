"""Finds the words in a text that answer a question. A long text is read in overlapping windows."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from ranvier.errors import BadInput, TooLarge
from ranvier.inputs.tokens import Framed, words_of_tokens
from ranvier.inputs.words import Span
from ranvier.runtime.signature import Array
from ranvier.tasks import tag_results
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.encoders.encoder_task import EncoderTask, softmax, windows, word_spans
from ranvier.tasks.schemas import LONGEST_QUESTION, Options
from ranvier.tasks.text_task import output_rows

LONGEST_ANSWER = 30  # tokens
SECONDS_A_WINDOW = 1e-4  # to search


class AnswerOptions(Options, frozen=True, kw_only=True):
    question: Annotated[str, Meta(max_length=LONGEST_QUESTION, description="What is asked.")] = ""


class FoundAnswer(tag_results.Span):
    confidence: float


class Passage(NamedTuple):
    text: str
    spans: list[Span]  # of each token's word
    windows: list[tuple[slice, Framed]]


class Answer(EncoderTask[Passage]):
    name = manifest_task = "answer"
    head = "ForQuestionAnswering"
    path = "/v1/text/answer"
    summary = "Find the answer to a question in each text."
    options = AnswerOptions
    required_options = ("question",)
    result = FoundAnswer
    example_request = {"question": "Where does Maria live?", "texts": ["Maria lives in Oslo."]}
    columns = ("text", "confidence", "start", "end")
    table_columns = ("answer", "confidence")

    def cells_of(self, result: Result) -> list[object]:
        return [result["text"], result["confidence"]]

    def encode(self, given: str, options: AnswerOptions) -> Passage:
        question, encoding = self.question_ids(options.question), self.tokens.encode(given)
        if not (question and (ids := encoding.ids)):
            raise BadInput("the text has no words" if question else "the request has no 'question'")
        if len(question) > self.longest // 2:
            raise TooLarge(f"the question has {len(question):,} tokens; the model's limit is {self.longest // 2:,}")
        spans = word_spans(given, encoding)
        parts = windows(len(ids), self.longest - self.tokens.marks(2) - len(question))
        framed = [(part, self.tokens.framed(question, ids[part])) for part in parts]
        return Passage(given, [spans[word] for word in words_of_tokens(encoding)], framed)

    def plan(self, items: list[Passage], options: AnswerOptions) -> Plan:
        batches = self.batches([framed for item in items for _, framed in item.windows])

        def finish(outputs: list[list[Array]]) -> list[Result]:
            rows = zip(output_rows(batches, outputs, 0), output_rows(batches, outputs, 1), strict=True)
            results = []
            for item in items:
                confidence, start, end = max(_best(item.spans[part], x, *next(rows)) for part, x in item.windows)
                results.append({"text": item.text[start:end], "start": start, "end": end, "confidence": confidence})
            return results

        return Plan(batches.tensors, ("start_logits", "end_logits"), finish, SECONDS_A_WINDOW * len(batches.places))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("answered", result["confidence"])]

    def comparison_key(self, result: Result) -> list[str]:
        return [result["text"]]


def _best(spans: list[Span], framed: Framed, *scores: Array) -> tuple[float, int, int]:
    """The first mark takes a share too: it is where a model points when the window holds no answer."""
    places = [0, *range(framed.last_start, framed.last_start + len(spans))]
    starts, ends = (softmax(each[places])[1:] for each in scores)
    following = np.lib.stride_tricks.sliding_window_view(np.pad(ends, (0, LONGEST_ANSWER - 1)), LONGEST_ANSWER)
    first, more = divmod(int((starts[:, None] * following).argmax()), LONGEST_ANSWER)
    return round(float(starts[first] * ends[first + more]), 6), spans[first][0], spans[first + more][1]
