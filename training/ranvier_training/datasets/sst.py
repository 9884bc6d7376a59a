"""The Stanford Sentiment Treebank: sentences from film reviews, with every phrase rated from 0 to 4."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import Literal

from ranvier.manifest import DataSource
from ranvier_training.datasets.download import DataFile
from ranvier_training.datasets.labelled import Labelled

type Split = Literal["train", "dev", "test"]

SOURCE = DataSource(
    name="Stanford Sentiment Treebank",
    licence="none stated; distributed freely for research",
    credit="Richard Socher, Alex Perelygin, Jean Wu, Jason Chuang, Christopher Manning, Andrew Ng, Christopher Potts "
    "and crowd annotators; sentences collected by Bo Pang and Lillian Lee",
)
LABELS = ["negative", "neutral", "positive"]
NEUTRAL = 2

_FILE = DataFile(
    "sst/trainDevTestTrees_PTB.zip",
    "https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip",
    "5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc",
)
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "``": '"', "''": '"', "`": "'"}


def sentences(split: Split) -> list[Labelled]:
    """SST-2: the whole sentences that are not neutral."""
    whole = (list(_phrases_in(tree))[-1] for tree in _trees(split))
    return labelled((text, rating) for text, rating in whole if rating != NEUTRAL)


def labelled(rated: Iterable[tuple[str, int]]) -> list[Labelled]:
    return [Labelled(text, LABELS[(rating >= NEUTRAL) + (rating > NEUTRAL)]) for text, rating in rated]


def training_phrases() -> dict[str, int]:
    """In lower case, with their ratings; less the few that are also held-out sentences."""
    held_out = {sentence.input.lower() for sentence in sentences("dev") + sentences("test")}
    rated = ((text.lower(), rating) for tree in _trees("train") for text, rating in _phrases_in(tree))
    return {text: rating for text, rating in rated if text not in held_out}


def _trees(split: str) -> list[str]:
    with zipfile.ZipFile(_FILE.locate()) as archive:
        return archive.read(f"trees/{split}.txt").decode().splitlines()


def _phrases_in(tree: str) -> Iterator[tuple[str, int]]:
    """'(3 (2 A) (3 gem))' holds 'A', 'gem' and, last, 'A gem'."""
    words: list[str] = []
    unclosed = []
    for rating, word in re.findall(r"\((\d) ([^()]*)|\)", tree):
        if rating:
            unclosed.append((len(words), int(rating)))
            words += [_ESCAPES.get(word, word.replace("\\", ""))] if word else []
        else:
            start, closed_rating = unclosed.pop()
            yield " ".join(words[start:]), closed_rating
