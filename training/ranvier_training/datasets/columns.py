"""Tagged text with one word a line and a blank line after each sentence: CoNLL-U, IOB2 and their kin."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from ranvier.errors import SetupError

_ENTITY_TAG = re.compile(r"o|[bi]-.+", re.IGNORECASE)
_WORD_NUMBER = re.compile(r"\d+([-.]\d+)?")  # with CoNLL-U's multiword ranges (3-4) and empty nodes (8.1)
_COMMENT = re.compile(r"#(?!\S*\t)|-DOCSTART-")  # a tab after it makes "#" a word
_CONLLU_COLUMNS = 10


@dataclass(frozen=True)
class Sentence:
    words: list[str]
    tags: list[str]
    text: str | None = None  # as it was written, where the file says


def read_sentences(lines: Iterable[str], name: str) -> list[Sentence]:
    blocks = list(_blocks(lines))
    rows = [row for _, block in blocks for _, row in block]
    if not rows:
        raise SetupError(f"{name} holds no tagged words")
    word_column, tag_column = _choose_columns(rows)
    sentences = []
    for text, block in blocks:
        words, tags = [], []
        for number, row in block:
            if word_column == 1 and _WORD_NUMBER.fullmatch(row[0]) and not row[0].isdigit():
                continue
            if len(row) <= tag_column or row[tag_column] in ("", "_") or (word_column == 1 and not row[0].isdigit()):
                expected = f"a word in column {word_column + 1} and its tag in column {tag_column + 1}"
                raise SetupError(f"{name}, line {number}: expected {expected}")
            words.append(row[word_column])
            tags.append(row[tag_column])
        if words:
            sentences.append(Sentence(words, tags, text))
    return sentences


def _blocks(lines: Iterable[str]) -> Iterator[tuple[str | None, list[tuple[int, list[str]]]]]:
    """Each sentence's text and numbered rows."""
    numbered = ((number, line.strip()) for number, line in enumerate(lines, start=1))
    for _, block in groupby(numbered, key=lambda entry: bool(entry[1])):
        text, rows = None, []
        for number, line in block:
            if line.startswith("# text = "):
                text = line.removeprefix("# text = ")
            elif line and not _is_comment(line):
                rows.append((number, [cell.strip() for cell in line.split("\t" if "\t" in line else None)]))
        yield text, rows


def _is_comment(line: str) -> bool:
    """In a file with spaces between columns, "#hashtag O" is a tagged word too."""
    cells = line.split()
    return bool(_COMMENT.match(line)) and not (line[0] == "#" and len(cells) > 1 and _ENTITY_TAG.fullmatch(cells[-1]))


def _choose_columns(rows: list[list[str]]) -> tuple[int, int]:
    """By what most rows look like, so that one broken row is reported rather than followed."""

    def most(facts: Iterable[object]) -> bool:
        return sum(map(bool, facts)) > len(rows) * 0.8

    word_column = int(most(len(row) > 2 and _WORD_NUMBER.fullmatch(row[0]) for row in rows))
    width = sorted(map(len, rows))[len(rows) // 2]
    if word_column == 1 and width == _CONLLU_COLUMNS:
        return 1, 3
    for column in range(width - 1, word_column, -1):
        if most(len(row) > column and _ENTITY_TAG.fullmatch(row[column]) for row in rows):
            return word_column, column
    return word_column, max(width - 1, word_column + 1)
