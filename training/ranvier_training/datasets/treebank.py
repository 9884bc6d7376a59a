"""The English Web Treebank: parts of speech from Universal Dependencies, entities from Universal NER."""

from dataclasses import replace
from functools import cache
from typing import Literal

from ranvier.manifest import DataSource
from ranvier_training.datasets.columns import Sentence, read_sentences
from ranvier_training.datasets.download import DataFile

type Split = Literal["train", "dev", "test"]

SOURCE = DataSource(
    name="UD English-EWT 2.16",
    licence="CC BY-SA 4.0",
    credit="Natalia Silveira, Timothy Dozat, Marie-Catherine de Marneffe, Samuel Bowman, Miriam Connor, "
    "John Bauer, Christopher Manning, Sebastian Schuster, Nathan Schneider and other contributors",
)
ENTITY_SOURCE = DataSource(
    name="Universal NER English-EWT",
    licence="CC BY-SA 4.0",
    credit="Stephen Mayhew, Terra Blevins, Shuheng Liu, Marek Šuppa and colleagues, and their annotators",
)
_UD = "https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/r2.16"
_UD_CHECKSUMS = {
    "train": "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
    "dev": "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
    "test": "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
}
_UNER = "https://raw.githubusercontent.com/UniversalNER/UNER_English-EWT"
_UNER_RELEASE = "8ed072de2fd24022cc62458997fe96a8fe191ea4"
_UNER_COMMITS = {"train": "0c7ce0debb13a7d304da656f16309397e8ff36ef", "dev": _UNER_RELEASE, "test": _UNER_RELEASE}
_UNER_CHECKSUMS = {
    "train": "2d986b063bb92df99540e37de34b1415eb2a22958b86de3e4698ec3be05e339f",
    "dev": "0cafd881cf31d39897b6d588420fab8fbbe4423d271725c59921ac9dd49c0713",
    "test": "821ad826d5f503ac03b4edc3fbc2174f21fbb005ec25863caf2051c434616d6e",
}
_ENTITY_LABELS = ("PER", "LOC", "ORG")  # the training file has a few others, which the release dropped

JOINT = "|"


def parts_of_speech(split: Split) -> list[Sentence]:
    name = f"en_ewt-ud-{split}.conllu"
    return _read(DataFile(f"ud-english-ewt/{name}.gz", f"{_UD}/{name}", _UD_CHECKSUMS[split]))


def entities(split: Split) -> list[Sentence]:
    name = f"en_ewt-ud-{split}.iob2"
    file = DataFile(f"uner-english-ewt/{name}.gz", f"{_UNER}/{_UNER_COMMITS[split]}/{name}", _UNER_CHECKSUMS[split])
    return [
        replace(sentence, tags=[tag if tag[2:] in _ENTITY_LABELS else "O" for tag in sentence.tags])
        for sentence in _read(file)
    ]


def both(split: Split) -> list[Sentence]:
    """With joint tags such as PROPN|B-PER, less the few sentences that the two projects split differently."""
    entity_tags = {tuple(sentence.words): sentence.tags for sentence in entities(split)}
    return [
        replace(sentence, tags=[JOINT.join(pair) for pair in zip(sentence.tags, tags, strict=True)])
        for sentence in parts_of_speech(split)
        if (tags := entity_tags.get(tuple(sentence.words)))
    ]


@cache
def _read(file: DataFile) -> list[Sentence]:
    with file.open_text() as lines:
        return read_sentences(lines, file.path)
