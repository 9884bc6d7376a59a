"""Teaches a network to give each word a tag: its part of speech, or its place in a name."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn

from ranvier.inputs.features import WordFeatures
from ranvier.inputs.words import LONGEST_SEQUENCE
from ranvier.manifest import DataSource, Manifest
from ranvier_training.datasets import treebank, wikipedia
from ranvier_training.datasets.columns import Sentence
from ranvier_training.fit import Run, Schedule, predict
from ranvier_training.lessons.distil import Teacher, inherit_subwords
from ranvier_training.lessons.tagger import Noise, TaggerOptions, fit_tagger
from ranvier_training.lessons.trained import IGNORED
from ranvier_training.lessons.word_data import Example, in_batches, learn_subwords


@dataclass(frozen=True)
class TagWords:
    description: str = field(repr=False)
    tags: Literal["parts-of-speech", "entities"] = field(repr=False)
    network: TaggerOptions
    schedule: Schedule
    noise: Noise = field(default_factory=Noise)
    teacher: Teacher | None = None
    teacher_share: float = 0.25

    def train(self, run: Run):
        read = treebank.both if self.teacher else treebank.parts_of_speech
        sentences, held_out = read("train"), read("dev")
        tags = sorted({tag for sentence in sentences for tag in sentence.tags})
        features = WordFeatures(self.teacher.network.tokenizer() if self.teacher else learn_subwords(w for s in sentences for w in s.words))
        examples = to_examples(sentences, tags)
        validation = in_batches(to_examples(held_out, tags), features, 800, step=8)
        taught = []
        if self.teacher:
            teacher = self.teacher.train(features, examples, validation, len(tags), run)
            report(teacher, validation, tags)
            taught = self.teacher.tag_wikipedia(teacher, features, len(tags), run)
        torch.manual_seed(run.seed)
        network = self.network.build(features.id_count, len(tags)).to(run.device)
        if self.teacher:
            inherit_subwords(network.embed.table, teacher, features.tokenizer.get_vocab_size())
        fit_tagger(network, features, examples, validation, self.noise, self.schedule, run, run.checkpoint(self, len(tags)), taught, self.teacher_share)
        if self.teacher: report(network, validation, tags)


def report(net, validation, tags):
    out = predict(net, [x for x, _ in validation])
    for col in (0, 1):
        names = sorted({t.split("|")[col] for t in tags}); M = torch.tensor([[float(t.split("|")[col] == n) for n in names] for t in tags])
        G, P = [], []
        for o, (_, y) in zip(out, validation):
            p = (o.softmax(-1) @ M).argmax(-1)
            for a, b in zip(p.tolist(), y.tolist()):
                G += [tags[j].split("|")[col] for j in b if j >= 0] + ["O"] * col; P += [names[i] for i, j in zip(a, b) if j >= 0] + ["O"] * col
        def spans(T):
            r = []
            for i, t in enumerate(T):
                if t[0] == "I" and i and T[i - 1][2:] == t[2:]: r[-1][1] = i
                elif t != "O": r.append([i, i, t[2:]])
            return set(map(tuple, r))
        print("== dev", sum(a == b for a, b in zip(G, P)) / len(G) if col == 0 else 2 * len(spans(G) & spans(P)) / (len(spans(G)) + len(spans(P))), flush=True)


def to_examples(sentences: list[Sentence], tags: list[str]) -> list[Example]:
    ids = {tag: index for index, tag in enumerate(tags)}
    return [
        Example(sentence.words[part], torch.tensor([ids.get(tag, IGNORED) for tag in sentence.tags[part]]))
        for sentence in sentences
        for start in range(0, len(sentence.words), LONGEST_SEQUENCE)
        for part in [slice(start, start + LONGEST_SEQUENCE)]
    ]
