"""More sentence pairs, with what Tatoeba lacks and real text has. All have placeholders in place of their values."""

import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, product
from pathlib import Path

from ranvier.inputs.french.placeholders import PLACEHOLDER, SLOTS, kind_of, placeholder
from ranvier.inputs.french.values import Kind
from ranvier.manifest import DataSource
from ranvier_training.datasets.parallel import Pair
from ranvier_training.synthetic.templates import Templates, capitalised

PHRASEBOOK = DataSource(
    name="Ranvier's phrasebook", licence="MIT", credit="Model-made: templates in synthetic/phrasebook.txt"
)
PHRASES_FOR_EACH_PAIR = 0.15
LEAST_LIKENESS = 0.35  # Dice's coefficient, above which two words are taken to translate each other

_LONG_WORD = re.compile(r"\b[^\W\dA-Z]{4,}\b")
_LINKS = [(", ", ", "), (" et ", " and "), (", mais ", ", but "), (" parce que ", " because "), (", car ", ", since ")]
_MARK = re.compile(r"<(\d+):(\d+)>")  # a kind, and a number that no other value in the sentence has


@cache
def _phrasebook() -> Templates:
    return Templates(Path(__file__).with_name("phrasebook.txt"))


def phrasebook_words() -> list[str]:
    return [word for lines in _phrasebook().sections.values() for french, _ in lines for word in _words(french)]


def _words(template: str) -> list[str]:
    return re.findall(r"[^\W\d]+", re.sub(r"\{\w+\}", " ", template))


def varied(pairs: Sequence[Pair]) -> Iterator[Pair]:
    """The pairs, and about two thirds as many again."""
    maker = _Maker(pairs)
    phrases = [maker.phrase("sentences") for _ in range(round(PHRASES_FOR_EACH_PAIR * len(pairs)))]
    originals = [*map(maker.marked, pairs), *(Pair(*map(capitalised, phrase)) for phrase in phrases)]
    for pair in originals:
        yield from map(maker.slotted, (pair, *maker.variations(pair, originals)))


class _Maker:
    """Works on marks that are unique, so that sentences can be joined, and turns them into placeholders last."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.chance, self._numbers, self._dictionary = random.Random(0), count(), _dictionary(pairs)

    def mark(self, kind: Kind) -> str:
        return f"<{kind.value}:{next(self._numbers)}>"

    def marked(self, pair: Pair) -> Pair:
        marks = {ord(each): self.mark(kind_of(each)) for each in PLACEHOLDER.findall(pair.french)}
        return Pair(*(side.translate(marks) for side in pair))

    def phrase(self, section: str) -> Pair:
        return Pair(*_phrasebook().draw(section, self.chance, lambda kind: self.mark(Kind[kind.upper()])))

    def slotted(self, pair: Pair) -> Pair:
        first = self.chance.randrange(SLOTS) if self.chance.random() < 0.3 else 0  # or the last would be seldom seen
        seen: Counter[str] = Counter()
        slots = {}
        for kind, number in _MARK.findall(pair.french):
            slots[number] = placeholder(Kind(int(kind)), first + seen[kind])
            seen[kind] += 1
        return Pair(*(_MARK.sub(lambda mark: slots[mark[2]], side) for side in pair))

    def variations(self, pair: Pair, others: Sequence[Pair]) -> Iterator[Pair]:
        luck, is_statement = self.chance.random, all(side.endswith(".") for side in pair)
        if luck() < 0.06:
            yield pair._replace(french=_hastily_typed(pair.french, self.chance))
        if luck() < 0.2:
            yield self._with_unknown_word(pair)
        if luck() < 0.15 and is_statement:
            yield self._with_aside(pair if luck() < 0.7 else self._with_aside(pair))
        if luck() < 0.1 and is_statement and (other := self.chance.choice(others)) != pair:
            links = self.chance.choice(_LINKS)
            yield Pair(*(a[:-1] + link + _lowered(b) for a, link, b in zip(pair, links, other, strict=True)))
        # Most places are not listed, and a name in lower case is an unknown word.
        for old, new, share in ((Kind.PLACE, Kind.NAME, 0.5), (Kind.NAME, Kind.WORD, 0.04)):
            if f"<{old.value}:" in pair.french and luck() < share:
                yield Pair(*(side.replace(f"<{old.value}:", f"<{new.value}:") for side in pair))

    def _with_unknown_word(self, pair: Pair) -> Pair:
        for _ in range(self.chance.choice((1, 1, 2))):
            french, english = map(_LONG_WORD.findall, pair)
            linked = [both for both in product(french, english) if both in self._dictionary]
            if linked:
                mark, words = self.mark(Kind.WORD), min(linked, key=self._dictionary.__getitem__)
                pair = Pair(
                    *(re.sub(rf"\b{word}\b", mark, side, count=1) for word, side in zip(words, pair, strict=True))
                )
        return pair

    def _with_aside(self, pair: Pair) -> Pair:
        both = zip(pair, self.phrase("aside"), strict=True)
        if self.chance.random() < 0.25:
            return Pair(*(f"{capitalised(aside)}, {_lowered(side)}" for side, aside in both))
        return Pair(*(f"{side[:-1]} {aside}." for side, aside in both))


def _dictionary(pairs: Sequence[Pair]) -> dict[tuple[str, str], int]:
    """Words that mostly occur together, with how often they do."""
    sides = [[set(_LONG_WORD.findall(side)) for side in pair] for pair in pairs]
    french, english = (Counter(word for pair in sides for word in pair[side]) for side in range(2))
    together = Counter(both for pair in sides for both in product(*pair))
    return {
        both: uses
        for both, uses in together.items()
        if uses > 2 and 2 * uses > LEAST_LIKENESS * (french[both[0]] + english[both[1]])
    }


def _lowered(sentence: str) -> str:
    return sentence if re.match(r"I\b", sentence) else sentence[:1].lower() + sentence[1:]


def _hastily_typed(sentence: str, chance: random.Random) -> str:
    if chance.random() < 0.3:
        sentence = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", sentence))
    if chance.random() < 0.7:
        sentence = sentence.removesuffix(".")
    return sentence.lower() if chance.random() < 0.7 else sentence
