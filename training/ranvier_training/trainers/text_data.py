"""Labelled texts for training: the user's own, or else opinions and facts."""

import random
from dataclasses import dataclass
from itertools import islice

import torch

from ranvier.errors import SetupError
from ranvier.inputs.words import in_sequences, words_of
from ranvier.manifest import DataSource
from ranvier_training.datasets import labelled, sst, tables, wikipedia
from ranvier_training.fit import Run
from ranvier_training.synthetic import opinions
from ranvier_training.trainers.word_data import Example

NEUTRAL_PHRASES = 0.25  # the share kept; half of the treebank is neutral, and much of that is a faint or mixed opinion
EVERYDAY = 1500  # sentences with each label
HELD_OUT_FACTS, FIRST_FACTS, FACTS = 200, 1200, 12_000  # as places in one list


@dataclass(frozen=True)
class TextData:
    train: list[Example]
    held_out: list[Example]
    labels: list[str]
    sources: list[DataSource]


def load_texts(run: Run) -> TextData:
    if run.data:
        texts = tables.read_texts(run.data, run.data_options, is_quiet=False)
        labels, sources = labelled.labels_of(texts), [labelled.source_of(run.data)]
        train, held_out = map(labelled.balanced, labelled.split(texts))
    else:
        labels, sources, (train, held_out) = sst.LABELS, [sst.SOURCE, opinions.SOURCE, wikipedia.SOURCE], _sentiments()
    return TextData(_examples(train, labels), _examples(held_out, labels), labels, sources)


def _sentiments() -> tuple[list[labelled.Labelled], list[labelled.Labelled]]:
    """In lower case, with what a teacher most needs first. An encyclopedia's sentences stand for facts."""
    chance = random.Random(0)
    phrases = sst.labelled(sst.training_phrases().items())
    phrases = [each for each in phrases if each.label != "neutral" or chance.random() < NEUTRAL_PHRASES]
    short = (" ".join(words).lower() for words in wikipedia.sentences() if 3 < len(words) <= 20)
    facts = [labelled.Labelled(text, "neutral") for text in islice(short, FACTS)]
    sides = [text._replace(input=text.input.lower()) for text in sst.sentences("dev")]
    chance.shuffle(phrases)
    train = [
        *opinions.everyday(sst.LABELS, EVERYDAY),
        *facts[HELD_OUT_FACTS:FIRST_FACTS],
        *phrases,
        *facts[FIRST_FACTS:],
    ]
    return train, [*sides, *facts[:HELD_OUT_FACTS]]


def _examples(texts: list[labelled.Labelled], labels: list[str]) -> list[Example]:
    """A long text is several examples, as it is several votes when served."""
    examples = []
    for text, label, place in texts:
        if not (words := words_of(text)):
            raise SetupError(f"{place}: the text has no words")
        examples += [Example(part, torch.tensor([labels.index(label)])) for part in in_sequences(words)]
    return examples
