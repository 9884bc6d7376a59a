"""Translates a text, a sentence at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from textwrap import shorten
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from ranvier.errors import BadInput
from ranvier.inputs.french.confidence import confidence, evidence, has_no_french, is_readable
from ranvier.inputs.french.names import LEXICON, Lexicon
from ranvier.inputs.french.placeholders import PLACEHOLDER, is_faithful
from ranvier.inputs.french.source import Passage, Source, source_of
from ranvier.inputs.french.values import Kind
from ranvier.inputs.subwords import END, LONGEST_OUTPUT, WIDEST_BEAM, numbered, padded, without_marks
from ranvier.runtime.signature import Array, Tensors
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.schemas import AttentionOptions
from ranvier.tasks.text_task import TEXTS, TextTask, in_runs, output_rows

LENGTH_STEP = 8  # lengths are rounded up, so that sentences of different requests can share a run
SUBWORDS_PER_RUN = 1024  # padded, and counted once for each hypothesis
LEAST_CONFIDENCE = 0.15  # below it, a translation is more likely to mislead than to help
SECONDS_A_SUBWORD, SECONDS_AN_ALIGNED_SUBWORD = 8e-6, 2.2e-5  # to write


class BeamOptions(AttentionOptions, frozen=True, kw_only=True):
    beam: Annotated[int, Meta(ge=1, le=WIDEST_BEAM, description="How many translations a search keeps in hand.")] = 4


class Alignment(Struct):
    source: list[str]
    target: list[str]
    weights: Annotated[list[list[float]], Meta(description="Target subwords in rows, and source ones in columns.")]


class Translation(Struct):
    text: str
    confidence: Annotated[float | None, Meta(description="Of the least sure sentence; null for a model without one.")]
    attention: Annotated[list[Alignment] | None, Meta(description="One table for each sentence.")] = None


class Text(NamedTuple):
    source: Source
    subwords: list[list[int]]  # of each passage


class Candidate(NamedTuple):
    rank: int
    subwords: list[int]
    english: str  # with placeholders
    confidence: float | None


class Translate(TextTask[Text]):
    """The model does the whole search. Its second input is (sentences, beam); only the shape of that counts."""

    name = manifest_task = "translate"
    default_model = "fr-en-transformer"
    input_count = 2
    path = "/v1/text/translate"
    summary = "Translate French into English."
    fields = (TEXTS,)
    options = BeamOptions
    result = Translation
    example_request = {"texts": ["Le chat dort sur la chaise."]}
    columns = ("text", "confidence")
    table_columns = ("translation", "confidence")
    seconds_a_character = 6.5e-6

    def load(self) -> None:
        self._tokenizer = self.tokenizer()
        has_placeholders = self.manifest.preparation == "placeholders"
        self._lexicon = Lexicon(self.text_of(LEXICON).split("\n")) if has_placeholders else None

    def cells_of(self, result: Result) -> Sequence[object]:
        return [result["text"], result["confidence"]]

    def example(self) -> str:
        return "Bonjour."

    def most_characters(self) -> int:
        return min(super().most_characters(), self.settings.max_translated_characters)

    def read(self, given: str) -> Text:
        source = source_of(given, self._lexicon)
        if self._lexicon and has_no_french(source.masked):
            raise BadInput(f"{_quoted(given)} is not French, or has no word that the model knows")
        if source.stray_words:
            raise BadInput(f"{_quoted(' '.join(source.stray_words))} is not French, or is unknown to the model")
        subwords = [numbered(self._tokenizer, passage.french) for passage in source.passages]
        for passage, ids in zip(source.passages, subwords, strict=True):
            if len(ids) > LONGEST_OUTPUT:
                raise BadInput(f"{_quoted(passage.typed)} has a word that is too long to translate")
            if not is_readable(passage.french):
                unknown = _quoted(", ".join(value.english for value in passage.values if value.kind == Kind.WORD))
                raise BadInput(f"{_quoted(passage.typed)} is not French, or has too many unknown words: {unknown}")
        return Text(source, subwords)

    def plan(self, items: list[Text], options: BeamOptions) -> Plan:
        sequences = [ids for text in items for ids in text.subwords]
        if options.attention:
            self.check_attention(sum(2 * len(ids) ** 2 for ids in sequences))

        def stack(chosen: list[list[int]], length: int) -> Tensors:
            return {"source": padded(chosen, length), "beam": np.zeros((len(chosen), options.beam), np.int32)}

        batches = in_runs(sequences, LENGTH_STEP, self.room(SUBWORDS_PER_RUN // options.beam), stack)
        wanted = tuple(name for name in self.outputs if options.attention or name != "attention")

        def finish(outputs: list[list[Array]]) -> list[Result]:
            by_output = (output_rows(batches, outputs, index) for index in range(len(wanted)))
            searches = (dict(zip(wanted, rows, strict=True)) for rows in zip(*by_output, strict=True))
            return [self._result(text, list(islice(searches, len(text.subwords))), options) for text in items]

        seconds = sum(map(len, sequences)) * (SECONDS_AN_ALIGNED_SUBWORD if options.attention else SECONDS_A_SUBWORD)
        return Plan(batches.tensors, wanted, finish, seconds)

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("translated", result["confidence"])]

    def comparison_key(self, result: Result) -> list[str]:
        return [result["text"]]

    def _result(self, text: Text, searches: list[Tensors], options: BeamOptions) -> Result:
        passages, chosen = text.source.passages, []
        for passage, search in zip(passages, searches, strict=True):
            if (best := next(self._candidates(passage, search), None)) is None:
                return {"error": f"no translation of {_quoted(passage.typed)} keeps its numbers, dates and names"}
            if best.confidence is not None and best.confidence < LEAST_CONFIDENCE:
                return {"error": f"the model cannot translate {_quoted(passage.typed)}: its confidence is too low"}
            chosen.append(best)
        lowest = min((best.confidence for best in chosen if best.confidence is not None), default=1.0)
        result: Result = {
            "text": text.source.in_english(best.english for best in chosen),
            "confidence": round(lowest, 4) if self.manifest.calibration else None,
        }
        if options.attention:
            result["attention"] = list(map(self._alignment, passages, text.subwords, chosen, searches, strict=True))
        return result

    def _candidates(self, passage: Passage, search: Tensors) -> Iterator[Candidate]:
        """Those that pass the checks, the likeliest first."""
        for rank, ids in enumerate(np.atleast_2d(search["subwords"]).tolist()):
            english, sureness = self._tokenizer.decode(written := without_marks(ids)).strip(), None
            if self._lexicon and not (END in ids and is_faithful(passage.french, english)):
                continue
            if weights := self.manifest.calibration:
                sureness = confidence(weights, evidence(passage.french, search["likelihood"][rank], len(written) + 1))
            yield Candidate(rank, written, english, sureness)

    def _alignment(self, passage: Passage, source: list[int], best: Candidate, search: Tensors) -> Result:
        """The last column is the mark that ends every source. A placeholder is shown as its value."""
        shown = dict(zip(PLACEHOLDER.findall(passage.french), passage.values, strict=False))
        in_english = {ord(placeholder): value.english for placeholder, value in shown.items()}
        read, written = (
            [self._tokenizer.decode([n]).translate(in_english) for n in ids] for ids in (source, best.subwords)
        )
        weights = search["attention"].reshape(-1, *search["attention"].shape[-2:])[best.rank]
        return {"source": read, "target": written, "weights": weights[: len(written), : len(read)].round(4)}


def _quoted(text: str) -> str:
    return f"'{shorten(text[:200], 80, placeholder='…')}'"
