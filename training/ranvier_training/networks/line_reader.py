"""Reads a line of writing without cutting it into characters: convolutions, an LSTM in both directions, and CTC.

The convolutions turn each four columns of pixels into one step, and each step scores every character and a blank.
Connectionist temporal classification needs no positions in its labels: a text's probability is the sum over all the
paths through the steps that spell it, once repeats are joined and blanks dropped. `-11-1-` and `1--11-` both spell 11.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ranvier.inputs.lines import HEIGHT

BLANK = 0
POOLS = ((2, 2), (2, 2), (2, 1), (2, 1))  # rows and columns, after each stage


@dataclass(frozen=True)
class LineReaderOptions:
    stages: tuple[tuple[int, ...], ...] = ((16,), (48,), (64, 64), (96,))  # the channels of each convolution
    hidden: int = 96
    dropout: float = 0.1


class LineReader(nn.Module):
    def __init__(self, options: LineReaderOptions, classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        channels, rows = 1, HEIGHT
        for stage, pool in zip(options.stages, POOLS, strict=True):
            for filters in stage:
                layers += [nn.Conv2d(channels, filters, 3, padding=1, bias=False), nn.BatchNorm2d(filters), nn.ReLU()]
                channels = filters
            layers.insert(-1, nn.MaxPool2d(pool))  # before the last ReLU: the same result for less work
            rows //= pool[0]
        self.convolutions = nn.Sequential(*layers)
        self.dropout = nn.Dropout(options.dropout)
        self.context = nn.LSTM(channels * rows, options.hidden, batch_first=True, bidirectional=True)
        self.output = nn.Linear(channels * rows + 2 * options.hidden, classes)

    def forward(self, strips: Tensor) -> Tensor:
        """(batch, 32, width) -> (batch, width / 4, classes)"""
        maps = self.convolutions(strips[:, None])  # (batch, channels, rows, steps)
        steps = self.dropout(maps.permute(0, 3, 2, 1).flatten(2))  # (batch, steps, rows * channels)
        in_context, _ = self.context(steps)
        # The direct way keeps each character's score at the place where it is written.
        scores: Tensor = self.output(torch.cat([steps, in_context], dim=2))
        return scores


def ctc_loss(log_probabilities: Tensor, texts: Tensor) -> Tensor:
    """`texts` holds classes, padded with blanks. Minus the log of each text's probability, averaged."""
    steps, lengths = torch.full([len(texts)], log_probabilities.size(1)), (texts != BLANK).sum(dim=1)
    by_step = log_probabilities.transpose(0, 1)
    return nn.functional.ctc_loss(by_step, texts, steps, lengths, BLANK, "none", zero_infinity=True).mean()
