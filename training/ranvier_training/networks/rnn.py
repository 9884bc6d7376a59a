"""Recurrent networks: a state h_t = cell(x_t, h_(t-1)) is carried along the sequence."""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ranvier.errors import SetupError
from ranvier_training.networks.embedding import WordEmbedding, is_word

CELLS = {"plain": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


@dataclass(frozen=True)
class RecurrentOptions:
    cell: Literal["plain", "lstm", "gru"] = "lstm"
    hidden: int = 128
    depth: int = 1
    bidirectional: bool = False
    dropout: float = 0.0
    truncation: NonNegativeInt = 0  # the most steps that a gradient flows back through; 0 for all

    @property
    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    def layers(self, inputs: int) -> nn.RNNBase:
        if self.truncation and self.bidirectional:
            raise SetupError("truncation needs a network that reads in one direction; set network.bidirectional=false")
        between_layers = self.dropout if self.depth > 1 else 0.0
        layers: nn.RNNBase = CELLS[self.cell](
            inputs, self.hidden, self.depth, batch_first=True, dropout=between_layers, bidirectional=self.bidirectional
        )
        return layers


def read_truncated(layers: nn.RNNBase, inputs: Tensor, steps: int) -> Tensor:
    """Truncated back-propagation through time: the state is carried all the way, but its gradient is cut."""
    parts, state = [], None
    for part in torch.split(inputs.flip(1), steps, dim=1)[::-1]:  # counted from the end, which then has a whole part
        outputs, state = layers(part.flip(1), state)
        state = tuple(each.detach() for each in state) if isinstance(state, tuple) else state.detach()
        parts.append(outputs)
    return torch.cat(parts, dim=1)


def read_unpadded(layers: nn.RNNBase, inputs: Tensor, lengths: Tensor) -> Tensor:
    """Packed, or the backward direction would read the padding before the words."""
    states: Tensor
    if layers.training and lengths.min() == inputs.size(1):
        states, _ = layers(inputs)  # with no padding to skip, PyTorch has a faster kernel
    else:
        packed = pack_padded_sequence(inputs, lengths.cpu(), batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(layers(packed)[0], batch_first=True, total_length=inputs.size(1))
    return states


@dataclass(frozen=True)
class RowReaderOptions(RecurrentOptions):
    side: int = 28
    classes: int = 10

    def build(self) -> RowReader:
        return RowReader(self)


class RowReader(nn.Module):
    """Many to one: reads an image a row at a time and names its class at the end."""

    def __init__(self, options: RowReaderOptions) -> None:
        super().__init__()
        self.side, self.hidden, self.truncation = options.side, options.hidden, options.truncation
        self.recurrent = options.layers(options.side)
        self.classify = nn.Linear(options.directions * options.hidden, options.classes)

    def forward(self, pixels: Tensor) -> Tensor:
        rows = pixels.reshape(-1, self.side, self.side)  # (batch, steps, inputs)
        if self.training and self.truncation:
            states = read_truncated(self.recurrent, rows, self.truncation)
        else:
            states, _ = self.recurrent(rows)  # (batch, steps, directions * hidden)
        final = states[:, -1, : self.hidden]
        if self.recurrent.bidirectional:  # the backward pass ends on the first row
            final = torch.cat([final, states[:, 0, self.hidden :]], dim=1)
        scores: Tensor = self.classify(final)
        return scores


@dataclass(frozen=True)
class RecurrentTaggerOptions(RecurrentOptions):
    embedding: int = 96

    def build(self, ids: int, tags: int) -> RecurrentTagger:
        return RecurrentTagger(self, ids, tags)


class RecurrentTagger(nn.Module):
    """Many to many: one tag for each word."""

    def __init__(self, options: RecurrentTaggerOptions, ids: int, tags: int) -> None:
        super().__init__()
        self.truncation = options.truncation
        self.embed = WordEmbedding(ids, options.embedding)
        self.recurrent = options.layers(options.embedding)
        self.dropout = nn.Dropout(options.dropout)
        self.classify = nn.Linear(options.directions * options.hidden, tags)

    def forward(self, features: Tensor) -> Tensor:
        words = self.dropout(self.embed(features))  # (batch, words, embedding)
        if self.training and self.truncation:
            states = read_truncated(self.recurrent, words, self.truncation)
        else:
            states = read_unpadded(self.recurrent, words, is_word(features).sum(dim=1))
        scores: Tensor = self.classify(self.dropout(states))  # (batch, words, tags)
        return scores
