"""More practice on names, of which the treebank has only 7,000: its sentences again, with other names in them."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TypeAlias

import torch
from torch import nn

from ranvier.tasks.entities import entity_spans
from ranvier_training.lessons.word_data import Example

Name: TypeAlias = tuple[tuple[str, ...], tuple[int, ...]]  # its words, and their tags

SURE = 0.85  # a teacher's confidence in every word of a name
SWAP_RATE = 0.7


def with_other_names(
    examples: Sequence[Example], taught: Sequence[Example], entity_tags: list[str], copies: int
) -> Iterator[Example]:
    """`entity_tags` has each joint tag's IOB2 part. A name gives way to one of the same kind and length."""
    choices = {kind: (list(names), _damped(names)) for kind, names in _names_in(taught, entity_tags).items()}
    chance = random.Random(0)
    for words, targets in examples:
        spans = entity_spans([entity_tags[tag] for tag in targets.tolist()])
        for _ in range(copies if spans else 0):
            new_words, tags = list(words), targets.tolist()
            for first, last, label in spans:
                if (kind := (label, last + 1 - first)) in choices and chance.random() < SWAP_RATE:
                    names, weights = choices[kind]
                    new_words[first : last + 1], tags[first : last + 1] = chance.choices(names, cum_weights=weights)[0]
            yield Example(new_words, nn.functional.one_hot(torch.tensor(tags), len(entity_tags)).half())


def _names_in(taught: Sequence[Example], entity_tags: list[str]) -> dict[tuple[str, int], Counter[Name]]:
    names: dict[tuple[str, int], Counter[Name]] = defaultdict(Counter)
    for words, probabilities in taught:
        confidences, tags = (each.tolist() for each in probabilities.max(dim=1))
        for first, last, label in entity_spans([entity_tags[tag] for tag in tags]):
            part = slice(first, last + 1)
            if min(confidences[part]) > SURE and entity_tags[tags[first]].startswith("B"):
                names[label, last + 1 - first][tuple(words[part]), tuple(tags[part])] += 1
                if label == "PER" and last > first:  # letters use first names, and an encyclopaedia does not
                    names[label, 1][(words[first],), (tags[first],)] += 1
    return names


def _damped(counts: Counter[Name]) -> list[float]:
    """Cumulative weights that favour common names, but less than their counts would."""
    return list(accumulate(map(math.sqrt, counts.values())))
