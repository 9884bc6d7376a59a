"""A translator's input: sentences as numbered subwords."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import regex
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ranvier.inputs.words import Span, split_sentences, split_words

MARKS = ["[PAD]", "[START]", "[END]"]
PADDING, START, END = range(len(MARKS))
LONGEST_OUTPUT = 128  # subwords
WIDEST_BEAM = 16
LONGEST_PASSAGE = 120  # characters; the translators learned from short sentences, and lose their way in long ones

_CLAUSE_END = regex.compile("[,;:–—]")
_FOREIGN = regex.compile(r"\S@\S|://|^www\.|(?![\p{Latin}ʼ])[\p{L}\p{Extended_Pictographic}]")  # in one word
_FRENCH = regex.compile(
    r"(?=.*\p{Latin})[\p{Latin}\p{Co}\d«“\"(].*", regex.DOTALL
)  # from its first word or opening mark


def passages(text: str) -> Iterator[Span]:
    """The sentences of a text, and the clauses of a long one; without bullets, addresses, emoji or other scripts."""
    for sentence in split_sentences(text, split_words(text)):
        for is_foreign, run in groupby(sentence, key=lambda span: bool(_FOREIGN.search(text[slice(*span)]))):
            words, first = [] if is_foreign else list(run), 0
            while first < len(words):
                last = _last_word(text, words, first)
                start, end = words[first][0], words[last][1]
                if french := _FRENCH.search(text, start, min(end, start + 2 * LONGEST_PASSAGE)):
                    yield french.start(), end
                first = last + 1


def _last_word(text: str, words: Sequence[Span], first: int) -> int:
    start = words[first][0]
    remaining = words[-1][1] - start
    if remaining <= LONGEST_PASSAGE:
        return len(words) - 1
    even_share = remaining / math.ceil(remaining / LONGEST_PASSAGE)
    within_reach = range(first, min(first + LONGEST_PASSAGE, len(words)))

    def awkwardness(index: int) -> tuple[bool, bool, float]:
        begin, end = words[index]
        is_clause = bool(_CLAUSE_END.fullmatch(text, begin, end)) and end - start > LONGEST_PASSAGE / 6
        return not is_clause, not text[end : end + 1].isspace(), abs(end - start - even_share)

    return min((i for i in within_reach if words[i][1] - start <= LONGEST_PASSAGE), key=awkwardness, default=first)


def numbered(tokenizer: Tokenizer, sentence: str) -> list[int]:
    return [*tokenizer.encode(sentence).ids, END]


def padded(sentences: Sequence[Sequence[int]], length: int) -> NDArray[np.int32]:
    return np.array([[*ids, *[PADDING] * (length - len(ids))] for ids in sentences], np.int32)


def without_marks(ids: list[int]) -> list[int]:
    return [number for number in ids if number >= len(MARKS)]
