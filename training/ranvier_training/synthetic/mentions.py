"""Names as prose seldom shows them: where the context gives no hint, in lists, and across line breaks."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from statistics import fmean

import torch

from ranvier.inputs.features import LINE_START
from ranvier.inputs.words import words_of
from ranvier.manifest import DataSource
from ranvier.tasks.entities import entity_spans
from ranvier_training.datasets.treebank import JOINT
from ranvier_training.synthetic.templates import Templates, capitalised
from ranvier_training.trainers.word_data import Example

SOURCE = DataSource(
    name="Ranvier's mentions of names", licence="MIT", credit="Model-made: templates in synthetic/mentions.txt"
)
LEAST_CONFIDENCE = 0.8  # of a name's label, on average over its mentions
FLATTENING = 0.2  # the power of its frequency by which a name is drawn, so that rare ones get a turn
FROM_GAZETTEER = 0.55  # the share of draws
INVENTED = 0.1  # the share of organisations: a coined word is more often a brand than a person

type Name = tuple[str, ...]
type Mention = tuple[int, int, str]  # its first word, its last word and its label


class Names:
    """Those of a gazetteer, and those that a network found in prose with confidence."""

    def __init__(self, gazetteer: dict[str, dict[str, float]], prose: Sequence[Example], tags: Sequence[str]) -> None:
        self._tags, self._chance = tags, random.Random(0)
        self._entity_tags = [tag.split(JOINT)[1] for tag in tags]
        self._templates = Templates(Path(__file__).with_name("mentions.txt"))
        listed = {name for names in gazetteer.values() for name in names}
        uses: dict[str, Counter[Name]] = defaultdict(Counter)
        confidence: dict[Name, list[float]] = defaultdict(list)
        for words, probabilities in prose:
            sureness, best = (each.tolist() for each in probabilities.max(dim=1))
            for first, last, label in entity_spans([self._entity_tags[tag] for tag in best]):
                if words[first][0].isupper() and not (first == last and words[first] in listed):
                    uses[label][name := tuple(words[first : last + 1])] += 1
                    confidence[name].append(min(sureness[first : last + 1]))
        pools: dict[str, dict[Name, float]] = {
            f"found {label}": {
                name: n
                for name, n in own.items()
                if n == len(confidence[name]) and fmean(confidence[name]) > LEAST_CONFIDENCE
            }
            for label, own in uses.items()
        }
        pools |= {kind: {(name,): share for name, share in names.items()} for kind, names in gazetteer.items()}
        self._pools = {
            kind: (list(own), list(accumulate(weight**FLATTENING for weight in own.values())))
            for kind, own in pools.items()
        }

    def sentences(self, count: int) -> Iterator[tuple[list[str], list[Mention]]]:
        for _ in range(count):
            words: list[str] = []
            mentions = []
            for word in words_of(capitalised(self._templates.draw("sentences", self._chance, str.upper)[0])):
                if word in ("PER", "ORG", "LOC", "FILED"):
                    name = self._name(word)
                    mentions.append((len(words), len(words) + len(name) - 1, word.replace("FILED", "PER")))
                    words += name
                else:
                    words += self._draw("O") if word == "OTHER" else [word]
            yield words, mentions

    def corrected(self, example: Example, mentions: list[Mention]) -> Example:
        """The network's parts of speech, with the labels that the names are known to have."""
        parts = [self._tags[tag].split(JOINT)[0] for tag in example.targets.argmax(dim=1).tolist()]
        joint = [f"{part}{JOINT}O" for part in parts]
        for first, last, label in mentions:
            for place in range(first, last + 1):
                entity_tag = f"{JOINT}{'I' if place > first else 'B'}-{label}"
                is_plain = not example.words[place][0].isupper() and parts[place] + entity_tag in self._tags
                joint[place] = (parts[place] if is_plain else "PROPN") + entity_tag
        numbers = torch.tensor([self._tags.index(tag) for tag in joint])
        return Example(example.words, torch.nn.functional.one_hot(numbers, len(self._tags)).half())

    def _name(self, label: str) -> Name:
        luck = self._chance.random()
        if label == "FILED":
            return *self._draw("SURNAME"), ",", *self._draw("GIVEN")
        if luck > FROM_GAZETTEER:
            return self._draw(f"found {label}")
        if label == "PER":
            kinds = self._chance.choice((["GIVEN"], ["SURNAME"], ["GIVEN", "SURNAME"], ["GIVEN", "SURNAME"]))
            return tuple(word for kind in kinds for word in self._draw(kind))
        if label == "ORG" and luck < INVENTED:
            (start,), (end,) = self._draw("ORG"), self._draw("ORG")
            return ((start[: self._chance.randint(3, 5)] + end[-self._chance.randint(2, 4) :]).capitalize(),)
        return self._draw(label)

    def _draw(self, kind: str) -> Name:
        names, weights = self._pools[kind]
        return self._chance.choices(names, cum_weights=weights)[0]


def in_lines(sentences: Sequence[Example], mentions: Sequence[Example], count: int) -> Iterator[Example]:
    """Half are wrapped, so a name goes on over a break; half are separate lines, as in a list or a signature."""
    chance = random.Random(0)
    lone = [each for each in mentions if len(each.words) <= 3]
    for _ in range(count // 2):
        words, targets = chance.choice(chance.choice((sentences, mentions, mentions, lone)))
        may_start = [place for place, word in enumerate(words) if place and word[0].isupper()]
        inside = [place for place in may_start if words[place - 1][0].isupper()] or may_start
        yield Example(_with_line_starts(words, chance.sample(inside, min(len(inside), 1))), targets)

        lines = [
            chance.choice(chance.choice((sentences, mentions, lone, lone, lone))) for _ in range(chance.randint(2, 3))
        ]
        lines = [
            Example(words[:-1], targets[:-1]) if words[1:][-1:] == ["."] else Example(words, targets)
            for words, targets in lines
        ]
        words = [word for line in lines for word in line.words]
        starts = list(accumulate(len(line.words) for line in lines[:-1]))
        yield Example(_with_line_starts(words, starts), torch.cat([line.targets for line in lines]))


def _with_line_starts(words: list[str], starts: list[int]) -> list[str]:
    return [LINE_START + word if place in starts else word for place, word in enumerate(words)]
