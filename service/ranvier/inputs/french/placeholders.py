"""A network reads and writes a placeholder for each value, so it can move a value but never change one.

A placeholder is one private-use character, which tells the value's kind and which of that kind it is.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import regex

from ranvier.inputs.french.names import Lexicon, names_in, streets_in
from ranvier.inputs.french.numerals import ENGLISH_SMALL, ENGLISH_TENS
from ranvier.inputs.french.values import MONTHS, WEEKDAYS, Kind, Value, values_in

SLOTS = 5  # for each kind; a sentence with more uses them again, in order
_FIRST = 0xE000
PLACEHOLDER = regex.compile(f"[{chr(_FIRST)}-{chr(_FIRST + len(Kind) * SLOTS - 1)}]")

_VERBATIM = regex.compile(  # an address, a handle, a file or a code; and the user's own private-use characters
    r"(?<![\w.+-])(?:(?:(?:https?|ftp)://|www\.)[^\s<>\"“”«»]*[\w/=#]|[\w.+-]{1,64}@[\w.-]{0,250}\w|[@#]\w++"
    r"|[\w-]{1,63}\.(?:com|org|net|fr|be|ch|ca|eu|docx?|xlsx?|pdf|html?|jpg|png|txt|csv)\b"
    r"|(?:\p{Lu}{1,4}[-/]?|v)\d[\p{Lu}\d]*+(?:[-/.][\p{Lu}\d]++)*+(?!\w))|\p{Co}++"
)
_COUNT = rf"(?:[{chr(_FIRST)}-{chr(_FIRST + SLOTS - 1)}]|\bdeux|\btwo)[ -]+"
_TWO = "two|both|twice|either|neither|couple|pair|double|second|half|other|few|together|each|minute|moment"
_PERIODS = {"ans?|années?": "year", "mois": "month", "semaines?": "week", "jours?|journées?": "day"}
_PERIODS |= {"heures?": "hour", "minutes?": "minute", "secondes?": "second"}
_KEPT = [  # what the network reads for itself, and what must then be in its translation
    ("deux", _TWO),
    ("demie?", "half|thirty|step.*|u-turn|turn.*"),
    ("demain", "tomorrow"),
    ("hier", "yesterday|last night|last evening"),
    ("centaines?", "hundreds?"),
    ("milliers?", "thousands?"),
    ("millions?", "millions?"),
    ("milliards?", "billions?"),
    *((f"(?<={_COUNT})(?:{french})", f"{english}s?") for french, english in list(_PERIODS.items())[1:4]),
]
_EARNED = [  # what a translation may have only if the source has the other
    ("two|twice", "deux.*|couple|paire|double|second|quinzaine|jumeaux"),
    ("hundreds?", "cent.*"),
    ("thousands?", "mill.*"),
    ("[mb]illions?", "milli.*"),
    ("tomorrow", ".*demain"),
    ("yesterday", "hier|veille"),
    *((f"(?<={_COUNT}){english}s?(?![ -]old)", french) for french, english in _PERIODS.items()),
]
_CHECKS = [
    [tuple(regex.compile(rf"\b(?:{words})\b", regex.IGNORECASE).search for words in pair) for pair in rules]
    for rules in (_KEPT, _EARNED)
]
_INVENTED = regex.compile(  # these come only from placeholders
    rf"[\d\ufffd$€£%]|\b(?:(?i:{'|'.join(ENGLISH_SMALL[3:] + ENGLISH_TENS)})"
    rf"|(?!May (?:I|we|you|the|God)\b)(?:{'|'.join((MONTHS | WEEKDAYS).values())})s?)\b"
    rf"|(?!{PLACEHOLDER.pattern})\p{{Co}}"
)
_ODD_SPACE = regex.compile("[\u00a0\u2007\u2009\u202f]")
_NEEDLESS_SPACE = regex.compile(rf"(?<=[(\[]|\S[-/]|(?:^|\s)\") (?={PLACEHOLDER.pattern})")


class Masked(NamedTuple):
    text: str
    values: list[Value]  # one for each placeholder, in order


def placeholder(kind: Kind, slot: int = 0) -> str:
    return chr(_FIRST + SLOTS * kind + slot % SLOTS)


def kind_of(character: str) -> Kind:
    return Kind((ord(character) - _FIRST) // SLOTS)


def tidy(text: str) -> str:
    """With accents joined to their letters, and plain spaces for the narrow ones that French sets in numbers."""
    return str(_ODD_SPACE.sub(" ", unicodedata.normalize("NFC", text)))


def masked(text: str, lexicon: Lexicon) -> Masked:
    """`text` is `tidy`. Every placeholder has the first slot of its kind, until a passage is `slotted`."""
    values = [Value(found.start(), found.end(), Kind.NAME, found[0]) for found in _VERBATIM.finditer(text)]
    for find in (streets_in, values_in, partial(names_in, lexicon=lexicon)):
        values = list(_with_those_between(values, text, find))
    starts = [0, *(value.end for value in values)]
    pieces = (text[start : value.start] + placeholder(value.kind) for start, value in zip(starts, values, strict=False))
    return Masked("".join(pieces) + text[starts[-1] :], values)


def _with_those_between(
    values: Iterable[Value], text: str, find: Callable[[str, int, int], Iterator[Value]]
) -> Iterator[Value]:
    start = 0
    for value in values:
        yield from find(text, start, value.start)
        yield value
        start = value.end
    yield from find(text, start, len(text))


def slotted(passage: str) -> str:
    """With the placeholders of each kind told apart."""
    seen: Counter[str] = Counter()

    def next_of_its_kind(found: regex.Match) -> str:
        seen[found[0]] += 1
        return placeholder(kind_of(found[0]), seen[found[0]] - 1)

    return str(PLACEHOLDER.sub(next_of_its_kind, passage))


def is_faithful(french: str, english: str) -> bool:
    """Whether a translation has each placeholder once, keeps like quantities in order, and makes up no fact."""

    def in_order(text: str) -> list[str]:
        return sorted(PLACEHOLDER.findall(text), key=lambda each: (kind_of(each), each * (kind_of(each) >= Kind.NAME)))

    kept, earned = _CHECKS
    return (
        in_order(french) == in_order(english)
        and all(found[0] in french for found in _INVENTED.finditer(english))
        and all(needed(english) for present, needed in kept if present(french))
        and all(needed(french) for present, needed in earned if present(english))
    )


def restored(english: str, french: str, values: Sequence[Value]) -> str:
    """A faithful translation of `french`, whose placeholders stand for `values`, with their English forms."""
    waiting: dict[str, list[str]] = {}
    for character, value in zip(PLACEHOLDER.findall(french), values, strict=True):
        waiting.setdefault(character, []).append(value.english)
    filled = PLACEHOLDER.sub(lambda found: waiting[found[0]].pop(0), _NEEDLESS_SPACE.sub("", english))
    return str(regex.sub(r"(?<=\b[Tt]he) the(?= \p{Lu})", "", filled))
