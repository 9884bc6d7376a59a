"""Teaches a network to give a whole text one label."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from ranvier.errors import SetupError
from ranvier.manifest import Manifest
from ranvier_training.fit import Run, Schedule, predict, repeated
from ranvier_training.networks.mean_over_words import MeanOverWords, mean_over_words
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.networks.transformer import TransformerTagger
from ranvier_training.trainers.critic import Critic
from ranvier_training.trainers.distil import inherit_subwords
from ranvier_training.trainers.tagger import (
    FINE_TUNING,
    FINE_TUNING_NOISE,
    Noise,
    TaggerOptions,
    fit_tagger,
    word_features,
    word_model,
)
from ranvier_training.trainers.text_data import load_texts
from ranvier_training.trainers.trained import Probabilities, Trained, fit_temperature
from ranvier_training.trainers.word_data import in_batches
from ranvier_training.weights import start_from

LEAST_EPOCH = 500  # texts


@dataclass(frozen=True)
class ClassifyText:
    description: str = field(repr=False)
    network: TaggerOptions
    schedule: Schedule
    noise: Noise
    critic: Critic | None = None
    critic_share: float = 0.5  # of its examples, how many each epoch draws

    def for_run(self, run: Run) -> Self:
        if run.data is None and self.critic is None:
            raise SetupError("this recipe has no data of its own; give a CSV of texts and labels with --data")
        if run.data and self.critic:
            return replace(
                self, description="Labels a text", schedule=replace(self.schedule, batch_size=600), critic=None
            )
        return self

    def with_encoder(self, encoder: PretrainedOptions) -> Self:
        description = f"Labels a text: a fine-tuned {encoder.name}"
        return replace(
            self, description=description, network=encoder, schedule=FINE_TUNING, noise=FINE_TUNING_NOISE, critic=None
        )

    def train(self, run: Run) -> Trained:
        data, critic = load_texts(run), self.critic
        features = word_features(critic.network if critic else self.network, (each.words for each in data.train), run)
        validation = in_batches(data.held_out, features, 800, step=8)
        torch.manual_seed(run.seed)
        tagger = self.network.build(features.id_count, len(data.labels))
        if critic:
            inherit_subwords(tagger, critic.subword_vectors(), features)
        network = MeanOverWords(tagger).to(run.device)
        start_from(network, run.start_from, data.labels)
        examples, taught = ([], critic.examples(data, run)) if critic else (repeated(data.train, LEAST_EPOCH), [])
        checkpoint = run.checkpoint(self)
        fit_tagger(
            network,
            features,
            examples,
            validation,
            self.noise,
            self.schedule,
            run,
            checkpoint,
            taught,
            self.critic_share,
        )
        inputs, targets = zip(*validation, strict=True)
        return word_model(
            (Opinions if critic else TextProbabilities)(network, fit_temperature(predict(network, inputs), targets)),
            ("probabilities", "attention") if isinstance(tagger, TransformerTagger) else ("probabilities",),
            features,
            validation,
            Manifest(
                format=1,
                task="classify-text",
                description=self.description,
                labels=data.labels,
                preparation="word-features" if run.data else "lower-case-word-features",
                data=list(dict.fromkeys(data.sources + (critic.sources if critic else []))),
            ),
        )


class TextProbabilities(Probabilities):
    network: MeanOverWords

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        tagger = self.network.tagger
        scores, *attention = (
            tagger.scores_and_attention(features) if isinstance(tagger, TransformerTagger) else [tagger(features)]
        )
        return self.calibrate(mean_over_words(scores, features)[:, 0]), *attention


class Opinions(TextProbabilities):
    """A text that could as well be read either way is neutral: a side counts only where two readings agree on it."""

    def calibrate(self, scores: Tensor) -> Tensor:
        negative, neutral, positive = super().calibrate(scores).unbind(dim=-1)
        sided = negative + positive + 1e-9
        torn = 2 * negative * positive / sided
        return torch.stack([negative * negative / sided, neutral + torn, positive * positive / sided], dim=-1)
