"""Describes each word by a fixed number of ids: its subwords, its affixes and its shape.

A tagger sums their embeddings, so it sees one position a word and can guess at words that it never met.
"""

import unicodedata
import zlib
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

PADDING = 0
SUBWORDS = 4  # a word's first ids; the rest describe its spelling
FEATURES = SUBWORDS + 8
SPELLING_IDS = 8192
ORGANISATIONS = "organisations.txt"  # beside a model that has the two marks below
LINE_START = "\n"  # put before a word
MARKS = 2  # further ids: for a word that starts a line, and for one that is listed as an organisation
LONGEST_WORD = 40  # characters; only the two ends of a longer word are read

_PLAIN_FORMS = str.maketrans("‘’ʼ“”„–—", "'''\"\"\"--")
_ZEROS = str.maketrans("123456789", "000000000")


def plain(word: str) -> str:
    """Without typography, which does not bear on grammar."""
    if len(word) > LONGEST_WORD:
        word = word[: LONGEST_WORD // 2] + word[-LONGEST_WORD // 2 :]
    return unicodedata.normalize("NFKC", word.translate(_PLAIN_FORMS))


def shape(word: str) -> str:
    """'McCain-0' has the shape 'XxXx-0'."""
    kinds = ("X" if letter.isupper() else "x" if letter.isalpha() else letter for letter in word)
    return "".join(kind for kind, _ in groupby(kinds))[:6]


class WordFeatures:
    def __init__(self, tokenizer: Tokenizer, organisations: Collection[str] = ()) -> None:
        self.tokenizer, self.organisations = tokenizer, frozenset(organisations)
        self._first_spelling_id: int = tokenizer.get_vocab_size()
        self.id_count = self._first_spelling_id + SPELLING_IDS + MARKS * bool(organisations)
        self._remembered = lru_cache(maxsize=50_000)(self._describe)  # a few words make up most text

    def __call__(self, words: Sequence[str]) -> NDArray[np.int32]:
        """The ids, shaped (words, FEATURES)."""
        rows = [self._remembered(word) if len(word) <= LONGEST_WORD else self._describe(word) for word in words]
        return np.frombuffer(b"".join(rows), np.int32).reshape(len(words), FEATURES)

    def _describe(self, word: str) -> bytes:
        starts_line = bool(self.organisations) and word[0] == LINE_START
        word = plain(word[starts_line:])
        marks = starts_line, word in self.organisations
        pieces = self.tokenizer.encode(word, add_special_tokens=False).ids
        if len(pieces) > SUBWORDS:
            pieces = [*pieces[: SUBWORDS - 1], pieces[-1]]
        word = word.translate(_ZEROS)  # one number is spelled much like another
        lower = word.lower()
        spelling = [word[:1], lower[:2], lower[:3], lower[-1:], lower[-2:], lower[-3:], lower[-4:], shape(word)]
        hashed = [
            self._first_spelling_id + zlib.crc32(f"{slot}{part}".encode()) % SPELLING_IDS
            for slot, part in enumerate(spelling)
        ]
        for slot, is_marked in enumerate(marks):
            hashed[slot] = self.id_count - MARKS + slot if is_marked else hashed[slot]
        return np.array(pieces + [PADDING] * (SUBWORDS - len(pieces)) + hashed, np.int32).tobytes()


def pad(sentences: Sequence[NDArray[np.int32]], length: int) -> NDArray[np.int32]:
    """Stacks sentences into (sentences, length, ids); a padded position has no ids at all."""
    batch = np.full((len(sentences), length, sentences[0].shape[1]), PADDING, np.int32)
    for row, sentence in zip(batch, sentences, strict=True):
        row[: len(sentence)] = sentence
    return batch
