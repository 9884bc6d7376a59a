"""The first 6,514 articles of an English Wikipedia dump of 2015, as plain text."""

import random
from collections.abc import Iterator
from itertools import islice

from ranvier.inputs.words import sentences_of
from ranvier.manifest import DataSource
from ranvier_training.datasets.download import DataFile

SOURCE = DataSource(
    name="English Wikipedia, 2015",
    licence="CC BY-SA 3.0",
    credit="Wikipedia's contributors; extracted by Jason Feng with Giuseppe Attardi's WikiExtractor",
)
_FILE = DataFile(
    "enwiki-2015/wiki_AA.txt.gz",
    "https://raw.githubusercontent.com/jason-feng/wikiVisual/1c0fac92f29f17c1603bfffbe864e0dfdff66897/text/AA/wiki_",
    "2af13395f799dd7982c9b62fdbad0a20521e1c22f29e5ed019f2e4703b37ad32",
    parts=tuple(f"{part:02}" for part in range(100)),
    copied_by="Jason Feng, who extracted it",
)


def paragraphs(most: int | None = None) -> list[str]:
    with _FILE.open_text() as lines:
        return list(islice((line for line in lines if line.strip() and "<" not in line), most))  # tags are leftovers


def sentences() -> Iterator[list[str]]:
    """Each one's words, from all over the text, always in the same order."""
    shuffled = paragraphs()
    random.Random(0).shuffle(shuffled)
    return (words for paragraph in shuffled for words in sentences_of(paragraph))
