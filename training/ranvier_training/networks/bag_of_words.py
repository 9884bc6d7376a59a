"""A linear model over a text's words and runs of words, in which their order counts for nothing more.

scikit-learn counts the terms and fits the weights. This network repeats its sums, to be exported.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn


@dataclass(frozen=True)
class BagOfWordsOptions:
    # A term is worth 1 if present, or its count, or its count times log(texts / texts that have it) + 1.
    vector: Literal["one-hot", "counts", "tf-idf"] = "tf-idf"
    ngrams: PositiveInt = 2  # the longest run of words that is a term
    terms: PositiveInt = 50_000  # the commonest are kept
    freedom: PositiveFloat = 3.0  # scikit-learn's C: the inverse of the L2 penalty


class BagOfWords(nn.Module):
    rarity: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(self, options: BagOfWordsOptions, rarity: Tensor, weights: Tensor, bias: Tensor) -> None:
        """`rarity` is (terms,) and `weights` (terms, labels). Row 0 is added, and stands for any unknown term."""
        super().__init__()
        self.vector = options.vector
        self.register_buffer("rarity", nn.functional.pad(rarity, (1, 0)))
        self.register_buffer("weights", nn.functional.pad(weights, (0, 0, 1, 0)))
        self.register_buffer("bias", bias)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, terms, 2), each a term's number and its count -> (batch, labels)"""
        terms, counts = features.long().unbind(dim=2)
        values = (counts.clamp(max=1) if self.vector == "one-hot" else counts) * self.rarity[terms]
        if self.vector == "tf-idf":
            values = nn.functional.normalize(values)
        return torch.sum(values[:, :, None] * self.weights[terms], dim=1) + self.bias
