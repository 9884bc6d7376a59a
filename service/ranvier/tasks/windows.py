"""A text as a tagger's network reads it: a sentence at a time, or a long one in overlapping windows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from ranvier.inputs.features import LINE_START
from ranvier.inputs.words import LONGEST_SEQUENCE, Span, is_emoji, split_sentences
from ranvier.tasks.word_task import Text

CONTEXT = 16  # words that the windows over a very long sentence read beyond the part that each tags

# Three short lines in a row with no word in lower case are a list or an address: a wrapped name has only two.
_LIST = regex.compile(r"(?m)(?:^(?P<line>(?:(?!\b\p{Ll})[^\n]){1,60}+)(?:\n|\Z)){3,}")


class Window(NamedTuple):
    """Positions count the words that are read, in the whole text."""

    read: slice
    tagged: slice
    starts_sentence: bool


class Reading(NamedTuple):
    words: list[str]
    places: Sequence[int]  # of those words, among all of the text's
    windows: list[Window]


def reading_of(text: Text, *, skips_emoji: bool, marks_lines: bool) -> Reading:
    """With `marks_lines` the network decides whether a name goes on over a line break; otherwise the layout does."""
    words, spans = text.words, text.spans
    places: Sequence[int] = range(len(words))
    if skips_emoji and not text.text.isascii():
        places = [place for place, word in enumerate(words) if not is_emoji(word)]
        words, spans = [words[place] for place in places], [spans[place] for place in places]
    sentences: Iterable[Sequence[Span]] = (
        [spans] if text.was_split_by_user else split_sentences(text.text, spans, keeps_names=marks_lines)
    )
    if marks_lines and text.text.count("\n") > 1:
        starts = {start for found in _LIST.finditer(text.text) for start in found.starts("line")[1:]}
        sentences = [part for sentence in sentences for part in _cut_before(sentence, starts)]
    windows = list(_windows(sentences))
    if marks_lines and "\n" in text.text:
        words = list(words)
        firsts = {window.tagged.start for window in windows if window.starts_sentence}
        for place, ((_, end), (start, _)) in enumerate(pairwise(spans), start=1):
            if "\n" in text.text[end:start] and not words[place][0].islower() and place not in firsts:
                words[place] = LINE_START + words[place]
    return Reading(words, places, windows)


def _cut_before(sentence: Sequence[Span], starts: set[int]) -> Iterator[Sequence[Span]]:
    gaps = enumerate((range(end + 1, start + 1) for (_, end), (start, _) in pairwise(sentence)), start=1)
    cuts = [0, *(place for place, gap in gaps if not starts.isdisjoint(gap)), len(sentence)]
    return (sentence[first:end] for first, end in pairwise(cuts))


def _windows(sentences: Iterable[Sequence[Span]]) -> Iterator[Window]:
    first = 0
    for sentence in filter(None, sentences):
        end = first + len(sentence)
        stride = len(sentence) if len(sentence) <= LONGEST_SEQUENCE else LONGEST_SEQUENCE - 2 * CONTEXT
        for start in range(first, end, stride):
            read = slice(max(first, start - CONTEXT), min(end, start + stride + CONTEXT))
            yield Window(read, slice(start, min(end, start + stride)), start == first)
        first = end
