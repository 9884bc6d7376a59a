"""Teaches a network to give a whole text one label."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.inputs.words import in_sequences, split_words
from ranvier.manifest import Manifest
from ranvier_training.datasets import labelled, tables
from ranvier_training.fit import Run, Schedule, predict, repeated
from ranvier_training.lessons.tagger import (
    FINE_TUNING,
    FINE_TUNING_NOISE,
    Noise,
    TaggerOptions,
    fit_tagger,
    word_features,
)
from ranvier_training.lessons.trained import Probabilities, Trained, accuracy, fit_temperature, has_labels
from ranvier_training.lessons.word_data import Example, in_batches
from ranvier_training.networks.embedding import is_word
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.weights import start_from

LEAST_EPOCH = 500  # texts


@dataclass(frozen=True)
class ClassifyText:
    description: str = field(repr=False)
    network: TaggerOptions
    schedule: Schedule
    noise: Noise

    def for_run(self, run: Run) -> Self:
        return self

    def with_encoder(self, encoder: PretrainedOptions) -> Self:
        description = f"Labels a text: a fine-tuned {encoder.name}"
        return replace(self, description=description, network=encoder, schedule=FINE_TUNING, noise=FINE_TUNING_NOISE)

    def train(self, run: Run) -> Trained:
        if run.data is None:
            raise SetupError("this recipe has no data of its own; give a CSV of texts and labels with --data")
        texts = tables.read_texts(run.data)
        labels = labelled.labels_of(texts)
        examples, held_out = (_examples(part, labels) for part in labelled.split(texts))
        features = word_features(self.network, (example.words for example in examples), run)
        validation = in_batches(held_out, features, 800, step=8)
        torch.manual_seed(run.seed)
        network = MeanOverWords(self.network.build(features.id_count, len(labels))).to(run.device)
        start_from(network, run.start_from, same_labels=has_labels(run.start_from, labels))
        examples = repeated(examples, LEAST_EPOCH)
        fit_tagger(network, features, examples, validation, self.noise, self.schedule, run, run.checkpoint(self))
        inputs, targets = zip(*validation, strict=True)
        return Trained(
            TextProbabilities(network, fit_temperature(predict(network, inputs), targets)),
            input_name="features",
            output_names=("probabilities",),
            validation=validation,
            accuracy=accuracy,
            is_sequence=True,
            files={"tokenizer.json": features.tokenizer.to_str().encode()},
            manifest=Manifest(
                format=1,
                task="classify-text",
                description=self.description,
                labels=labels,
                preparation="word-features",
                data=[labelled.source_of(run.data)],
            ),
        )


class MeanOverWords(nn.Module):
    """Makes a classifier of any tagger: the text gets one tag, scored by the mean over its words."""

    def __init__(self, tagger: nn.Module) -> None:
        super().__init__()
        self.tagger = tagger

    def forward(self, features: Tensor) -> Tensor:
        weights = is_word(features)[:, :, None].float()
        total: Tensor = (self.tagger(features) * weights).sum(dim=1, keepdim=True)  # (batch, 1, labels)
        return total / weights.sum(dim=1, keepdim=True).clamp(min=1)


class TextProbabilities(Probabilities):
    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        return (self.calibrate(self.network(features)[:, 0]),)


def _examples(texts: list[labelled.Labelled], labels: list[str]) -> list[Example]:
    """A long text is several examples, as it is several votes when served."""
    examples = []
    for text, label, place in texts:
        words = [text[start:end] for start, end in split_words(text)]
        if not words:
            raise SetupError(f"{place}: the text has no words")
        examples += [Example(part, torch.tensor([labels.index(label)])) for part in in_sequences(words)]
    return examples
