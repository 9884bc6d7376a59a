"""Teaches a finished entity model two marks: that a word is a well-known organisation, and that it starts a line.

Only the two marks' vectors learn. Training the whole network on the same sentences costs three points of F1, since it
then takes every unknown word for a company.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from ranvier.inputs.features import MARKS, PADDING, WordFeatures
from ranvier_training.fit import Batch, Run, Schedule
from ranvier_training.synthetic import mentions
from ranvier_training.synthetic.gazetteer import Gazetteer
from ranvier_training.trainers.distil import one_by_one, tagged
from ranvier_training.trainers.tagger import Noise, fit_tagger
from ranvier_training.trainers.word_data import Example


@dataclass(frozen=True)
class MarksCourse:
    gazetteer: Gazetteer
    schedule: Schedule
    mentions: int  # sentences
    treebank_repeats: int  # real sentences show when a listed word is a product or a person after all

    def teach(
        self,
        network: nn.Module,
        features: WordFeatures,
        treebank: Sequence[Example],
        validation: Sequence[Batch],
        tags: list[str],
        run: Run,
        checkpoint: Path,
    ) -> WordFeatures:
        """Returns the features that the network now reads."""
        names = self.gazetteer.names(run)
        maker = mentions.Names(names, tags)
        known = {tuple(words): places for words, places in maker.sentences(self.mentions)}
        guessed = one_by_one(tagged(network, features, list(map(list, known)), run))
        named = [maker.corrected(example, known[tuple(example.words)]) for example in guessed]
        marked = WordFeatures(features.tokenizer, names["ORG"])
        examples = [
            each
            for each in (*named, *list(treebank) * self.treebank_repeats)
            if not marked.organisations.isdisjoint(each.words)
        ]
        examples += mentions.in_lines(treebank, named, self.mentions // 2)

        embedding = network.get_submodule("embed")
        embedding.table = table = _WithMarks(network.requires_grad_(False).get_parameter("embed.table.weight"))
        fit_tagger(network, marked, examples, validation, Noise(0, 0), self.schedule, run, checkpoint, keep_best=False)
        embedding.table = nn.Embedding.from_pretrained(table.joined().detach(), padding_idx=PADDING)  # type: ignore[no-untyped-call]
        return marked


class _WithMarks(nn.Module):
    """A table whose last rows alone can learn."""

    def __init__(self, fixed: Tensor) -> None:
        super().__init__()
        self.fixed, self.marks = fixed.detach(), nn.Parameter(fixed.new_zeros(MARKS, fixed.size(1)))

    def joined(self) -> Tensor:
        return torch.cat([self.fixed, self.marks])

    def forward(self, ids: Tensor) -> Tensor:
        past_end = ids.long() - len(self.fixed)
        is_mark = past_end >= 0
        return torch.where(is_mark[..., None], self.marks[past_end.clamp(min=0)], self.fixed[ids * ~is_mark])
