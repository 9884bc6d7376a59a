"""Bengio's neural language model: the last few words' vectors, side by side, predict the next word."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.networks.word_vectors import WordVectors, in_runs

RUN, DRAWN = 64, 256


@dataclass(frozen=True)
class NNLMOptions:
    width: int = 128
    history: int = 4
    hidden: int = 256

    def build(self, counts: Tensor) -> NeuralLanguageModel:
        return NeuralLanguageModel(self, counts)


class NeuralLanguageModel(WordVectors):
    def __init__(self, options: NNLMOptions, counts: Tensor) -> None:
        super().__init__(counts, options.width)
        self.history = options.history
        self.predict = MLPOptions(options.history * options.width, (options.hidden,), options.width, "tanh").build()

    def epoch(self, text: Tensor, batch_size: int) -> list[Tensor]:
        return in_runs(text, RUN, batch_size)

    def forward(self, runs: Tensor) -> Tensor:
        """A softmax over the whole vocabulary is too slow, so the true word competes with a sample of it."""
        histories = self.words(runs[:, :-1]).unfold(1, self.history, 1).flatten(2)  # (runs, words, width * history)
        guess = self.predict(histories)
        truth = (guess * self.contexts(runs[:, self.history :])).sum(dim=2, keepdim=True)
        scores = torch.cat([truth, guess @ self.contexts(self.draw(DRAWN)).T], dim=2)
        return -scores.float().log_softmax(dim=2)[:, :, 0].mean()

    def learned(self) -> Tensor:
        return self.words.weight + self.contexts.weight
