"""A text as a bag of terms: its words and short runs of words, each with its count."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ranvier.inputs.features import plain


def ngrams(words: Sequence[str], longest: int) -> list[str]:
    words = [plain(word).lower() for word in words]
    runs = (words[end - size : end] for size in range(1, longest + 1) for end in range(size, len(words) + 1))
    return list(map(" ".join, runs))


class TermCounts:
    def __init__(self, terms: Sequence[str]) -> None:
        self._numbers = {term: number for number, term in enumerate(terms, start=1)}  # 0 is any unknown term
        self._longest = 1 + max(term.count(" ") for term in terms)

    def __call__(self, words: Sequence[str]) -> NDArray[np.int32]:
        """(terms, 2): each one's number and count."""
        counts = Counter([self._numbers.get(term, 0) for term in ngrams(words, self._longest)])
        return np.array(list(counts.items()), np.int32)
