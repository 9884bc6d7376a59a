"""Translates a text, a sentence at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from ranvier.errors import TooLarge
from ranvier.inputs.subwords import LONGEST_OUTPUT, WIDEST_BEAM, numbered, padded, passages, without_marks
from ranvier.inputs.words import Span
from ranvier.runtime.signature import Array, Tensors
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.schemas import AttentionOptions
from ranvier.tasks.text_task import TEXTS, TextTask, in_runs, output_rows

LENGTH_STEP = 8  # lengths are rounded up, so that sentences of different requests can share a run
SUBWORDS_PER_RUN = 1024  # padded, and counted once for each hypothesis
LONGEST_ACRONYM = 4  # letters; a longer passage in capitals is read in lower case, which the model knows
SECONDS_A_SUBWORD, SECONDS_AN_ALIGNED_SUBWORD = 2e-6, 1.6e-5  # to write


class BeamOptions(AttentionOptions, frozen=True, kw_only=True):
    beam: Annotated[int, Meta(ge=1, le=WIDEST_BEAM, description="How many translations a search keeps in hand.")] = 4


class Alignment(Struct):
    source: list[str]
    target: list[str]
    weights: Annotated[list[list[float]], Meta(description="Target subwords in rows, and source ones in columns.")]


class Translation(Struct):
    text: str
    attention: Annotated[list[Alignment] | None, Meta(description="One table for each sentence.")] = None


class Passage(NamedTuple):
    span: Span
    subwords: list[int]


class Source(NamedTuple):
    text: str
    passages: list[Passage]  # what lies between them, such as line breaks, is kept as it is


class Translate(TextTask[Source]):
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
    columns = ("text",)
    table_columns = ("translation",)

    def load(self) -> None:
        self._tokenizer = self.tokenizer()

    def cells_of(self, result: Result) -> Sequence[object]:
        return [result["text"]]

    def example(self) -> str:
        return "Bonjour."

    def most_characters(self) -> int:
        return min(super().most_characters(), self.settings.max_translated_characters)

    def read(self, given: str) -> Source:
        found = (
            Passage(span, numbered(self._tokenizer, _in_usual_case(given[slice(*span)]))) for span in passages(given)
        )
        return Source(given, [each for each in found if len(each.subwords) <= LONGEST_OUTPUT])  # longer is no words

    def plan(self, items: list[Source], options: BeamOptions) -> Plan:
        sequences = [passage.subwords for source in items for passage in source.passages]
        if options.attention and sum(2 * len(ids) ** 2 for ids in sequences) > self.settings.max_json_numbers:
            raise TooLarge(f"the attention weights would be over {self.settings.max_json_numbers:,} numbers")

        def stack(chosen: list[list[int]], length: int) -> Tensors:
            return {"source": padded(chosen, length), "beam": np.zeros((len(chosen), options.beam), np.int32)}

        batches = in_runs(sequences, LENGTH_STEP, self.room(SUBWORDS_PER_RUN // options.beam), stack)

        def finish(outputs: list[list[Array]]) -> list[Result]:
            found = [without_marks(row.tolist()) for row in output_rows(batches, outputs)]
            translations = (self._tokenizer.decode(ids).strip() for ids in found)
            results: list[Result] = [{"text": "".join(_pieces(source, translations))} for source in items]
            if options.attention:
                alignments = map(self._alignment, sequences, found, output_rows(batches, outputs, 1), strict=True)
                for result, source in zip(results, items, strict=True):
                    result["attention"] = [next(alignments) for _ in source.passages]
            return results

        wanted = self.outputs[: 1 + options.attention]
        seconds = sum(map(len, sequences)) * (SECONDS_AN_ALIGNED_SUBWORD if options.attention else SECONDS_A_SUBWORD)
        return Plan(batches.tensors, wanted, finish, seconds)

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("translated", None)]

    def comparison_key(self, result: Result) -> list[str]:
        return [result["text"]]

    def _alignment(self, source: list[int], target: list[int], weights: Array) -> Result:
        """The last column is the mark that ends every source."""
        read, written = ([self._tokenizer.decode([number]) for number in ids] for ids in (source, target))
        return {"source": read, "target": written, "weights": weights[: len(target), : len(source)].round(4)}


def _in_usual_case(french: str) -> str:
    return french.capitalize() if _is_shouted(french) else french


def _is_shouted(french: str) -> bool:
    return french.isupper() and sum(map(str.isalpha, french)) > LONGEST_ACRONYM


def _pieces(source: Source, translations: Iterator[str]) -> Iterator[str]:
    text, done = source.text, 0
    for (start, end), _ in source.passages:
        french, english = text[start:end], next(translations)
        if french[-1] not in '.!?…»”")' and text[end : end + 2].strip("\r\n ") and text[end] not in "\r\n":
            # The model ends everything with a full stop, but this sentence goes on.
            english = english.rstrip(".,;:") + (french[-1] if french[-1] in ",;:" else "")
        yield text[done:start]
        yield english.upper() if _is_shouted(french) else english
        done = end
    yield text[done:]
