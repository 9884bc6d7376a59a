"""More sentence pairs, made from real ones, with what Tatoeba lacks and real text has."""

import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from ranvier_training.datasets.parallel import Pair

_NAME_OR_NUMBER = re.compile(r"\b(?:[A-Z][a-z]{2,}|\d+)\b")


def varied(pairs: Sequence[Pair]) -> Iterator[Pair]:
    chance = random.Random(0)
    uses = Counter(word for pair in pairs for sentence in pair for word in re.findall(r"\w+", sentence))
    words = [word for word in uses if word.isalpha() and word.islower()]
    for pair in pairs:
        found = _NAME_OR_NUMBER.findall(pair.english)
        names = [name for name in found if name.isdigit() or uses[name] > 10 * uses[name.lower()]]
        if shared := [name for name in names if name in _NAME_OR_NUMBER.findall(pair.french)]:
            for _ in range(1 if shared[0] == "Tom" else 3):  # nearly everyone in Tatoeba is called Tom
                yield _renamed(pair, chance.choice(shared), words, chance)
        luck = chance.random()
        if luck < 0.06:
            yield pair._replace(french=_hastily_typed(pair.french, chance))
        elif luck < 0.14:  # for length
            yield Pair(*map(" ".join, zip(pair, *chance.sample(pairs, chance.randint(1, 2)), strict=True)))


def _renamed(pair: Pair, name: str, words: list[str], chance: random.Random) -> Pair:
    """With a number or name that has never been seen, which can then only be copied."""
    if name.isdigit():
        new = str(chance.randrange(2, 10 ** chance.randint(2, 6)))
    else:
        parts = (
            chance.choice(words)[: chance.randint(2, 4)] + chance.choice(words)[-chance.randint(2, 5) :] for _ in "ab"
        )
        new = " ".join(list(parts)[: 1 + (chance.random() < 0.25)]).title()
    return Pair(*(re.sub(rf"\b{name}\b", new, sentence) for sentence in pair))


def _hastily_typed(sentence: str, chance: random.Random) -> str:
    if chance.random() < 0.3:
        sentence = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", sentence))
    if chance.random() < 0.7:
        sentence = sentence.removesuffix(".")
    return sentence.lower() if chance.random() < 0.7 else sentence
