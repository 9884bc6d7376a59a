"""A pretrained sentiment model as a teacher: it judges made-up reviews, and a small student learns its verdicts.

The treebank alone is too small to show what most words mean. So its phrases are reworded and joined at random.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ranvier.inputs.words import words_of
from ranvier_training.datasets import sst
from ranvier_training.descent import half_precision
from ranvier_training.fit import Run, save
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.trainers.word_data import Example, group_by_length

WORDS_PER_ROUND = 250_000
SOFTENING = 2.0  # divides the teacher's scores, which are too sure to tell "fine" from "superb"
CHANCE_OF_POSITIVE = (0.02, 0.12, 0.5, 0.88, 0.98)  # by rating
NEIGHBOURS = 40
LINKS = (["but"], [",", "but"], ["and"], [","], [",", "yet"], ["--"], [",", "though"], ["."])


@dataclass(frozen=True)
class Critic:
    network: PretrainedOptions
    licence: str = field(repr=False)
    rounds: int

    def load(self) -> Any:
        return self.network.load("AutoModelForSequenceClassification").eval()

    def examples(self, run: Run) -> list[Example]:
        """The treebank's phrases, with its five ratings as probabilities, and then the made-up ones."""
        rated = sst.training_phrases()
        phrases = list(map(words_of, rated))
        wanted = torch.tensor([[[1 - chance, chance]] for chance in CHANCE_OF_POSITIVE])[list(rated.values())]
        made_up = (example for number in range(self.rounds) for example in self._round(number, phrases, run))
        return [*map(Example, phrases, wanted, strict=True), *made_up]

    def _round(self, number: int, phrases: Sequence[list[str]], run: Run) -> list[Example]:
        checkpoint = run.checkpoint(self.network, number, "reworded phrases")
        if not checkpoint.exists():
            teacher = self.load().to(run.device)
            reviews = list(_reviews(phrases, self._neighbours(teacher, phrases), random.Random(number)))
            save((reviews, self._judge(teacher, reviews)), checkpoint)
        reviews, scores = torch.load(checkpoint, weights_only=True)
        return list(map(Example, reviews, torch.softmax(scores / SOFTENING, dim=1)[:, None], strict=True))

    @torch.no_grad()
    def _judge(self, teacher: Any, reviews: list[list[str]]) -> Tensor:
        subwords = self.network.vocabulary([" ".join(words) for words in reviews]).input_ids
        scores = torch.empty(len(reviews), 2)
        with half_precision(teacher.device.type):
            for indices in tqdm(group_by_length(map(len, subwords), 1000, step=1), desc="judging", mininterval=5):
                batch = torch.tensor([subwords[index] for index in indices], device=teacher.device)
                scores[indices] = teacher(batch).logits.float().cpu()
        return scores

    @torch.no_grad()
    def _neighbours(self, teacher: Any, phrases: Sequence[list[str]]) -> dict[str, list[str]]:
        """For each word that carries meaning, those with the nearest vectors: its opposites among them."""
        commonest = dict(Counter(word for words in phrases for word in words).most_common(60))
        ids = self.network.vocabulary.get_vocab()
        words = sorted(word for word in ids if word.isascii() and word.isalpha() and word not in commonest)
        vectors = teacher.get_input_embeddings().weight[[ids[word] for word in words]]
        vectors = nn.functional.normalize(vectors - vectors.mean(dim=0))
        nearest = torch.cat(
            [(part @ vectors.T).topk(NEIGHBOURS + 1).indices[:, 1:] for part in torch.split(vectors, 1000)]
        )
        return {word: [words[index] for index in row] for word, row in zip(words, nearest.tolist(), strict=True)}


def _reviews(
    phrases: Sequence[list[str]], neighbours: dict[str, list[str]], chance: random.Random
) -> Iterator[list[str]]:
    phrases, vocabulary = [words for words in phrases if len(words) > 2], list(neighbours)

    def reworded(word: str) -> str:
        luck = chance.random()
        if word not in neighbours or luck > 0.4:
            return word
        return chance.choice(vocabulary if luck < 0.08 else neighbours[word])

    budget = WORDS_PER_ROUND
    while budget > 0:
        words = chance.choice(phrases)
        if chance.random() < 0.25:
            words = [*words, *chance.choice(LINKS), *chance.choice(phrases)]
        review = [reworded(word) for word in words if chance.random() > 0.04]
        budget -= len(review)
        yield review or words
