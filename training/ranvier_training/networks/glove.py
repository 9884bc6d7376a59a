"""GloVe: vectors fitted to a table of counts, so that w·c + b + b' = log(how often the two words are near)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ranvier_training.networks.word_vectors import WordVectors


@dataclass(frozen=True)
class GloVeOptions:
    width: int = 128
    window: int = 10
    full_weight_count: float = 10  # rarer pairs count for less

    def build(self, counts: Tensor) -> GloVe:
        return GloVe(self, counts)


class GloVe(WordVectors):
    def __init__(self, options: GloVeOptions, counts: Tensor) -> None:
        super().__init__(counts, options.width)
        self.options = options
        self.word_bias, self.context_bias = (nn.Parameter(torch.zeros(len(counts))) for _ in range(2))
        self._pairs: tuple[Tensor, Tensor] | None = None

    def epoch(self, text: Tensor, batch_size: int) -> list[Tensor]:
        """Batches of places in the table. A pair is drawn as often as its weight, which spares work on rare ones."""
        self._pairs = self._pairs or self._count_pairs(text)
        weights = (self._pairs[1] / self.options.full_weight_count) ** 0.75
        drawn = (torch.rand_like(weights) < weights).nonzero()[:, 0]
        return list(torch.split(drawn[torch.randperm(len(drawn))], batch_size))

    def forward(self, places: Tensor) -> Tensor:
        assert self._pairs is not None
        codes, together = (each[places] for each in self._pairs)
        word, context = codes // len(self.counts), codes % len(self.counts)
        product: Tensor = (self.words(word) * self.contexts(context)).sum(dim=1)
        return (product + self.word_bias[word] + self.context_bias[context] - together.log()).square().mean()

    def learned(self) -> Tensor:
        return self.words.weight + self.contexts.weight  # the table is symmetric, so the two are equally good

    def _count_pairs(self, text: Tensor) -> tuple[Tensor, Tensor]:
        """Each pair, as word * vocabulary + context, and its count. Words d apart count 1/d."""
        size = len(self.counts)
        table = torch.zeros(size * size, device=text.device)
        for distance in range(1, self.options.window + 1):
            earlier, later = text[:-distance], text[distance:]
            share = torch.full((len(later),), 1 / distance, device=text.device)
            table.index_add_(0, earlier * size + later, share).index_add_(0, later * size + earlier, share)
        codes = table.nonzero()[:, 0]
        return codes, table[codes]
