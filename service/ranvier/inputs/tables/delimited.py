"""The rows of a CSV or TSV file, whatever separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from ranvier.errors import BadInput

type Row = tuple[int, list[str]]  # its line, and its cells

_SEPARATORS = "\t;,|"  # on a tie the earlier wins, since a comma may be a decimal mark or part of a text
_NO_SEPARATOR = "\x1f"
_SAMPLE_CHARACTERS = 50_000
_STATED = re.compile(r'"?sep=(.)"?[,;\s]*')  # as Excel takes it
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

csv.field_size_limit(1 << 24)


def delimited_rows(file: IO[str]) -> tuple[Iterator[Row], str]:
    """The rows that are not empty, and the separator."""
    sample = file.readlines(_SAMPLE_CHARACTERS)
    if stated := sample and _STATED.fullmatch(sample[0]):
        separator, sample[0] = stated[1], ""
    else:
        separator = max((_NO_SEPARATOR, *_SEPARATORS), key=lambda each: _regular_rows(sample, each))
    lines = chain(sample, file)
    if separator == "\t" and _has_a_row_on_each_line(sample):
        return _unquoted_rows(lines), separator
    return _quoted_rows(lines, separator, any(f'{separator} "' in line for line in sample)), separator


def _regular_rows(sample: list[str], separator: str) -> int:
    """How many have the commonest width above one. None count where the separator is only part of some texts."""
    widths = [len(cells) for cells in csv.reader(sample, delimiter=separator, skipinitialspace=True) if any(cells)]
    for width, count in Counter(width for width in widths if width > 1).most_common(1):
        return count if count >= len(widths) / 2 or (width == widths[0] and count > 1) else 0
    return 0


def _has_a_row_on_each_line(sample: list[str]) -> bool:
    """Most programs write tabs without quoting, so a quotation mark must not join lines that are whole rows."""
    tabs = [line.count("\t") for line in sample if line.strip()]
    widest = max(tabs, default=0)
    return not tabs or set(tabs[tabs.index(widest) :]) == {widest}


def _unquoted_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, start=1):
        if not line.isspace() and line:
            cells = line.rstrip("\r\n").split("\t")
            yield number, list(map(_unquoted, cells)) if '"' in line else cells


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _quoted_rows(lines: Iterable[str], separator: str, has_spaces: bool) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=has_spaces, strict=True), 1
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"line {line}: {error}; a quotation mark there is not closed, or not doubled") from None
