"""Teaches a network to give each word a tag: its part of speech, or its place in a name.

A distilled network learns both at once, as joint tags such as PROPN|B-PER, since each helps the other. The
part-of-speech model and the entity model are exported from it with different sums of its outputs.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Self

import torch
from torch import Tensor, nn

from ranvier.inputs.features import WordFeatures
from ranvier.inputs.words import LONGEST_SEQUENCE
from ranvier.manifest import DataSource, Manifest
from ranvier.tasks.entities import is_iob2
from ranvier_training.datasets import labelled, treebank, wikipedia
from ranvier_training.datasets.columns import Sentence
from ranvier_training.evaluation.text import span_f1
from ranvier_training.fit import Batch, Run, Schedule, predict, repeated
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.networks.transformer import TransformerTagger
from ranvier_training.synthetic import mentions
from ranvier_training.trainers.distil import SecondCourse, Teacher, inherit_subwords, meet_halfway
from ranvier_training.trainers.marks import MarksCourse
from ranvier_training.trainers.tagger import (
    FINE_TUNING,
    FINE_TUNING_NOISE,
    Noise,
    TaggerOptions,
    fit_tagger,
    word_features,
    word_model,
)
from ranvier_training.trainers.trained import IGNORED, Probabilities, Trained, accuracy, fit_temperature
from ranvier_training.trainers.word_data import Example, in_batches
from ranvier_training.weights import start_from

LEAST_EPOCH = 500  # sentences


@dataclass(frozen=True)
class TagWords:
    description: str = field(repr=False)
    tags: Literal["parts-of-speech", "entities"] = field(repr=False)  # out of the checkpoint's name, which both share
    network: TaggerOptions
    schedule: Schedule
    noise: Noise = field(default_factory=Noise)
    teacher: Teacher | None = None
    teacher_share: float = 0.25
    second_course: SecondCourse | None = field(default=None, repr=False)
    marks_course: MarksCourse | None = field(default=None, repr=False)

    def for_run(self, run: Run) -> Self:
        if run.data is None:
            return self
        schedule = replace(self.schedule, batch_size=400)
        return replace(self, description="Tags words", schedule=schedule, noise=Noise(), teacher=None)

    def with_encoder(self, encoder: PretrainedOptions) -> Self:
        description = f"Tags words: a fine-tuned {encoder.name}"
        return replace(
            self, description=description, network=encoder, schedule=FINE_TUNING, noise=FINE_TUNING_NOISE, teacher=None
        )

    def train(self, run: Run) -> Trained:
        sentences, held_out, sources = self._read(run)
        tags = sorted({tag for sentence in sentences for tag in sentence.tags})
        features = word_features(
            self.teacher.network if self.teacher else self.network, (s.words for s in sentences), run
        )
        examples = repeated(as_examples(sentences, tags), LEAST_EPOCH)
        validation = in_batches(as_examples(held_out, tags), features, 800, step=8)
        network = self._fit(features, examples, validation, tags, run)
        if self.teacher and (course := self.second_course):
            taught = course.examples(examples, as_examples(held_out, tags), len(tags), run)
            before, checkpoint = copy.deepcopy(network), run.checkpoint(self, course.teacher, course.schedule)
            fit_tagger(network, features, examples, validation, self.noise, course.schedule, run, checkpoint, taught)
            meet_halfway(network, before)
        if self.teacher and (marks := self.marks_course):
            checkpoint = run.checkpoint(self, self.second_course, marks)
            features = marks.teach(network, features, examples, validation, tags, run, checkpoint)
            validation = in_batches(as_examples(held_out, tags), features, 800, step=8)

        column = int(self.tags == "entities")
        served = [tag.split(treebank.JOINT)[column] for tag in tags] if self.teacher else tags
        labels = sorted(set(served))
        label_of_tag = torch.tensor([labels.index(label) for label in served])
        inputs, targets = zip(*validation, strict=True)
        serving = TagProbabilities(network, fit_temperature(predict(network, inputs), targets), label_of_tag)
        return word_model(
            serving,
            ("probabilities", "attention") if isinstance(network, TransformerTagger) else ("probabilities",),
            features,
            [(x, torch.where(y == IGNORED, y, label_of_tag[y.clamp(min=0)])) for x, y in validation],
            Manifest(
                format=1,
                task="tag",
                description=self.description,
                labels=labels,
                preparation="word-features",
                emoji_tag=None if run.data else "O" if self.tags == "entities" else "SYM",
                data=sources,
            ),
            partial(_entity_score, labels) if is_iob2(labels) else accuracy,
            float_layers=2,
        )

    def _read(self, run: Run) -> tuple[list[Sentence], list[Sentence], list[DataSource]]:
        if run.data:
            return *labelled.split(labelled.read_tagged(run.data, run.data_options.files.encoding)), [
                labelled.source_of(run.data)
            ]
        if self.teacher:
            teachers = [self.teacher, self.second_course.teacher] if self.second_course else [self.teacher]
            sources = [treebank.SOURCE, treebank.ENTITY_SOURCE, wikipedia.SOURCE, *(each.source for each in teachers)]
            sources += [*self.marks_course.gazetteer.sources, mentions.SOURCE] if self.marks_course else []
            return treebank.both("train"), treebank.both("dev"), list(dict.fromkeys(sources))
        if self.tags == "entities":
            return treebank.entities("train"), treebank.entities("dev"), [treebank.ENTITY_SOURCE]
        return treebank.parts_of_speech("train"), treebank.parts_of_speech("dev"), [treebank.SOURCE]

    def _fit(
        self, features: WordFeatures, examples: list[Example], validation: list[Batch], tags: list[str], run: Run
    ) -> nn.Module:
        teacher, taught = None, []
        if self.teacher:
            teacher = self.teacher.train(features, examples, validation, len(tags), run)
            taught = self.teacher.tag_wikipedia(teacher, features, len(tags), run)
        torch.manual_seed(run.seed)
        network = self.network.build(features.id_count, len(tags)).to(run.device)
        if teacher:
            inherit_subwords(network, teacher.subword_vectors, features)
        start_from(network, run.start_from, tags)
        checkpoint = run.checkpoint(self, len(tags))
        fit_tagger(
            network,
            features,
            examples,
            validation,
            self.noise,
            self.schedule,
            run,
            checkpoint,
            taught,
            self.teacher_share,
        )
        return network


class TagProbabilities(Probabilities):
    """A label's probability is the sum over the network's tags that have it."""

    membership: Tensor

    def __init__(self, network: nn.Module, temperature: float, label_of_tag: Tensor) -> None:
        super().__init__(network, temperature)
        self.register_buffer("membership", nn.functional.one_hot(label_of_tag).float())  # (tags, labels)

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        if isinstance(self.network, TransformerTagger):
            scores, attention = self.network.scores_and_attention(features)
            return self.calibrate(scores) @ self.membership, attention
        return (self.calibrate(self.network(features)) @ self.membership,)


def as_examples(sentences: list[Sentence], tags: list[str]) -> list[Example]:
    ids = {tag: index for index, tag in enumerate(tags)}
    return [
        Example(sentence.words[part], torch.tensor([ids.get(tag, IGNORED) for tag in sentence.tags[part]]))
        for sentence in sentences
        for start in range(0, len(sentence.words), LONGEST_SEQUENCE)
        for part in [slice(start, start + LONGEST_SEQUENCE)]
    ]


def _entity_score(labels: list[str], scores: Sequence[Tensor], targets: Sequence[Tensor]) -> float:
    """Most words are outside any name, so their accuracy would hide a loss."""
    rows = [
        (s.argmax(dim=1)[t != IGNORED], t[t != IGNORED])
        for pair in zip(scores, targets, strict=True)
        for s, t in zip(*pair, strict=True)
    ]
    return span_f1(*([[labels[index] for index in row.tolist()] for row in side] for side in zip(*rows, strict=True)))
