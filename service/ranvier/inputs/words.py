"""Splits English text into words and sentences as the English Web Treebank does.

Positions count code points, so `text[start:end]` is the word. Every repeat that can fail is bounded,
which keeps the time linear in the length of the text.
"""

import math
from collections.abc import Iterator, Sequence

import regex

type Span = tuple[int, int]

LONGEST_SEQUENCE = 120  # words that a network reads at once; at 4 subwords each they fit BERT's 512 positions

_LETTER = r"[\p{L}\p{N}\p{M}]"
_END = rf"(?!{_LETTER})"
_APOSTROPHE = "['’ʼ´`]"
_CLITIC = rf"(?:{_APOSTROPHE}(?:s|m|d|re|ve|ll){_END}|n{_APOSTROPHE}t{_END})"
_TITLES = "mr|mrs|ms|messrs|dr|drs|prof|st|mt|gen|sen|rep|gov|lt|col|sgt|capt|rev|vs|jr|sr|approx|dept|ft|ext|ave|blvd"
_MAY_END_A_SENTENCE = "etc|inc|corp|co|ltd|bros|jan|feb|aug|sep|sept|oct|nov|dec"
_PREFIXES = "e|anti|bi|co|counter|cross|de|ex|inter|intra|mid|mis|multi|neo|non|over|post|pre|pro|re|semi|sub|un|vice"
_NEGATED = "do|does|did|is|are|was|were|has|have|had|could|should|would|ca|wo|ai"

_KINDS_OF_WORD = [  # the first that matches wins
    # Most words are plain, and skip the rest: all but those that end as the next two lines' do.
    r"(?-i:[A-Z]?[a-z]{1,40}+(?=[ ,])(?<!nt|not|[nt]a|[Ii]m|[vr]e|(?:at|re)s|lot))",
    # Words that people write as one: don|t, can|not, gon|na, I|m, that|s.
    rf"(?:{_NEGATED})(?=nt{_END})|can(?=not{_END})|(?:gon|wan)(?=na{_END})|(?:got|out)(?=ta{_END})",
    rf"i(?=(?:m|ve){_END})|(?:that|what|there)(?=s{_END})|(?:you|they)(?=(?:re|ve){_END})|a(?=lot{_END})",
    r"(?:(?:https?|ftp)://|www\.|mailto:)[^\s<>\"“”]*[\w/=#]",
    r"\w[\w.+&-]{0,63}@\w[\w.-]{0,250}\w",  # an email address
    rf"[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{0,4}}\.(?:com|org|net|edu|gov|docx?|xlsx?|pdf|html?|jpg|txt){_END}",
    r"(?<!\w)[@#]\p{L}\w*",
    rf"(?:\p{{L}}\.){{2,8}}(?=[ \t]*\S)|\p{{L}}(?:\.\p{{L}}){{1,7}}{_END}",  # U.S., e.g.
    rf"(?:{_TITLES}|(?-i:[A-HJ-Z]))\.(?!\.)(?=[ \t]*\S)",
    rf"(?:{_MAY_END_A_SENTENCE})\.(?=[ \t]*(?-i:[^\s.\p{{Lu}}]))",
    rf"(?:\d{{3}}[-/.])?\d{{3}}-\d{{4}}{_END}|\d-\d{{4}}{_END}|\d{{5}}-\d{{4}}{_END}",  # telephone, postcode
    rf"\d{{1,4}}([-/])\d{{1,2}}\1\d{{1,4}}{_END}|\d{{1,2}}/\d{{1,4}}{_END}",  # dates and fractions
    rf"\d{{1,4}}(?:st|nd|rd|th|{_APOSTROPHE}?s){_END}|{_APOSTROPHE}\d\ds?{_END}",
    r"(?:(?<![\w.])\.)?\d+(?:[.,:]\d+)*",
    rf"[bw]/[co]{_END}|w/|\p{{L}}{{1,2}}&\p{{L}}{{1,2}}{_END}",
    _CLITIC,
    rf"(?:(?:{_PREFIXES})-(?=\p{{L}}))?{_LETTER}(?:(?!{_CLITIC})(?:{_LETTER}|[_'’\u00ad](?=\p{{L}})))*",
    r"[:;=]-?[()](?![()\w])|[:;]-?[DP](?!\w)|<3(?!\d)",  # emoticons
    r"[.!?]+|[-=_*~+]{2,}|<+|>+|\$+|,+",
    r"(?![\s\p{Cc}\p{Cf}])\X",  # any other character as a reader sees it: a family emoji is one
]
_WORD = regex.compile(rf"(?!\s)(?:{'|'.join(_KINDS_OF_WORD)})", regex.IGNORECASE)
_SENTENCE_END = regex.compile(r"[.!?…]+")
_CLOSERS = frozenset(")]”’\"'")
_IN_A_NAME = regex.compile(r"\p{Lu}.*|of|de|van|von|&")
_PARAGRAPH_BREAK = regex.compile(r"\n[^\n]*\n|\u2029")
is_emoji = regex.compile(r"(?![©®™])[\p{Extended_Pictographic}\p{Regional_Indicator}]|.\ufe0f").match


def split_words(text: str) -> list[Span]:
    return [match.span() for match in _WORD.finditer(text)]


def words_of(text: str) -> list[str]:
    return [match[0] for match in _WORD.finditer(text)]


def sentences_of(text: str) -> list[list[str]]:
    return [[text[start:end] for start, end in spans] for spans in split_sentences(text, split_words(text))]


def in_sequences[Item](items: list[Item]) -> list[list[Item]]:
    """In the fewest parts that a network can read, all of about one length."""
    size = math.ceil(len(items) / math.ceil(len(items) / LONGEST_SEQUENCE))
    return [items[start : start + size] for start in range(0, len(items), size)]


def split_sentences(text: str, words: Sequence[Span], *, keeps_names: bool = False) -> Iterator[Sequence[Span]]:
    """Breaks after closing punctuation, at a tab or a blank line, and between lines that are not wrapped prose.

    With `keeps_names`, a single line break is none where a name might go on over it.
    """
    first, has_ended = 0, False
    for index, (start, end) in enumerate(words):
        word = text[start:end]
        gap = text[words[index - 1][1] : start] if index else ""
        if word == "»":  # French sets it off by a space
            continue
        if gap and (has_ended or (gap != " " and _is_break(gap, text, words[index - 1], word, keeps_names))):
            yield words[first:index]
            first = index
        if word[0] in ".!?…":
            has_ended = word not in ("...", "..", "…") and bool(_SENTENCE_END.fullmatch(word))
        elif gap or word not in _CLOSERS:
            has_ended = False
    if words:
        yield words[first:]


def _is_break(gap: str, text: str, last_word: Span, next_word: str, keeps_names: bool) -> bool:
    if _PARAGRAPH_BREAK.search(gap) or ("\t" in gap and "\n" not in gap):  # a tab parts the cells of a row
        return True
    line_end = last_word[1]
    is_short_line = line_end < 50 or "\n" in text[line_end - 50 : line_end]
    is_break = "\n" in gap and is_short_line and not next_word[0].islower()
    return is_break and not (keeps_names and _IN_A_NAME.fullmatch(text, *last_word))
