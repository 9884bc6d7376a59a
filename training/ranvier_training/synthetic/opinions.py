"""Everyday sentences with a sentiment, and reworded ones for a teacher to judge."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from ranvier.manifest import DataSource
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.synthetic.templates import Templates

SOURCE = DataSource(
    name="Ranvier's everyday opinions",
    licence="MIT",
    credit="Model-made and model-labelled: templates in synthetic/opinions.txt",
)
NEIGHBOURS = 40
LINKS = (["but"], [",", "but"], ["and"], [","], [",", "yet"], ["--"], [",", "though"], ["."])


@cache
def _templates() -> Templates:
    return Templates(Path(__file__).with_name("opinions.txt"))


def everyday(labels: Sequence[str], each: int) -> list[Labelled]:
    chance = random.Random(0)
    return [Labelled(_templates().draw(label, chance)[0].lower(), label) for label in labels for _ in range(each)]


def emoji(chance: random.Random) -> str:
    return _templates().draw("emoji", chance)[0]


def reworded(
    phrases: Sequence[list[str]], ids: dict[str, int], vectors: Tensor, budget: int, chance: random.Random
) -> Iterator[list[str]]:
    """`budget` words of the phrases, joined at random and with other words tried in them."""
    neighbours = _neighbours(phrases, ids, vectors)
    phrases, vocabulary = [words for words in phrases if len(words) > 2], list(neighbours)

    def other(word: str) -> str:
        luck = chance.random()
        if word not in neighbours or luck > 0.4:
            return word
        return chance.choice(vocabulary if luck < 0.08 else neighbours[word])

    while budget > 0:
        words = chance.choice(phrases)
        if chance.random() < 0.25:
            words = [*words, *chance.choice(LINKS), *chance.choice(phrases)]
        review = [other(word) for word in words if chance.random() > 0.04]
        budget -= len(review)
        yield review or words


@torch.no_grad()
def _neighbours(phrases: Sequence[list[str]], ids: dict[str, int], vectors: Tensor) -> dict[str, list[str]]:
    """For each word that carries meaning, those with the nearest vectors: its opposites among them."""
    commonest = dict(Counter(word for words in phrases for word in words).most_common(60))
    words = sorted(word for word in ids if word.isascii() and word.isalpha() and word not in commonest)
    vectors = vectors[[ids[word] for word in words]]
    vectors = nn.functional.normalize(vectors - vectors.mean(dim=0))
    nearest = torch.cat([(part @ vectors.T).topk(NEIGHBOURS + 1).indices[:, 1:] for part in torch.split(vectors, 1000)])
    return {word: [words[index] for index in row] for word, row in zip(words, nearest.tolist(), strict=True)}
