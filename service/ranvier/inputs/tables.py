"""Reads a CSV file as spreadsheets save it: any usual separator, empty rows and columns, titles above the table."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from typing import NamedTuple

from ranvier.errors import BadInput

_SEPARATORS = "\t;,|"  # on a tie the earlier wins, since a comma may be a decimal mark or part of a text
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SAMPLE_ROWS = 200

csv.field_size_limit(1 << 24)


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(text: str, name: str) -> list[Row]:
    """The header, if there is one, and the rows under it, all of one width."""
    try:
        separator = max(_SEPARATORS, key=lambda each: _regularity(text, each))
        rows = [row for row in _rows(text, separator, strict=True) if any(row.cells) and row.cells[0] != "sep="]
    except csv.Error as error:
        raise BadInput(f"{name} is not a valid CSV file: {error}") from None
    if not rows:
        raise BadInput(f"{name} is empty")
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    filled = Counter(sum(map(bool, row.cells)) for row in rows).most_common(1)[0][0]
    first = next(index for index, row in enumerate(rows) if not _is_title(row, width, filled, is_last=row is rows[-1]))
    rows = rows[first:]
    for line, cells in rows:
        if len(cells) < filled or any(cells[width:]):
            raise BadInput(
                f"{name}, line {line}: {len(cells)} cells, not {width}; quote any cell that holds '{separator}'"
            )
        cells += [""] * (width - len(cells))
    used = [column for column in range(width) if any(row.cells[column] for row in rows)]
    return [Row(line, [cells[column] for column in used]) for line, cells in rows]


def as_number(cell: str) -> float | None:
    """None for anything else. A comma is a decimal mark, but 1,234 could be either and is refused."""
    try:
        number = float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) and not _GROUPED.fullmatch(cell) else None


def numbers_in(row: Row, columns: list[int], name: str) -> list[float]:
    numbers = [as_number(row.cells[column]) for column in columns]
    for column, number in zip(columns, numbers, strict=True):
        if number is None:
            found = repr(row.cells[column][:30]) if row.cells[column] else "empty"
            raise BadInput(
                f"{name}, line {row.line}: cell {column + 1} is {found}; expected a plain number, such as 1234.5"
            )
    return [number for number in numbers if number is not None]


def _is_title(row: Row, width: int, filled: int, *, is_last: bool) -> bool:
    is_sparse = sum(map(bool, row.cells)) < min(2, filled) or len(row.cells) < filled
    is_comment = row.cells[0].startswith("# ") and len(row.cells) != width
    return not is_last and (is_sparse or is_comment)


def _rows(text: str, separator: str, *, strict: bool = False) -> Iterator[Row]:
    # Tab-separated files seldom quote, so a quotation mark in one is likelier to be part of a text.
    reader = csv.reader(
        StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict and separator != "\t"
    )
    line = 1
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows have the commonest width above one."""
    widths = Counter(len(row.cells) for row in islice(_rows(text, separator), _SAMPLE_ROWS) if len(row.cells) > 1)
    return max(widths.values(), default=0)
