"""Distillation: a large pretrained teacher tags plain text, and a small student learns from its probabilities."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ranvier.inputs.features import WordFeatures
from ranvier.manifest import DataSource
from ranvier_training.datasets import wikipedia
from ranvier_training.descent import half_precision
from ranvier_training.fit import Batch, Run, Schedule, predict, save
from ranvier_training.networks.pretrained import PretrainedOptions, PretrainedTagger
from ranvier_training.trainers.tagger import FINE_TUNING_NOISE, fit_tagger
from ranvier_training.trainers.word_data import Example, group_by_length, in_batches, stack_features

type Tagged = list[tuple[list[list[str]], Tensor]]  # batches of sentences, with their probabilities


@dataclass(frozen=True)
class Teacher:
    network: PretrainedOptions
    licence: str = field(repr=False)
    schedule: Schedule
    words_to_tag: int

    @property
    def source(self) -> DataSource:
        return self.network.as_teacher(self.licence)

    def train(
        self, features: WordFeatures, examples: Sequence[Example], validation: Sequence[Batch], tags: int, run: Run
    ) -> PretrainedTagger:
        torch.manual_seed(run.seed)
        network = self.network.build(features.id_count, tags).to(run.device)
        checkpoint = run.checkpoint(self.network, self.schedule, tags)
        fit_tagger(network, features, examples, validation, FINE_TUNING_NOISE, self.schedule, run, checkpoint)
        return network

    def tag_wikipedia(self, network: nn.Module, features: WordFeatures, tags: int, run: Run) -> list[Example]:
        checkpoint = run.checkpoint(self, tags, "wikipedia")
        if not checkpoint.exists():
            save(tagged(network, features, varied_sentences(self.words_to_tag), run), checkpoint)
        return one_by_one(torch.load(checkpoint, weights_only=True))


@dataclass(frozen=True)
class SecondCourse:
    """More distillation, from a teacher that is better but too slow to tag as much text."""

    teacher: Teacher
    schedule: Schedule

    def examples(self, train: Sequence[Example], held_out: Sequence[Example], tags: int, run: Run) -> list[Example]:
        features = WordFeatures(self.teacher.network.tokenizer())
        network = self.teacher.train(features, train, in_batches(held_out, features, 800, step=8), tags, run)
        return self.teacher.tag_wikipedia(network, features, tags, run)


def tagged(network: nn.Module, features: WordFeatures, sentences: Sequence[list[str]], run: Run) -> Tagged:
    batches = []
    for indices in tqdm(group_by_length(map(len, sentences), 600, step=1), desc="tagging", mininterval=5):
        batch = [sentences[index] for index in indices]
        with half_precision(run.device):
            (scores,) = predict(network, [stack_features(batch, features)])
        batches.append((batch, scores.float().softmax(dim=-1).half()))
    return batches


def one_by_one(batches: Tagged) -> list[Example]:
    return [Example(*pair) for batch in batches for pair in zip(*batch, strict=True)]


@torch.no_grad()
def meet_halfway(network: nn.Module, earlier: nn.Module) -> None:
    """The mean of the weights before and after a second course keeps what both teachers taught, and beats either."""
    for weight, earlier_weight in zip(network.parameters(), earlier.parameters(), strict=True):
        weight.lerp_(earlier_weight, 0.5)


def varied_sentences(word_budget: int) -> list[list[str]]:
    """Sentences from all over Wikipedia, favouring those with words that the choice so far has few of."""
    seen: Counter[str] = Counter()
    chosen = []
    for words in wikipedia.sentences():
        novelty = sum(seen[word] < 20 for word in words if word.isalpha()) / len(words)
        if len(words) <= 36 and novelty >= 0.15:
            seen.update(words)
            chosen.append(words)
            if (word_budget := word_budget - len(words)) <= 0:
                break
    return chosen


@torch.no_grad()
def inherit_subwords(student: nn.Module, teacher_table: nn.Embedding, features: WordFeatures) -> None:
    """Starts the student's subword vectors as the principal components of the teacher's."""
    student_table: Any = student.get_submodule("embed.table")
    subwords = features.tokenizer.get_vocab_size()
    vectors = teacher_table.weight[1:subwords]  # row 0 is padding, and stays zero
    vectors = vectors - vectors.mean(dim=0)
    directions = torch.linalg.svd(vectors, full_matrices=False).Vh[: student_table.embedding_dim]
    reduced = vectors @ directions.T
    student_table.weight[1:subwords, : reduced.size(1)] = 0.2 * reduced / reduced.std()
