"""Word2vec: a word's vector is learned by telling the words near it from words drawn at random.

Both models read short runs of text, (runs, words). Each word is looked up once and meets all its neighbours in
one matrix product, which is many times quicker than a pair at a time.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ranvier_training.networks.word_vectors import WordVectors, in_runs

DRAWN = 32  # random words that each run shares


@dataclass(frozen=True)
class Word2VecOptions:
    kind: Literal["skip-gram", "cbow"]
    width: int = 128
    window: int = 10
    negatives: int = 10  # how many random words weigh against each true one
    subsampling: float = 1e-4  # words commoner than this are often skipped

    def build(self, counts: Tensor) -> Word2Vec:
        return (SkipGram if self.kind == "skip-gram" else ContinuousBagOfWords)(self, counts)


class Word2Vec(WordVectors):
    RUN = 64
    nearness: Tensor

    def __init__(self, options: Word2VecOptions, counts: Tensor) -> None:
        super().__init__(counts, options.width)
        self.options = options
        distance = (torch.arange(self.RUN)[:, None] - torch.arange(self.RUN)).abs()
        nearness = (1 - (distance - 1) / options.window).clamp(min=0) * (distance > 0)
        self.register_buffer("nearness", nearness, persistent=False)  # (words, words)

    def epoch(self, text: Tensor, batch_size: int) -> list[Tensor]:
        rarity = self.options.subsampling * len(text) / self.counts
        kept = torch.rand(len(text), device=text.device) < (rarity.sqrt() + rarity)[text]
        return in_runs(text[kept], self.RUN, batch_size)

    def against_noise(self, vectors: Tensor) -> Tensor:
        """(runs, words): k E[-log sigmoid(-v·u)], over the vectors u of random words."""
        noise = self.contexts(self.draw(len(vectors), DRAWN))
        return self.options.negatives * softplus((vectors @ noise.mT).float()).mean(dim=2)


class SkipGram(Word2Vec):
    """Each word predicts each of its neighbours."""

    def forward(self, runs: Tensor) -> Tensor:
        words = self.words(runs)
        missed = softplus(-(words @ self.contexts(runs).mT).float())  # -log sigmoid(v·u), (runs, words, words)
        return ((self.nearness * missed).sum(dim=2) + self.nearness.sum(dim=1) * self.against_noise(words)).mean()


class ContinuousBagOfWords(Word2Vec):
    """The mean of its neighbours predicts each word."""

    def forward(self, runs: Tensor) -> Tensor:
        bags = (self.nearness / self.nearness.sum(dim=1, keepdim=True)) @ self.words(runs)  # (runs, words, width)
        return (softplus(-(bags * self.contexts(runs)).sum(dim=2)) + self.against_noise(bags)).mean()
