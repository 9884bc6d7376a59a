"""A word's vector is the sum of the vectors of its subwords, affixes and shape."""

from torch import Tensor, nn

from ranvier.inputs.features import PADDING


def is_word(features: Tensor) -> Tensor:
    """(batch, words): false at padding. Every real word has a shape, which is its last id."""
    return features[:, :, -1] != PADDING


class WordEmbedding(nn.Module):
    def __init__(self, ids: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(ids, width, padding_idx=PADDING)
        self.table.weight.data *= 0.03  # an id that training never reaches then adds next to nothing
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        vectors: Tensor = self.norm(self.table(features).sum(dim=2))  # (batch, words, ids) -> (batch, words, width)
        return vectors
