"""Attention sees a set, not a sequence. These encodings tell it where each item stands."""

from typing import Literal

import torch
from torch import Tensor, nn

type PositionKind = Literal["sinusoidal", "learned", "none"]


def sinusoids(length: int, width: int) -> Tensor:
    """(length, width): column 2i is sin(position / 10000^(2i / width)), and column 2i + 1 its cosine."""
    angles = torch.arange(length)[:, None] * 10_000.0 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)


class Positions(nn.Module):
    """Adds a vector for each position. At full volume they would drown the words of a narrow model."""

    def __init__(self, kind: PositionKind, longest: int, width: int, volume: float = 0.2) -> None:
        super().__init__()
        self.table: Tensor
        if kind == "learned":
            self.table = nn.Parameter(volume * torch.randn(longest, width))
        else:
            self.register_buffer("table", volume * (kind == "sinusoidal") * sinusoids(longest, width), persistent=False)

    def forward(self, x: Tensor, first: int = 0) -> Tensor:
        return x + nn.functional.embedding(first + torch.arange(x.size(1), device=x.device), self.table)


class RelativePositionBias(nn.Module):
    """A learned addition to each head's scores, by how far the key is from the query.

    Grammar is mostly local, and a treebank is too small to learn "the word before" from sinusoids
    alone. So each head starts out looking at one near neighbour, less sharply the further away that is.
    """

    def __init__(self, heads: int, reach: int = 12) -> None:
        super().__init__()
        self.reach = reach
        head = torch.arange(heads)
        steps = head // 2 + 1
        favourite = steps * (2 * (head % 2) - 1)  # -1, 1, -2, 2, ...
        distance = torch.arange(-reach, reach + 1)[:, None]
        self.table = nn.Parameter(-3.0 * (distance - favourite).abs() / steps**2)  # (distances, heads)

    def forward(self, length: int) -> Tensor:
        position = torch.arange(length, device=self.table.device)
        distance = (position[None, :] - position[:, None]).clamp(-self.reach, self.reach)
        return nn.functional.embedding(distance + self.reach, self.table).permute(2, 0, 1)  # (heads, words, words)
