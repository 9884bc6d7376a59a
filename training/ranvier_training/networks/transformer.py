"""A Transformer encoder that tags words: self-attention and a small MLP, in turn, on a residual stream."""

from dataclasses import dataclass

from torch import Tensor, nn

from ranvier_training.networks.attention import MultiHeadSelfAttention, hide_padding
from ranvier_training.networks.embedding import WordEmbedding, is_word
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.networks.positions import RelativePositionBias, sinusoids


@dataclass(frozen=True)
class TransformerOptions:
    embedding: int = 96  # narrower than the layers, because the table is most of the file
    width: int = 128
    heads: int = 8
    depth: int = 4
    feed_forward: int = 384
    dropout: float = 0.0
    embedding_dropout: float = 0.15

    def build(self, ids: int, tags: int) -> "TransformerTagger":
        return TransformerTagger(self, ids, tags)


class EncoderLayer(nn.Module):
    def __init__(self, options: TransformerOptions) -> None:
        super().__init__()
        self.attention = MultiHeadSelfAttention(options.width, options.heads)
        self.distances = RelativePositionBias(options.heads)
        self.feed_forward = MLPOptions(options.width, (options.feed_forward,), options.width).build()
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(options.width), nn.LayerNorm(options.width)
        self.dropout = nn.Dropout(options.dropout)

    def forward(self, x: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        mixed, weights = self.attention(self.attention_norm(x), padding + self.distances(x.size(1)))
        x = x + self.dropout(mixed)
        x = x + self.dropout(self.feed_forward(self.feed_forward_norm(x)))
        return x, weights


class TransformerTagger(nn.Module):
    POSITION_VOLUME = 0.2  # at full volume the sinusoids drown the words of a model this narrow

    def __init__(self, options: TransformerOptions, ids: int, tags: int) -> None:
        super().__init__()
        self.embed = WordEmbedding(ids, options.embedding)
        self.widen = nn.Linear(options.embedding, options.width)
        self.dropout = nn.Dropout(options.embedding_dropout)
        self.layers = nn.ModuleList(EncoderLayer(options) for _ in range(options.depth))
        self.classify = nn.Sequential(nn.LayerNorm(options.width), nn.Linear(options.width, tags))

    def forward(self, features: Tensor) -> Tensor:
        return self.scores_and_attention(features)[0]

    def scores_and_attention(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (batch, words, tags), and the last layer's weights averaged over heads (batch, words, words)."""
        x = self.widen(self.dropout(self.embed(features)))  # (batch, words, width)
        x = x + self.POSITION_VOLUME * sinusoids(x.size(1), x.size(2), x.device)
        padding = hide_padding(is_word(features))
        for layer in self.layers:
            x, weights = layer(x, padding)
        return self.classify(x), weights.mean(dim=1)
