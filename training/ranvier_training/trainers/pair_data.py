"""Sentence pairs as a served translator meets them: a sentence at a time, with placeholders for their values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import regex

from ranvier.inputs.french.names import GIVEN_NAMES, WORD, Lexicon, bare, stem
from ranvier.inputs.french.numerals import ENGLISH_SMALL, ENGLISH_TENS
from ranvier.inputs.french.placeholders import PLACEHOLDER, SLOTS, is_faithful, masked, slotted, tidy
from ranvier.inputs.french.values import MONTHS, UNITS, Kind, Value
from ranvier.inputs.words import split_sentences, split_words
from ranvier_training.datasets.parallel import Pair

LEAST_TRANSLATED = 3  # times that a capitalised word must have a translation, and not be copied, to be no name

# Tatoeba's translators give people English names, from which a network would learn to rename them.
_RENAMED = {"Marie": "Mary", "Maria": "Mary", "Jean": "John", "Thomas": "Tom", "Mary": "Marie"}
_WORD = "|".join([*ENGLISH_SMALL, *ENGLISH_TENS, "hundred", "thousand", "million", "billion"])
_NUMBER = rf"(?:\d+(?:[.,]\d+)*|(?:a (?=hundred|thousand|million))?(?:{_WORD}))\b(?:(?:[ -]|(?<=d) and )(?:{_WORD})\b)*"
_ORDINAL = (
    r"(?:\d+(?:st|nd|rd|th)|(?:\w+ty-)?(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|\w+teen|\w+tie)th))"
)
_MONTH = f"(?:{'|'.join(MONTHS.values())})"
_DAY = rf"(?:the )?(?:{_ORDINAL}|\d\d?)\b"
_UNIT = "|".join([*UNITS.values(), "buck", "metre", "litre", "kg", "km", "hour", "minute"])
_OTHER_FORMS = {  # in which a translator may have written a value of each kind
    Kind.NUMBER: rf"(?<![$:])\b{_NUMBER}(?!:)",
    Kind.ORDINAL: rf"\b{_ORDINAL}\b",
    Kind.AMOUNT: rf"[$€£]{_NUMBER}|\b(?:{_NUMBER}|an?)(?: and a half)?[ -]?(?:%|(?:kilo|centi)?(?:{_UNIT})s?\b)",
    Kind.TIME: rf"\b(?:\d\d?:\d\d|(?:a )?(?:half|quarter|{_NUMBER}) (?:past|to|after) {_NUMBER}|{_NUMBER})"
    r"(?: ?[ap]\.m\.(?= )| ?[ap]\.?m| o'clock)?",
    Kind.DATE: rf"\b(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? \d{{4}})?",
    Kind.PLACE: r"\b(?-i:the U\.?S\.?A?|the States|America)\b",
}


def learn_lexicon(pairs: Sequence[Pair], least_uses: int, more: Iterable[str] = ()) -> Lexicon:
    """A stem counts once for each English sentence, since many have several French ones."""
    uses = defaultdict(set)
    for french, english in pairs:
        for word in WORD.findall(french):
            if word.isalpha() and (word.islower() or not (word in english or bare(word) in GIVEN_NAMES)):
                uses[stem(word)].add(english)
    stems = Lexicon([*(each for each, sentences in uses.items() if len(sentences) >= least_uses), *map(stem, more)])
    surplus: Counter[str] = Counter()
    for french, english in pairs:
        if not french[1:].islower():
            names = (value.english for value in masked(tidy(french), stems).values if value.kind == Kind.NAME)
            for name in names:
                surplus[name] += -1 if name in english else 1
    translated = (name for name, lead in surplus.items() if lead >= LEAST_TRANSLATED)
    return Lexicon([*stems.entries, *(name for name in translated if bare(name) not in GIVEN_NAMES)])


def by_sentence(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Some phrases, such as "Je m'appelle Tom.", occur only with a second sentence, which a server would cut off."""
    for pair in pairs:
        french, english = map(_sentences, pair)
        yield from map(Pair, french, english, strict=True) if len(french) == len(english) else [pair]


def with_placeholders(pairs: Iterable[Pair], lexicon: Lexicon) -> Iterator[Pair]:
    """Less those whose translation drops or converts a value."""
    for french, english in pairs:
        source, values = masked(tidy(french), lexicon)
        source = slotted(source)
        waiting = list(zip(PLACEHOLDER.findall(source), values, strict=True))
        for form in (_exactly, _loosely):
            for placeholder, value in list(waiting):
                english, is_found = regex.subn(form(value), placeholder, english, count=1, flags=regex.IGNORECASE)
                if is_found:
                    waiting.remove((placeholder, value))
        if len(values) <= SLOTS and is_faithful(source, english):
            yield Pair(source, english)


def _sentences(text: str) -> list[str]:
    if not regex.search(r"[.!?] ", text):
        return [text]
    return [text[words[0][0] : words[-1][1]] for words in split_sentences(text, split_words(text))]


def _exactly(value: Value) -> str:
    plural = "s?" * (value.kind == Kind.WEEKDAY)
    return rf"(?<![\w$]|\d[.,:]){regex.escape(value.english)}(?={plural}(?!\w|[.,:]\d))"


def _loosely(value: Value) -> str:
    if value.english in _RENAMED:
        return rf"\b{_RENAMED[value.english]}\b"
    return _OTHER_FORMS.get(value.kind, "(*FAIL)")
