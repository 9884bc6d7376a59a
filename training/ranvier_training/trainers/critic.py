"""A pretrained sentiment model as a teacher: it judges plain text, and a small student learns its verdicts.

It knows two sides only, so it is first fine-tuned to know what is neutral, and how people speak of products.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import torch
from torch import nn
from tqdm import tqdm

from ranvier.inputs.features import SUBWORDS, WordFeatures
from ranvier.inputs.words import sentences_of, words_of
from ranvier.manifest import DataSource
from ranvier_training.datasets import parallel, sst, treebank, wikipedia
from ranvier_training.descent import half_precision
from ranvier_training.fit import Run, Schedule, predict, save
from ranvier_training.networks.mean_over_words import MeanOverWords
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.synthetic import opinions
from ranvier_training.synthetic.continuations import Writer
from ranvier_training.trainers.tagger import FINE_TUNING_NOISE, fit_tagger
from ranvier_training.trainers.text_data import TextData
from ranvier_training.trainers.word_data import Example, group_by_length, in_batches, stack_features

FINE_TUNING = Schedule(epochs=1, batch_size=300, learning_rate=4e-5, weight_decay=0.01)
FINE_TUNING_TEXTS = 12_000  # it has learned the treebank before
WORDS_PER_ROUND = 250_000
LONGEST = 40  # words
SAYINGS, FACTS = 20_000, 4_000  # sentences from Tatoeba, and from Wikipedia
WITH_EMOJI = 0.03  # the share of the everyday sentences
CHANCES = (  # of each label, by the treebank's rating
    (0.96, 0.03, 0.01),
    (0.82, 0.12, 0.06),
    (0.25, 0.5, 0.25),
    (0.06, 0.12, 0.82),
    (0.01, 0.03, 0.96),
)


@dataclass(frozen=True)
class Critic:
    network: PretrainedOptions
    licence: str = field(repr=False)
    writer: Writer
    rounds: int  # of reworded text: the even ones of everyday opinions, and the odd ones of the treebank

    @property
    def sources(self) -> list[DataSource]:
        return [treebank.SOURCE, parallel.TATOEBA, self.writer.source, self.network.as_teacher(self.licence)]

    def subword_vectors(self) -> nn.Embedding:
        vectors: nn.Embedding = self.network.load("AutoModel").get_input_embeddings()
        return vectors

    def examples(self, data: TextData, run: Run) -> list[Example]:
        """The treebank's phrases, with its five ratings as probabilities, and then all that the teacher judged."""
        run = replace(run, start_from=None)  # the teacher's checkpoints serve every student
        features = WordFeatures(self.network.tokenizer())
        teacher = self._fine_tuned(data, features, run)
        rated = sst.training_phrases()
        phrases = list(map(words_of, rated))
        examples = list(map(Example, phrases, torch.tensor(CHANCES)[list(rated.values()), None], strict=True))

        def judged(name: object, texts: Iterator[list[str]]) -> list[Example]:
            checkpoint = run.checkpoint(self.network, self.writer, name)
            if not checkpoint.exists():
                save(_judge(teacher, features, _distinct(texts), run), checkpoint)
            lines, probabilities = torch.load(checkpoint, weights_only=True)
            return list(map(Example, map(str.split, lines), probabilities, strict=True))

        examples += judged("plain", _plain_sentences())
        examples += (reviews := judged("reviews", self._reviews(run)))
        opinionated = [words for words, chances in reviews if chances[0, sst.LABELS.index("neutral")] < 0.5]
        for number in range(self.rounds):
            reworded = self._reworded(phrases if number % 2 else opinionated, random.Random(number))
            examples += judged(number, reworded)
        return examples

    def _fine_tuned(self, data: TextData, features: WordFeatures, run: Run) -> nn.Module:
        torch.manual_seed(run.seed)
        teacher = MeanOverWords(self.network.build(features.id_count, len(data.labels))).to(run.device)
        examples, validation = data.train[:FINE_TUNING_TEXTS], in_batches(data.held_out, features, 800, step=8)
        checkpoint = run.checkpoint(self.network, FINE_TUNING, data.labels)
        fit_tagger(teacher, features, examples, validation, FINE_TUNING_NOISE, FINE_TUNING, run, checkpoint)
        return teacher

    def _reviews(self, run: Run) -> Iterator[list[str]]:
        chance = random.Random(0)
        written = (words for text in self.writer.write(run) for words in sentences_of(text)[:-1])
        everyday = (words_of(text) for text, *_ in opinions.everyday(sst.LABELS, each=10_000))
        for words in (*written, *everyday):
            yield words
            if chance.random() < WITH_EMOJI:
                yield [*words, opinions.emoji(chance)]

    def _reworded(self, phrases: Sequence[list[str]], chance: random.Random) -> Iterator[list[str]]:
        ids, vectors = self.network.vocabulary.get_vocab(), self.subword_vectors().weight
        yield from opinions.reworded(phrases, ids, vectors, WORDS_PER_ROUND, chance)


def _plain_sentences() -> Iterator[list[str]]:
    """The web treebank has reviews, emails and forum posts."""
    yield from (sentence.words for sentence in treebank.parts_of_speech("train"))
    sayings = sorted({pair.english for pair in parallel.tatoeba()["train"]})
    yield from map(words_of, random.Random(0).sample(sayings, SAYINGS))
    yield from islice(wikipedia.sentences(), 5 * FACTS, 6 * FACTS)  # past those that are held out


def _distinct(texts: Iterator[list[str]]) -> list[list[str]]:
    lines = dict.fromkeys(" ".join(words).lower() for words in texts)
    return [words for words in map(str.split, lines) if 0 < len(words) <= LONGEST]


def _judge(
    teacher: nn.Module, features: WordFeatures, texts: list[list[str]], run: Run
) -> tuple[list[str], torch.Tensor]:
    probabilities = torch.empty(len(texts), 1, len(sst.LABELS))
    subwords = (int(features(words)[:, :SUBWORDS].astype(bool).sum()) for words in texts)  # so that none is padded
    for group in tqdm(group_by_length(subwords, 800, step=1), desc="judging", mininterval=5, disable=run.is_quiet):
        with half_precision(run.device):
            (scores,) = predict(teacher, [stack_features([texts[index] for index in group], features)])
        probabilities[group] = scores.float().softmax(dim=-1)
    return [" ".join(words) for words in texts], probabilities
