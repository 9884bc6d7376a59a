"""Attention sees a set, not a sequence. These two encodings tell it where each word stands."""

import torch
from torch import Tensor, nn


def sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    """(length, width): column 2i is sin(position / 10000^(2i / width)), and column 2i + 1 its cosine."""
    position = torch.arange(length, device=device)[:, None]
    frequency = 10_000.0 ** (-torch.arange(0, width, 2, device=device) / width)
    return torch.stack([torch.sin(position * frequency), torch.cos(position * frequency)], dim=2).flatten(1)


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
