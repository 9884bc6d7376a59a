"""A tagger that sees each word with a fixed number of neighbours on either side, and nothing further."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ranvier_training.networks.embedding import WordEmbedding, is_word
from ranvier_training.networks.mlp import MLPOptions


@dataclass(frozen=True)
class WindowOptions:
    reach: int = 1  # with 0, each word is tagged alone
    embedding: int = 96
    hidden: int = 256

    def build(self, ids: int, tags: int) -> WindowTagger:
        return WindowTagger(self, ids, tags)


class WindowTagger(nn.Module):
    def __init__(self, options: WindowOptions, ids: int, tags: int) -> None:
        super().__init__()
        self.reach = options.reach
        self.embed = WordEmbedding(ids, options.embedding)
        self.classify = MLPOptions((2 * self.reach + 1) * options.embedding, (options.hidden,), tags).build()

    def forward(self, features: Tensor) -> Tensor:
        words = self.embed(features) * is_word(features)[:, :, None]
        padded = nn.functional.pad(words, (0, 0, self.reach, self.reach))
        neighbours = [padded[:, shift : shift + words.size(1)] for shift in range(2 * self.reach + 1)]
        scores: Tensor = self.classify(torch.cat(neighbours, dim=2))  # (batch, words, tags)
        return scores
