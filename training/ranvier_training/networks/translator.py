"""What the two encoder-decoders share. Training decodes a whole sentence at once; a search, a subword at a time."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from ranvier.inputs.subwords import PADDING, START

type Tensors = list[Tensor]  # each has a row for each sentence


class Translator(nn.Module, ABC):
    is_placeholder: Tensor  # 1 or 0, by subword

    def __init__(self, subwords: int, width: int) -> None:
        super().__init__()
        # One table reads both languages and scores the next subword, so a name is easy to copy.
        self.table = nn.Embedding(subwords, width, padding_idx=PADDING)
        self.table.weight.data *= width**-0.5
        self.volume = width**0.5
        self.register_buffer("is_placeholder", torch.zeros(subwords, dtype=torch.uint8), persistent=False)

    @abstractmethod
    def encode(self, source: Tensor) -> tuple[Tensors, Tensors]:
        """(batch, subwords) -> what the decoder remembers of the source, and its first state."""

    @abstractmethod
    def decode(self, previous: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        """(batch, steps) -> vectors (batch, steps, width), attention (batch, steps, source), and the next state."""

    def embed(self, subwords: Tensor) -> Tensor:
        vectors: Tensor = self.volume * self.table(subwords)
        return vectors

    def score(self, vectors: Tensor) -> Tensor:
        return vectors @ self.table.weight.T

    def forward(self, pairs: Tensor) -> Tensor:
        """Teacher forcing: each step is given the true subword before it. `pairs` is (batch, 2, subwords)."""
        source, target = pairs.unbind(dim=1)
        previous = torch.cat([torch.full_like(target[:, :1], START), target[:, :-1]], dim=1)
        return self.score(self.decode(previous, *self.encode(source))[0])
