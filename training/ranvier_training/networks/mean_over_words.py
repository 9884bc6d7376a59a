"""Makes a classifier of any tagger: the text gets one tag, scored by the mean over its words."""

from torch import Tensor, nn

from ranvier_training.networks.embedding import is_word


class MeanOverWords(nn.Module):
    def __init__(self, tagger: nn.Module) -> None:
        super().__init__()
        self.tagger = tagger

    def forward(self, features: Tensor) -> Tensor:
        return mean_over_words(self.tagger(features), features)


def mean_over_words(scores: Tensor, features: Tensor) -> Tensor:
    """(batch, words, labels) -> (batch, 1, labels)"""
    weights = is_word(features)[:, :, None].float()
    return (scores * weights).sum(dim=1, keepdim=True) / weights.sum(dim=1, keepdim=True).clamp(min=1)
