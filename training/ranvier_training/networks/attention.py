"""Attention: each query takes a weighted mean of the values, weighted by how well it matches their keys.

Queries are (..., queries, width), keys and values (..., keys, width), scores and weights (..., queries, keys).
"""

from typing import Literal

import torch
from torch import Tensor, nn

type ScoreKind = Literal["additive", "dot", "scaled-dot", "bilinear"]

HIDDEN = -1e9  # finite, so that a row of nothing but padding gives no NaN


class Attention(nn.Module):
    def __init__(self, width: int, score: ScoreKind = "scaled-dot", *, hard: bool = False) -> None:
        super().__init__()
        self.kind, self.hard, self.scale = score, hard, width**-0.5
        if score in ("bilinear", "additive"):
            self.w = nn.Linear(width, width, bias=False)
        if score == "additive":
            self.u, self.v = nn.Linear(width, width), nn.Linear(width, 1, bias=False)

    def score(self, queries: Tensor, keys: Tensor) -> Tensor:
        scores: Tensor
        match self.kind:
            case "dot":  # q·k
                scores = queries @ keys.transpose(-2, -1)
            case "scaled-dot":  # q·k / √d, which keeps the softmax from saturating as the width grows
                scores = (self.scale * queries) @ keys.transpose(-2, -1)
            case "bilinear":  # kᵀ W q
                scores = self.w(queries) @ keys.transpose(-2, -1)
            case "additive":  # vᵀ tanh(W q + U k)
                scores = self.v(torch.tanh(self.w(queries).unsqueeze(-2) + self.u(keys).unsqueeze(-3)))[..., 0]
        return scores

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """softmax(score + bias) V, and the weights. A very negative bias is a mask: it hides a key."""
        scores = self.score(queries, keys)
        weights = torch.softmax(scores if bias is None else scores + bias, dim=-1)
        if self.hard:  # all on the best key; the gradient passes as if the weights were soft
            best = (weights == weights.amax(dim=-1, keepdim=True)).to(weights.dtype)
            weights = best / best.sum(dim=-1, keepdim=True) + (weights - weights.detach())
        return weights @ values, weights


def hide_padding(is_word: Tensor) -> Tensor:
    """(batch, words) -> a bias (batch, 1, 1, words)."""
    return torch.where(is_word, 0.0, HIDDEN)[:, None, None, :]


def hide_future(earlier: int, new: int, device: torch.device) -> Tensor:
    """A bias (new, earlier + new), with which each new position sees only itself and those before."""
    position = torch.arange(earlier + new, device=device)
    return torch.where(position[None, :] <= position[earlier:, None], 0.0, HIDDEN)


class MultiHeadAttention(nn.Module):
    """Several attentions side by side, each on its own slice of the width and free to look elsewhere."""

    def __init__(self, width: int, heads: int, score: ScoreKind = "scaled-dot", *, hard: bool = False) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.to_query, self.to_key, self.to_value, self.combine = (nn.Linear(width, width) for _ in range(4))
        self.attend = Attention(width // heads, score, hard=hard)

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Of the queries' own sequence for self-attention, or of another. A decoder keeps them between steps."""
        return self._split(self.to_key(x)), self._split(self.to_value(x))

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        mixed, weights = self.attend(self._split(self.to_query(x)), keys, values, bias)
        return self.combine(mixed.transpose(1, 2).reshape(x.size(0), -1, self.width)), weights

    def _split(self, x: Tensor) -> Tensor:
        """(batch, words, width) -> (batch, heads, words, width / heads)"""
        return x.reshape(x.size(0), -1, self.heads, self.width // self.heads).transpose(1, 2)
