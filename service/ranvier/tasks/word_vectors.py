"""Looks up words' vectors, and finds the words nearest to a sum of them."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from ranvier.errors import BadInput
from ranvier.inputs.features import pad
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result, Task, rows_of
from ranvier.tasks.schemas import InputField, Options

MOST_TOP = 100
MOST_TERMS = 10  # on each side of a query
MOST_NEIGHBOURS = MOST_TOP + 2 * MOST_TERMS  # the model's answer includes the query's own words


class Query(Struct, forbid_unknown_fields=True):
    positive: Annotated[list[str], Meta(max_length=MOST_TERMS)] = []
    negative: Annotated[list[str], Meta(max_length=MOST_TERMS)] = []


class TopOptions(Options, frozen=True, kw_only=True):
    top: Annotated[int, Meta(ge=1, le=MOST_TOP, description="How many similar words to give.")] = 10


class Neighbour(Struct):
    word: str
    score: Annotated[float, Meta(description="The cosine of the angle between its vector and the query's.")]


class Neighbours(Struct):
    words: list[Neighbour]


class Vector(Struct):
    vector: Annotated[list[float] | None, Meta(description="Of length 1; null for an unknown word.")]


@lru_cache(maxsize=2)  # models that learned from one text share their vocabulary
def _vocabulary(listing: str) -> tuple[list[str], dict[str, int]]:
    words = listing.split("\n")
    return words, {word: number for number, word in enumerate(words)}


class VectorTask[Item](Task[Item]):
    """The model takes (batch, words, 2): each word's number, and 1 or -1 for its sign in the query."""

    manifest_task = "word-vectors"
    default_model = "words-skipgram"

    def load(self) -> None:
        self.words, self._numbers = _vocabulary(self.text_of("words.txt"))

    def example(self) -> str:
        return self.words[0]

    @classmethod
    def cost(cls, given: Any) -> float:
        return 1e-5 + 1e-8 * len(given) if isinstance(given, str) else 2e-5

    def number(self, word: str) -> int | None:
        return self._numbers.get(unicodedata.normalize("NFKC", word).strip().lower())


class SimilarWords(VectorTask[Array]):
    name = "similar-words"
    path = "/v1/words/similar"
    summary = "Find the nearest words."
    fields = (InputField("queries", Query | str, "a query must be one word, or lists of words to add and subtract"),)
    options = TopOptions
    result = Neighbours
    example_request = {"queries": [{"positive": ["king", "woman"], "negative": ["man"]}]}
    columns = ("word", "score")

    def table_rows(self, result: Result) -> Iterable[Result]:
        words: list[Result] = result["words"]
        return words

    def read(self, given: Query | str) -> Array:
        query = Query([given]) if isinstance(given, str) else given
        signed = [(word, sign) for words, sign in ((query.positive, 1), (query.negative, -1)) for word in words]
        if unknown := [word for word, _ in signed if self.number(word) is None]:
            raise BadInput(f"the word '{unknown[0][:50]}' is not among the model's {len(self.words):,}")
        if sorted(map(self.number, query.positive)) == sorted(map(self.number, query.negative)):  # type: ignore[type-var]
            raise BadInput(
                "the query adds up to nothing; expected words in 'positive' or 'negative' that do not cancel"
            )
        return np.array([(self.number(word), sign) for word, sign in signed], np.int32)

    def plan(self, items: list[Array], options: TopOptions) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            found = zip(items, rows_of(outputs, 0), rows_of(outputs, 1), strict=True)
            return [self._nearest(*each, options.top) for each in found]

        length = -(-max(map(len, items)) // 4) * 4  # rounded up, so that different requests can share a run
        runs = [
            run for start in range(0, len(items), 64) for run in self.runs_of(pad(items[start : start + 64], length))
        ]
        return Plan(runs, ("neighbours", "scores"), finish, 1e-6 * options.top * len(items))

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
    path = "/v1/words/embed"
    summary = "Look up words' vectors."
    fields = (InputField("words", str, "a word must be a string"),)
    result = Vector
    example_request = {"words": ["king"]}
    columns = ("vector",)

    def read(self, given: str) -> int | None:
        return self.number(given)

    def plan(self, items: list[int | None], options: Options) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            vectors: Sequence[Array] = rows_of(outputs)[0].round(5)  # type: ignore[assignment]
            return [{"vector": None if n is None else vector} for n, vector in zip(items, vectors, strict=True)]

        # All in one row, since the model also searches for each row's neighbours.
        row = np.array([[(number or 0, 1) for number in items]], np.int32)
        return Plan(self.runs_of(row), ("vectors",), finish, 1e-5 * len(items))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("unknown" if result["vector"] is None else "known", None)]
