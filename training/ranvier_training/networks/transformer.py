"""The Transformer encoder: self-attention and a small MLP, in turn, on a residual stream. Here it tags words."""

from dataclasses import dataclass

from torch import Tensor, nn

from ranvier.inputs.words import LONGEST_SEQUENCE
from ranvier_training.networks.attention import MultiHeadAttention, ScoreKind, hide_padding
from ranvier_training.networks.embedding import WordEmbedding, is_word
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.networks.positions import PositionKind, Positions, RelativePositionBias


@dataclass(frozen=True)
class LayerOptions:
    width: int = 128
    heads: int = 8
    depth: int = 4
    feed_forward: int = 384
    dropout: float = 0.0
    score: ScoreKind = "scaled-dot"
    hard: bool = False
    positions: PositionKind = "sinusoidal"

    def attention(self) -> MultiHeadAttention:
        return MultiHeadAttention(self.width, self.heads, self.score, hard=self.hard)


@dataclass(frozen=True)
class TransformerOptions(LayerOptions):
    embedding: int = 96  # narrower than the layers, because the table is most of the file
    embedding_dropout: float = 0.15
    distances: bool = True  # whether heads also learn a bias by distance

    def build(self, ids: int, tags: int) -> TransformerTagger:
        return TransformerTagger(self, ids, tags)


class EncoderLayer(nn.Module):
    def __init__(self, options: LayerOptions, *, distances: bool = False) -> None:
        super().__init__()
        self.attention = options.attention()
        self.distances = RelativePositionBias(options.heads) if distances else None
        self.feed_forward = MLPOptions(options.width, (options.feed_forward,), options.width).build()
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(options.width), nn.LayerNorm(options.width)
        self.dropout = nn.Dropout(options.dropout)

    def forward(self, x: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        if self.distances is not None:
            bias = bias + self.distances(x.size(1))
        normed = self.attention_norm(x)
        mixed, weights = self.attention(normed, *self.attention.keys_and_values(normed), bias)
        return self.think(x + self.dropout(mixed)), weights

    def think(self, x: Tensor) -> Tensor:
        """Each position on its own."""
        thought: Tensor = self.dropout(self.feed_forward(self.feed_forward_norm(x)))
        return x + thought


class TransformerTagger(nn.Module):
    def __init__(self, options: TransformerOptions, ids: int, tags: int) -> None:
        super().__init__()
        self.embed = WordEmbedding(ids, options.embedding)
        self.widen = nn.Linear(options.embedding, options.width)
        self.positions = Positions(options.positions, LONGEST_SEQUENCE, options.width)
        self.dropout = nn.Dropout(options.embedding_dropout)
        self.layers = nn.ModuleList(EncoderLayer(options, distances=options.distances) for _ in range(options.depth))
        self.classify = nn.Sequential(nn.LayerNorm(options.width), nn.Linear(options.width, tags))

    def forward(self, features: Tensor) -> Tensor:
        return self.scores_and_attention(features)[0]

    def scores_and_attention(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (batch, words, tags), and the last layer's weights averaged over heads (batch, words, words)."""
        x, weights = self.encode(self.vectors(features), is_word(features))
        return self.classify(x), weights.mean(dim=1)

    def vectors(self, features: Tensor) -> Tensor:
        """(batch, words, width)"""
        x: Tensor = self.positions(self.widen(self.dropout(self.embed(features))))
        return x

    def encode(self, x: Tensor, is_word: Tensor) -> tuple[Tensor, Tensor]:
        padding = hide_padding(is_word)
        for layer in self.layers:
            x, weights = layer(x, padding)
        return x, weights
