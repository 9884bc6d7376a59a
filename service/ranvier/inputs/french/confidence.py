"""Whether a text is French that a translator can read, and how far to trust what it wrote."""

import math
from collections.abc import Sequence

import regex

from ranvier.inputs.french.placeholders import PLACEHOLDER, kind_of
from ranvier.inputs.french.values import Kind

MOST_UNKNOWN = 0.4  # the share of a sentence's words, where it has one of the words below
MOST_UNKNOWN_WITHOUT_GRAMMAR = 0.3

GRAMMAR_WORD = regex.compile(
    r"\b(?:l[ea]|[lcdmst]es|une?|d[eu]|aux?|à|et|est|sont|je|tu|ils?|elles?|[nv]ous|cet?(?:te)?|ça|mon|ma|[nv]otre|qu[ei]"
    r"|ne|pas|pour|dans|avec|sur|très|trop)\b|\b(?:[cdjlmnst]|qu)['’](?=[\p{L}\p{Co}])",
    regex.IGNORECASE,
)
_READ_WORD = regex.compile(r"\p{Latin}{2,}|(?i:à)")


def _counts(french: str) -> tuple[int, int]:
    """Of the words that the network reads, and of those that it never learned."""
    return len(_READ_WORD.findall(french)), sum(kind_of(each) == Kind.WORD for each in PLACEHOLDER.findall(french))


def is_readable(french: str) -> bool:
    """`french` is a sentence with placeholders."""
    known, unknown = _counts(french)
    if GRAMMAR_WORD.search(french):
        return unknown < 2 or unknown <= MOST_UNKNOWN * (known + unknown)
    return unknown <= MOST_UNKNOWN_WITHOUT_GRAMMAR * (known + unknown)


def has_no_french(text: str) -> bool:
    """Whether a text with placeholders is all names, unknown words and other scripts, beside its numbers."""
    kinds = {kind_of(each) for each in PLACEHOLDER.findall(text)}
    has_words = bool(kinds & {Kind.NAME, Kind.WOMAN, Kind.WORD} or regex.search(r"\p{L}", text))
    return has_words and not _READ_WORD.search(text) and kinds <= {Kind.NUMBER, Kind.NAME, Kind.WOMAN, Kind.WORD}


def evidence(french: str, likelihood: float, subwords: int) -> list[float]:
    """From the log-probability that the network gave its translation, and the length of that."""
    known, unknown = _counts(french)
    return [1.0, likelihood / subwords, likelihood, unknown / (known + unknown or 1)]


def confidence(weights: Sequence[float], evidence: Sequence[float]) -> float:
    """Logistic regression, which training fits on held-out sentences."""
    return (1 + math.tanh(math.sumprod(weights, evidence) / 2)) / 2
