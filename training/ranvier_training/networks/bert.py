"""BERT: a Transformer encoder that first learns from plain text, by two tasks that need no labels.

It reads "[CLS] first text [SEP] second text". Some words are hidden and must be guessed from both sides, and the state
at [CLS] must tell whether the second text really followed the first. A small head then turns it to a task with labels.
"""

import torch
from torch import Tensor, nn

from ranvier_training.networks.attention import HIDDEN
from ranvier_training.networks.embedding import is_word
from ranvier_training.networks.transformer import TransformerOptions, TransformerTagger

START, SEPARATOR, MASK = "[CLS]", "[SEP]", "[MASK]"
CHOSEN = 0.15  # the share of words to guess
MASKED, SWAPPED = 0.8, 0.1  # of those; the rest stay, since no task after pre-training ever shows a mask


class Bert(nn.Module):
    def __init__(self, options: TransformerOptions, ids: int, vocabulary: int) -> None:
        super().__init__()
        self.body = TransformerTagger(options, ids, tags=vocabulary)  # a word's tag is the word itself
        self.second_text = nn.Parameter(torch.zeros(options.width))
        self.follows, self.span = (
            nn.Sequential(nn.LayerNorm(options.width), nn.Linear(options.width, 2)) for _ in "ab"
        )

    def forward(self, pairs: Tensor) -> Tensor:
        """(batch, words, 1 + ids) -> states (batch, words, width). The first column is 1 in the second text."""
        is_second, features = pairs[:, :, :1], pairs[:, :, 1:]
        return self.body.encode(self.body.vectors(features) + is_second * self.second_text, is_word(features))[0]

    def pretraining_loss(self, states: Tensor, targets: Tensor) -> Tensor:
        """`targets` has at [CLS] whether the texts follow each other, then each word to guess, or else -100."""
        words, is_chosen = targets[:, 1:], targets[:, 1:] >= 0
        guessed = nn.functional.cross_entropy(
            self.body.classify(states[:, 1:][is_chosen]), words[is_chosen], reduction="sum"
        )
        return guessed / is_chosen.sum().clamp(min=1) + nn.functional.cross_entropy(
            self.follows(states[:, 0]), targets[:, 0]
        )

    def span_scores(self, pairs: Tensor) -> Tensor:
        """(batch, words, 2): how well each word of the second text would start and end the answer to the first."""
        return torch.where(pairs[:, :, :1] == 1, self.span(self(pairs)), HIDDEN)

    def as_tagger(self, tags: int) -> TransformerTagger:
        """Its body, with a new last layer."""
        self.body.classify[-1] = nn.Linear(len(self.second_text), tags)
        return self.body


def span_loss(scores: Tensor, spans: Tensor) -> Tensor:
    """`spans` is each answer's first and last word. The softmax is over the words, once for each end."""
    return nn.functional.cross_entropy(scores, spans)


def best_span(scores: Tensor) -> Tensor:
    """(batch, 2): the start and end with the highest sum, of those where the end is not before the start."""
    words = scores.size(1)
    sums = scores[:, :, None, 0] + scores[:, None, :, 1] + torch.full((words, words), 2 * HIDDEN).tril(-1)
    return torch.stack(torch.unravel_index(sums.flatten(1).argmax(dim=1), (words, words)), dim=1)


def hide_words(features: Tensor, may_hide: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The features as the network sees them, and which words it must guess. `mask` is the features of [MASK]."""
    luck = torch.rand(may_hide.shape) / CHOSEN
    others = features[may_hide][torch.randint(int(may_hide.sum()), may_hide.shape)]
    shown = torch.where((may_hide & (luck < MASKED + SWAPPED))[:, :, None], others, features)
    return torch.where((may_hide & (luck < MASKED))[:, :, None], mask, shown), may_hide & (luck < 1)
