"""Labelled texts for training: the user's own, or else film reviews."""

from dataclasses import dataclass

import torch

from ranvier.errors import SetupError
from ranvier.inputs.words import in_sequences, words_of
from ranvier.manifest import DataSource
from ranvier_training.datasets import labelled, sst, tables
from ranvier_training.fit import Run
from ranvier_training.trainers.word_data import Example


@dataclass(frozen=True)
class TextData:
    train: list[Example]
    held_out: list[Example]
    labels: list[str]
    sources: list[DataSource]


def load_texts(run: Run) -> TextData:
    if run.data:
        texts = tables.read_texts(run.data, run.data_options, is_quiet=False)
        labels, source = labelled.labels_of(texts), labelled.source_of(run.data)
        train, held_out = map(labelled.balanced, labelled.split(texts))
    else:
        labels, source = sst.LABELS, sst.SOURCE
        train = sst.labelled(sst.training_phrases().items())
        held_out = [text._replace(input=text.input.lower()) for text in sst.sentences("dev")]
    return TextData(_examples(train, labels), _examples(held_out, labels), labels, [source])


def _examples(texts: list[labelled.Labelled], labels: list[str]) -> list[Example]:
    """A long text is several examples, as it is several votes when served."""
    examples = []
    for text, label, place in texts:
        if not (words := words_of(text)):
            raise SetupError(f"{place}: the text has no words")
        examples += [Example(part, torch.tensor([labels.index(label)])) for part in in_sequences(words)]
    return examples
