"""A recurrent encoder-decoder. Without attention, all that it knows of the source must fit in one vector."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ranvier.inputs.subwords import PADDING
from ranvier_training.networks.attention import Attention, ScoreKind, hide_padding
from ranvier_training.networks.rnn import RecurrentOptions, read_unpadded
from ranvier_training.networks.translator import Tensors, Translator


@dataclass(frozen=True)
class RecurrentTranslatorOptions:
    width: int = 256
    depth: int = 2  # of the encoder
    attention: ScoreKind | Literal["none"] = "additive"
    dropout: float = 0.2

    def build(self, subwords: int) -> RecurrentTranslator:
        return RecurrentTranslator(self, subwords)


class RecurrentTranslator(Translator):
    """The decoder has two layers: the lower asks where to look, and the upper reads what was found."""

    def __init__(self, options: RecurrentTranslatorOptions, subwords: int) -> None:
        width = self.width = options.width
        super().__init__(subwords, width)
        self.encoder = RecurrentOptions("gru", width, options.depth, True, options.dropout).layers(width)
        self.narrow = nn.Linear(2 * width, width)
        self.lower, self.upper = (RecurrentOptions("gru", width).layers(inputs) for inputs in (width, 2 * width))
        self.attend = None if options.attention == "none" else Attention(width, options.attention)
        self.combine = nn.Sequential(nn.Linear(3 * width, width), nn.LayerNorm(width))
        self.dropout = nn.Dropout(options.dropout)

    def encode(self, source: Tensor) -> tuple[Tensors, Tensors]:
        is_word = source != PADDING
        states = read_unpadded(self.encoder, self.dropout(self.embed(source)), is_word.sum(dim=1))
        last = (is_word.sum(dim=1) - 1)[:, None, None].expand(-1, 1, self.width)
        ends = torch.cat([states[:, :, : self.width].gather(1, last), states[:, :1, self.width :]], dim=2)
        summary = torch.tanh(self.narrow(ends))  # (batch, 1, width): where the two directions finished
        padding = hide_padding(is_word)[:, 0]
        return [self.narrow(self.dropout(states)), padding, summary], [summary, summary]

    def decode(self, previous: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        words, padding, summary = memory
        lower, upper = (each.transpose(0, 1).contiguous() for each in state)
        queries, lower = self.lower(self.dropout(self.embed(previous)), lower)
        if self.attend is None:
            context, weights = summary.expand_as(queries), padding.softmax(dim=2).expand(-1, previous.size(1), -1)
        else:
            context, weights = self.attend(queries, words, words, padding)
        states, upper = self.upper(self.dropout(torch.cat([queries, context], dim=2)), upper)
        vectors = self.combine(self.dropout(torch.cat([states, queries, context], dim=2)))
        return vectors, weights, [lower.transpose(0, 1), upper.transpose(0, 1)]
