"""A French text as the passages that a network translates, and the English text put together from them."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import regex

from ranvier.inputs.french.confidence import GRAMMAR_WORD
from ranvier.inputs.french.names import WORD, Lexicon
from ranvier.inputs.french.placeholders import PLACEHOLDER, Masked, masked, restored, slotted, tidy
from ranvier.inputs.french.values import Kind, Value
from ranvier.inputs.subwords import passages

LONGEST_ACRONYM = 4  # letters; a longer sentence in capitals is read in lower case, which the model knows

_SENTENCE = regex.compile(r"\p{L}(?:[^\n.!?]|\.(?=\S))*+")


class Passage(NamedTuple):
    french: str  # with placeholders
    values: list[Value]
    typed: str  # as it is in the text
    before: str  # what leads up to it and needs no network, such as line breaks or a price alone; in English
    goes_on: bool  # whether its sentence does

    def in_english(self, translation: str) -> str:
        english = restored(translation, self.french, self.values) if self.values else translation
        if self.goes_on:  # the model ends everything with a full stop
            english = english.rstrip(".,;:") + (self.typed[-1] if self.typed[-1] in ",;:" else "")
        if PLACEHOLDER.match(translation) and not self.typed[0].islower():
            is_copied = any(
                value.kind in (Kind.NAME, Kind.WORD) and english.startswith(value.english) for value in self.values
            )
            english = english if is_copied else english[0].upper() + english[1:]
        return english.upper() if _is_shouted(self.typed) else english


class Source(NamedTuple):
    masked: str
    passages: list[Passage]
    after: str
    stray_words: list[str]  # unknown ones, with no known word around them

    def in_english(self, translations: Iterable[str]) -> str:
        both = zip(self.passages, translations, strict=True)
        return "".join(passage.before + passage.in_english(translation) for passage, translation in both) + self.after


def source_of(text: str, lexicon: Lexicon | None) -> Source:
    """Without a lexicon there are no placeholders, and the network reads everything."""
    text = tidy(text)
    usual = _SENTENCE.sub(lambda sentence: _in_usual_case(sentence[0], lexicon), text)
    whole = masked(usual, lexicon) if lexicon else Masked(usual, [])
    values, found, outside = iter(whole.values), [], []
    done = position = 0  # in the masked text, and in the text
    for start, end in passages(whole.text):
        lead, french = whole.text[done:start], whole.text[start:end]
        skipped, own = _take(values, lead), _take(values, french)
        first = position + _typed_length(lead, skipped)
        done, position = end, first + _typed_length(french, own)
        following = text[position : position + 2]
        goes_on = french[-1] not in '.!?…»”")' and bool(following.strip("\r\n ")) and following[0] not in "\r\n"
        before = _filled(lead, skipped) if skipped else text[first - len(lead) : first]
        found.append(Passage(slotted(french) if own else french, own, text[first:position], before, goes_on))
        outside += skipped
    rest = list(values)
    stray_words = [value.english for value in (*outside, *rest) if value.kind == Kind.WORD]
    return Source(whole.text, found, _filled(whole.text[done:], rest) if rest else text[position:], stray_words)


def _take(values: Iterator[Value], part: str) -> list[Value]:
    return list(islice(values, len(PLACEHOLDER.findall(part))))


def _typed_length(part: str, values: list[Value]) -> int:
    return len(part) + sum(value.end - value.start - 1 for value in values)


def _filled(part: str, values: list[Value]) -> str:
    english = iter(values)
    return str(PLACEHOLDER.sub(lambda _: next(english).english, part))


def _in_usual_case(sentence: str, lexicon: Lexicon | None) -> str:
    """Or every word of a shout or a headline would be taken for a name."""
    is_headline = lexicon and sentence.istitle() and GRAMMAR_WORD.search(sentence, 1)
    is_unusual = _is_shouted(sentence) or (lexicon and is_headline and all(map(lexicon.knows, WORD.findall(sentence))))
    return usual if is_unusual and len(usual := sentence.capitalize()) == len(sentence) else sentence


def _is_shouted(french: str) -> bool:
    return french.isupper() and sum(map(str.isalpha, french)) > LONGEST_ACRONYM
