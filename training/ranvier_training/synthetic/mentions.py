"""Names as prose seldom shows them: where the context gives no hint, in lists, and across line breaks."""

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import torch

from ranvier.inputs.features import LINE_START
from ranvier.inputs.words import words_of
from ranvier.manifest import DataSource
from ranvier_training.datasets.treebank import JOINT
from ranvier_training.synthetic.templates import Templates, capitalised
from ranvier_training.trainers.word_data import Example

SOURCE = DataSource(
    name="Ranvier's mentions of names", licence="MIT", credit="Model-made: templates in synthetic/mentions.txt"
)
FLATTENING = 0.2  # the power of its frequency by which a name is drawn, so that rare ones get a turn
_FORMS_OF_PERSON = (["GIVEN"], ["SURNAME"], ["GIVEN", "SURNAME"], ["GIVEN", "ORG"])  # as in Henry Ford

type Mention = tuple[int, int, str]  # its first word, its last word and its label


class Names:
    def __init__(self, gazetteer: dict[str, dict[str, float]], tags: Sequence[str]) -> None:
        self._tags, self._chance = tags, random.Random(0)
        self._templates = Templates(Path(__file__).with_name("mentions.txt"))
        self._pools = {
            kind: (list(names), list(accumulate(share**FLATTENING for share in names.values())))
            for kind, names in gazetteer.items()
        }

    def sentences(self, count: int) -> Iterator[tuple[list[str], list[Mention]]]:
        for _ in range(count):
            words: list[str] = []
            mentions = []
            for word in words_of(capitalised(self._templates.draw("sentences", self._chance, str.upper)[0])):
                if word in ("PER", "ORG", "LOC"):
                    name = self._name(word)
                    mentions.append((len(words), len(words) + len(name) - 1, word))
                    words += name
                else:
                    words.append(word)
            yield words, mentions

    def corrected(self, example: Example, mentions: list[Mention]) -> Example:
        """The network's parts of speech, with the labels that the names are known to have."""
        parts = [self._tags[tag].split(JOINT)[0] for tag in example.targets.argmax(dim=1).tolist()]
        joint = [f"{part}{JOINT}O" for part in parts]
        for first, last, label in mentions:
            joint[first : last + 1] = [f"PROPN{JOINT}{start}-{label}" for start in "B" + "I" * (last - first)]
        return Example(example.words, torch.tensor([self._tags.index(tag) for tag in joint]))

    def _name(self, label: str) -> list[str]:
        kinds = self._chance.choice(_FORMS_OF_PERSON) if label == "PER" else [label]
        return [self._chance.choices(self._pools[kind][0], cum_weights=self._pools[kind][1])[0] for kind in kinds]


def in_lines(sentences: Sequence[Example], mentions: Sequence[Example], count: int) -> Iterator[Example]:
    """Half are wrapped, so a name goes on over a break; half are separate lines, as in a list or a signature."""
    chance = random.Random(0)
    lone = [each for each in mentions if len(each.words) <= 3]
    short = [each for each in sentences if len(each.words) <= 4]
    for _ in range(count // 2):
        words, targets = chance.choice(chance.choice((sentences, mentions, mentions, lone)))
        may_start = [place for place, word in enumerate(words) if place and word[0].isupper()]
        inside = [place for place in may_start if words[place - 1][0].isupper()] or may_start
        yield Example(_with_line_starts(words, chance.sample(inside, min(len(inside), 1))), targets)

        lines = [chance.choice(chance.choice((sentences, short, mentions, lone, lone))) for _ in range(2)]
        lines = [
            Example(words[:-1], targets[:-1]) if words[1:][-1:] == ["."] else Example(words, targets)
            for words, targets in lines
        ]
        words = [word for line in lines for word in line.words]
        starts = list(accumulate(len(line.words) for line in lines[:-1]))
        yield Example(_with_line_starts(words, starts), torch.cat([line.targets for line in lines]))


def _with_line_starts(words: list[str], starts: list[int]) -> list[str]:
    return [LINE_START + word if place in starts else word for place, word in enumerate(words)]
