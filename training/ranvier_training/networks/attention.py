"""Attention: each query takes a weighted mean of the values, weighted by how well it matches their keys."""

import math

import torch
from torch import Tensor, nn


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """softmax(Q Kᵀ / √d + bias) V, and the weights. A very negative bias hides a key."""
    scores = queries @ keys.transpose(-2, -1) / math.sqrt(queries.size(-1))
    weights = torch.softmax(scores + bias, dim=-1)  # (..., queries, keys)
    return weights @ values, weights


def hide_padding(is_word: Tensor) -> Tensor:
    """(batch, words) -> a bias (batch, 1, 1, words). Finite, so that a row of padding gives no NaN."""
    return torch.where(is_word, 0.0, -1e9)[:, None, None, :]


class MultiHeadSelfAttention(nn.Module):
    """Several attentions side by side, each on its own slice of the width and free to look elsewhere."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_query, self.to_key, self.to_value, self.combine = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        queries, keys, values = (self._split(project(x)) for project in (self.to_query, self.to_key, self.to_value))
        mixed, weights = attend(queries, keys, values, bias)
        return self.combine(mixed.transpose(1, 2).flatten(2)), weights  # back to (batch, words, width)

    def _split(self, x: Tensor) -> Tensor:
        """(batch, words, width) -> (batch, heads, words, width / heads)"""
        return torch.unflatten(x, 2, (self.heads, -1)).transpose(1, 2)
