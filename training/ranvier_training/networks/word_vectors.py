"""What the four models of word vectors share. Each reads a batch and returns its loss."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn


class WordVectors(nn.Module, ABC):
    counts: Tensor
    noise: Tensor

    def __init__(self, counts: Tensor, width: int) -> None:
        super().__init__()
        self.words, self.contexts = nn.Embedding(len(counts), width), nn.Embedding(len(counts), width)
        for table in (self.words, self.contexts):
            table.weight.data *= 0.02
        self.register_buffer("counts", counts.float(), persistent=False)
        self.register_buffer("noise", counts**0.75 / (counts**0.75).sum(), persistent=False)  # kinder to rare words

    @abstractmethod
    def epoch(self, text: Tensor, batch_size: int) -> list[Tensor]:
        """The batches for one pass over the text, which is a list of word numbers."""

    def draw(self, *shape: int) -> Tensor:
        """Random words."""
        return torch.multinomial(self.noise, torch.Size(shape).numel(), replacement=True).reshape(shape)

    def vectors(self) -> Tensor:
        """Of length 1, and centred: all the vectors share a direction that says nothing of their meaning."""
        learned = self.learned().detach()
        return nn.functional.normalize(learned - learned.mean(dim=0))

    def learned(self) -> Tensor:
        return self.words.weight


def in_runs(text: Tensor, length: int, batch_size: int) -> list[Tensor]:
    """Batches (runs, length) of about `batch_size` words, cut at other places and shuffled in each epoch."""
    runs = text[int(torch.randint(length, ())) :].unfold(0, length, length)
    return list(torch.split(runs[torch.randperm(len(runs))], max(1, batch_size // length)))
