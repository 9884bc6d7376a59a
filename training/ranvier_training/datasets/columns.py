"""Tagged text with one word a line and a blank line after each sentence: CoNLL-U, IOB2 and their kin."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from ranvier.errors import SetupError

_ENTITY_TAG = re.compile(r"o|[bioesul]-.+", re.IGNORECASE)
_WORD_NUMBER = re.compile(r"\d+([-.]\d+)?")  # with CoNLL-U's multiword ranges (3-4) and empty nodes (8.1)
_AS_IOB2 = {"s": "B", "u": "B", "e": "I", "l": "I"}  # BIOES and BILOU also mark a name's last word, and its only one
_CONLLU_COLUMNS = 10


@dataclass(frozen=True)
class Sentence:
    words: list[str]
    tags: list[str]
    text: str | None = None  # as it was written, where the file says


def read_sentences(lines: Iterable[str], name: str) -> list[Sentence]:
    blocks = list(_blocks(lines))
    rows = [row for _, block in blocks for _, row in block if not row[0].startswith("#")]
    if not rows:
        raise SetupError(f"{name} holds no tagged words")
    word_column, tag_column = _choose_columns(rows)
    known, widths = {row[tag_column] for row in rows if len(row) > tag_column}, set(map(len, rows))
    are_entities = all(map(_ENTITY_TAG.fullmatch, known))

    def is_comment(row: list[str], *, is_inside: bool) -> bool:
        """A word may start with # too. It then has a tag, as the others do."""
        if not row[0].startswith("#") or word_column or len(row) not in widths or len(row) <= tag_column:
            return row[0].startswith("#")
        tag = row[tag_column]
        return not (is_inside or tag in known or _ENTITY_TAG.fullmatch(tag) or (tag.isupper() and "=" not in row))

    sentences = []
    for text, block in blocks:
        words: list[str] = []
        tags = []
        for number, row in block:
            if is_comment(row, is_inside=bool(words)):
                continue
            if word_column == 1 and _WORD_NUMBER.fullmatch(row[0]) and not row[0].isdigit():
                continue
            if len(row) <= tag_column or row[tag_column] in ("", "_") or (word_column == 1 and not row[0].isdigit()):
                expected = f"a word in column {word_column + 1} and its tag in column {tag_column + 1}"
                raise SetupError(f"{name}, line {number}: expected {expected}")
            words.append(row[word_column])
            tag = row[tag_column]
            tags.append(_AS_IOB2.get(tag[0].lower(), tag[0]) + tag[1:] if are_entities else tag)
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
            elif line and not line.startswith("-DOCSTART-"):
                rows.append((number, [cell.strip() for cell in line.split("\t" if "\t" in line else None)]))
        yield text, rows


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
