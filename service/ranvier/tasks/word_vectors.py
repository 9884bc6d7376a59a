"""Looks up words' vectors, and finds the words nearest to a sum of them."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictStr, ValidationError

from ranvier.errors import BadInput, describe
from ranvier.inputs.features import pad
from ranvier.runtime.signature import Array
from ranvier.tasks.base import MOST_TOP, Item, Options, Result, Task, Work, rows_of

MOST_TERMS = 10  # on each side of a query
MOST_NEIGHBOURS = MOST_TOP + 2 * MOST_TERMS  # the model's answer includes the query's own words


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    positive: list[StrictStr] = Field(default=[], max_length=MOST_TERMS)
    negative: list[StrictStr] = Field(default=[], max_length=MOST_TERMS)


@lru_cache(maxsize=2)  # models that learned from one text share their vocabulary
def _vocabulary(listing: str) -> tuple[list[str], dict[str, int]]:
    words = listing.split("\n")
    return words, {word: number for number, word in enumerate(words)}


class VectorTask(Task[Item]):
    """The model takes (batch, words, 2): each word's number, and 1 or -1 for its sign in the query."""

    default_model = "words-skipgram"

    def load(self) -> None:
        self.words, self._numbers = _vocabulary(self.text_of("words.txt"))

    def example(self) -> str:
        return self.words[0]

    def cost(self, given: Any) -> float:
        return 1e-5 + 1e-8 * len(given) if isinstance(given, str) else 2e-5

    def number(self, word: str) -> int | None:
        return self._numbers.get(unicodedata.normalize("NFKC", word).strip().lower())


class SimilarWords(VectorTask[Array]):
    """An input is a query, or one word."""

    name = "similar-words"

    def read(self, given: Any) -> Array:
        try:
            query = Query.model_validate({"positive": [given]} if isinstance(given, str) else given)
        except ValidationError as error:
            raise BadInput(f"query {describe(error)}") from None
        signed = [(word, sign) for words, sign in ((query.positive, 1), (query.negative, -1)) for word in words]
        if unknown := [word for word, _ in signed if self.number(word) is None]:
            raise BadInput(f"the word '{unknown[0][:50]}' is not among the model's {len(self.words):,}")
        if sorted(map(self.number, query.positive)) == sorted(map(self.number, query.negative)):  # type: ignore[type-var]
            raise BadInput(
                "the query adds up to nothing; expected words in 'positive' or 'negative' that do not cancel"
            )
        return np.array([(self.number(word), sign) for word, sign in signed], np.int32)

    def plan(self, items: list[Array], options: Options) -> Work:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            found = zip(items, rows_of(outputs, 0), rows_of(outputs, 1), strict=True)
            return [self._nearest(*each, options.top) for each in found]

        length = -(-max(map(len, items)) // 4) * 4  # rounded up, so that different requests can share a run
        runs = [
            run for start in range(0, len(items), 64) for run in self.runs_of(pad(items[start : start + 64], length))
        ]
        return Work(runs, ("neighbours", "scores"), finish, 1e-6 * options.top * len(items))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("answered", None)]  # words as labels would make metrics without end

    def comparison_key(self, result: Result) -> list[str]:
        return [entry["word"] for entry in result["words"][:1]]

    def _nearest(self, query: Array, neighbours: Array, scores: Array, top: int) -> Result:
        asked, enough = query[:, 0].tolist(), top + len(query)
        ranked = zip(neighbours[:enough].tolist(), scores[:enough].tolist(), strict=True)
        return {
            "words": [{"word": self.words[n], "score": round(score, 4)} for n, score in ranked if n not in asked][:top]
        }


class EmbedWords(VectorTask[int | None]):
    name = "embed-words"

    def read(self, given: Any) -> int | None:
        if not isinstance(given, str):
            raise BadInput("a word must be a string")
        return self.number(given)

    def plan(self, items: list[int | None], options: Options) -> Work:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            vectors: Sequence[Array] = rows_of(outputs)[0].round(5)  # type: ignore[assignment]
            return [{"vector": None if n is None else vector} for n, vector in zip(items, vectors, strict=True)]

        # All in one row, since the model also searches for each row's neighbours.
        row = np.array([[(number or 0, 1) for number in items]], np.int32)
        return Work(self.runs_of(row), ("vectors",), finish, 1e-5 * len(items))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("unknown" if result["vector"] is None else "known", None)]
