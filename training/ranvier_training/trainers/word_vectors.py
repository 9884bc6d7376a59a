"""Learns a vector for each word from the company that it keeps in Wikipedia."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol, Self

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import normalize

from ranvier.manifest import Manifest
from ranvier.tasks.word_vectors import MOST_NEIGHBOURS
from ranvier_training.datasets import wikipedia
from ranvier_training.descent import GradientDescent
from ranvier_training.fit import Batch, Run, Schedule, fit
from ranvier_training.networks.word_vectors import WordVectors
from ranvier_training.trainers.trained import Serving, Trained, refuse_own_data
from ranvier_training.weights import start_from

_WORD = re.compile(r"[^\W\d_]+")


class VectorOptions(Protocol):
    def build(self, counts: Tensor) -> WordVectors: ...


@dataclass(frozen=True)
class LearnWordVectors:
    description: str = field(repr=False)
    network: VectorOptions
    schedule: Schedule  # its batch size counts words, or pairs for GloVe
    vocabulary: PositiveInt = 30_000
    paragraphs: PositiveInt | None = None  # how many to read, if not all

    def for_run(self, run: Run) -> Self:
        refuse_own_data(run)
        return self

    def train(self, run: Run) -> Trained:
        words, network = self.learn(run)
        queries = torch.stack([torch.arange(100) % len(words), torch.ones(100)], dim=1).int()[None]
        return Trained(
            Neighbours(network),
            input_name="words",
            output_names=("vectors", "neighbours", "scores"),
            validation=[(queries, queries)],
            is_sequence=True,
            has_int8_products=True,
            files={"words.txt": "\n".join(words).encode()},
            manifest=Manifest(format=1, task="word-vectors", description=self.description, data=[wikipedia.SOURCE]),
        )

    def learn(self, run: Run) -> tuple[list[str], WordVectors]:
        words, text = numbered_text(self.vocabulary, self.paragraphs)
        text = text.to(run.device)
        torch.manual_seed(run.seed)
        network = self.network.build(text.bincount().cpu()).to(run.device)
        start_from(network, run.start_from)

        def draw_epoch() -> list[Batch]:
            return [(batch, batch) for batch in network.epoch(text, self.schedule.batch_size)]

        learner = GradientDescent(network, lambda loss, _: loss, self.schedule)
        # The loss is a poor guide to the vectors' worth, so every epoch scores the same and the last is kept.
        fit(network, learner, draw_epoch, lambda: 0, self.schedule, run, run.checkpoint(self))
        return words, network


@lru_cache(maxsize=1)
def numbered_text(vocabulary: int, paragraphs: int | None = None) -> tuple[list[str], Tensor]:
    """The commonest words, and the text as their numbers, without the others."""
    lines = [_WORD.findall(paragraph.lower()) for paragraph in wikipedia.paragraphs(paragraphs)]
    counts = Counter(word for line in lines for word in line)
    numbers = {word: number for number, (word, _) in enumerate(counts.most_common(vocabulary))}
    return list(numbers), torch.tensor([numbers[word] for line in lines for word in line if word in numbers])


class Neighbours(Serving):
    """Takes (batch, words, 2): each word's number, and 1 to add its vector to the query or -1 to subtract it."""

    def __init__(self, network: WordVectors) -> None:
        super().__init__(network)
        self.table: nn.Embedding = nn.Embedding.from_pretrained(network.vectors())  # type: ignore[no-untyped-call]

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vectors = normalize(self.table(words[:, :, 0]), dim=2)
        query = normalize((vectors * words[:, :, 1:]).sum(dim=1, keepdim=True), dim=2)  # (batch, 1, width)
        # The long product is exported in int8, so it only draws up a shortlist, which is then scored exactly.
        size = self.table.num_embeddings
        shortlist = (query @ self.table.weight.T)[:, 0].topk(min(size, MOST_NEIGHBOURS + 30), sorted=False).indices
        cosines = (normalize(self.table(shortlist), dim=2) @ query.transpose(1, 2))[:, :, 0]
        scores, order = cosines.topk(min(size, MOST_NEIGHBOURS))
        return vectors, shortlist.gather(1, order), scores
