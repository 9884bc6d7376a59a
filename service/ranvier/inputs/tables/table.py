"""Reads a table a block of rows at a time, so that it may be of any length."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import itemgetter
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ranvier.errors import BadInput
from ranvier.inputs.decoding import text_stream
from ranvier.inputs.folders import FileOptions
from ranvier.inputs.tables.cells import Mark, as_number, is_word, marks_shown, name_key, place_of, repeats
from ranvier.inputs.tables.delimited import Row, delimited_rows
from ranvier.inputs.tables.outline import MOST_FOOTERS, Outline
from ranvier.inputs.tables.workbook import workbook_rows

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
TEXT_NAMES = ("text", "sentence", "review", "message", "content", "body", "comment", "description", "tweet")
LABEL_NAMES = ("label", "labels", "target", "class", "y")
OUTLINE_ROWS = 120
MOST_COLUMNS = 16_384  # as in Excel
WORKBOOK_START, _OLD_WORKBOOK = b"PK\3\4", b"\xd0\xcf\x11\xe0"


@dataclass
class Table:
    """Some or all of a file's rows, by column. Cells are as they were saved."""

    source: str
    header: list[str]  # empty where the file has none
    lines: Sequence[int]
    columns: list[Sequence[str]]
    faults: dict[int, str] = field(default_factory=dict)  # by row, for those that do not fit the columns
    marks: Collection[Mark] = ()  # that the first rows show, in any column
    separator: str = ""  # a workbook has none
    left_out: Sequence[str] = ()  # notes of the rows at its end that are no data
    share_read: float | None = None  # of the file
    chosen: Sequence[int] = ()  # the columns that a model takes, in its order

    def __getstate__(self) -> dict[str, Any]:
        """A text file's columns go to another process as one string each, which is many times as fast."""
        joined = ["\0".join(column) for column in self.columns] if self.separator else []
        is_plain = bool(joined) and all(text.count("\0") < len(self.lines) for text in joined)
        return vars(self) | ({"columns": joined} if is_plain else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        columns = [each.split("\0") if isinstance(each, str) else each for each in state["columns"]]
        vars(self).update(state, columns=columns)

    def title(self, place: int) -> str:
        return f"column '{self.header[place]}'" if self.header and self.header[place] else f"column {place + 1}"

    def find(self, name: str) -> int:
        """A column, by its name or its number from 1."""
        if (place := place_of(name, self.header)) is not None:
            return place
        if name in map(str, range(1, len(self.columns) + 1)):
            return int(name) - 1
        raise BadInput(f"it has no column '{name}'; {self.listing()}")

    def listing(self) -> str:
        return f"its columns are {', '.join(self.header[:30])}" if self.header else "it has no header"

    def numbers(self, place: int) -> NDArray[np.float64]:
        """NaN where a cell is missing, and infinite where it is no number."""
        cells = self.columns[place]
        joined = "".join(cells)
        mark = self._decimal_mark(cells, has_commas="," in joined)
        if mark and "_" not in joined:  # Python would read 1_2 as 12
            with suppress(ValueError):  # NumPy takes only plain numbers, but twenty times as fast
                return np.array(_with_points(cells, joined) if mark == "," else cells, np.float64)
        values = {cell: as_number(cell, mark) for cell in set(cells)}
        return np.array([values[cell] for cell in cells], np.float64)

    def has_words(self, place: int) -> bool:
        sample = [cell for cell in self.columns[place][:OUTLINE_ROWS] if cell.strip()]
        return 2 * sum(map(is_word, sample)) > len(sample)

    def text_place(self, name: str | None, besides: Collection[int] = ()) -> int:
        """The column of texts: the one that is named, or has a usual name, or has by far the longest words."""
        if name:
            return self.find(name)
        for usual in TEXT_NAMES:
            if (place := place_of(usual, self.header)) is not None and place not in besides:
                return place
        places = [place for place in range(len(self.columns)) if place not in besides and self._may_be_texts(place)]
        lengths = sorted((-sum(map(len, self.columns[place])), place) for place in places)
        if len(lengths) == 1 or (lengths and lengths[0][0] < 1.5 * lengths[1][0]):
            return lengths[0][1]
        raise BadInput(f"cannot tell which column holds the texts; name it with --text-column ({self.listing()})")

    def _may_be_texts(self, place: int) -> bool:
        cells = self.columns[place][:OUTLINE_ROWS]
        are_classes = repeats(cells) and not any(" " in cell.strip() for cell in cells)
        return self.has_words(place) and not (
            are_classes or (self.header and name_key(self.header[place]) in LABEL_NAMES)
        )

    def _decimal_mark(self, cells: Sequence[str], *, has_commas: bool) -> Mark | None:
        """The column settles it if it can, then the table, and then its separator."""
        if not has_commas and "," not in self.marks:
            return "."
        if not self.separator:  # a workbook's numbers have points, so only its texts can be in doubt
            return None if "," in marks_shown(cells) else "."
        if shown := marks_shown(cells) or self.marks:
            return next(iter(shown)) if len(shown) == 1 else None if has_commas else "."
        return "," if self.separator == ";" else None


def _with_points(cells: Sequence[str], joined: str) -> Sequence[str]:
    if "." in joined:
        raise ValueError("it groups its thousands")
    return [cell.replace(",", ".") for cell in cells]


def read_blocks(
    file: IO[bytes],
    source: str,
    options: FileOptions,
    known: Collection[str],
    rows_for: Callable[[int], int] = lambda width: sys.maxsize,
) -> Iterator[Table]:
    """`known` are names that its header is likely to hold. `rows_for` gives a block's rows from its width."""
    start = file.peek(4)[:4]  # type: ignore[attr-defined]
    if start == _OLD_WORKBOOK:
        raise BadInput("this is an old .xls workbook, or one with a password; save it as .xlsx or CSV")
    if start == WORKBOOK_START:
        yield from _blocks(workbook_rows(file, options.sheet), source, "", known, rows_for)
        return
    size = file.seek(0, 2) - file.seek(0) if file.seekable() else 0
    with text_stream(file, options.encoding) as text:
        rows, separator = delimited_rows(text)
        for table in _blocks(rows, source, separator, known, rows_for):
            table.share_read = file.tell() / size if size else None
            yield table


def _blocks(
    rows: Iterator[Row], source: str, separator: str, known: Collection[str], rows_for: Callable[[int], int]
) -> Iterator[Table]:
    if not (head := list(islice(rows, OUTLINE_ROWS))):
        raise BadInput("it is empty")
    if any(len(row) > MOST_COLUMNS for _, row in head):
        raise BadInput(f"it has over {MOST_COLUMNS:,} columns")
    outline = Outline([row for _, row in head], known)
    header = [] if outline.header is None else head[outline.header][1]
    if not (head := head[outline.start :]):
        raise BadInput("it has a header but no rows")
    everything = [header, *(row for _, row in head)]
    used = [
        place for place in range(outline.width) if any("".join(row[place : place + 1]).strip() for row in everything)
    ]
    names = [header[place].strip() for place in used] if header else []
    marks = marks_shown(cell for _, row in head for cell in row)
    rows, size, held = chain(head, rows), max(MOST_FOOTERS + 1, rows_for(outline.width)), list[Row]()
    while block := held + list(islice(rows, size)):
        left_out: list[str] = []
        if len(block) == len(held) + size:  # the last few wait, since they may turn out to be the table's last
            block, held = block[:-MOST_FOOTERS], block[-MOST_FOOTERS:]
        else:
            held = []
            while len(block) > 1 and len(left_out) < MOST_FOOTERS and outline.is_footer(block[-1][1]):
                left_out.insert(0, f"line {block.pop()[0]} is left out, as a total or a note")
        if block := [row for row in block if row[1] != header]:  # files that were joined repeat their header
            columns, faults = _by_column(list(map(itemgetter(1), block)), outline, used, separator)
            yield Table(source, names, [row[0] for row in block], columns, faults, marks, separator, left_out)


def _by_column(
    rows: list[list[str]], outline: Outline, used: list[int], separator: str
) -> tuple[list[Sequence[str]], dict[int, str]]:
    faults, width = {}, outline.width
    for index, row in enumerate(rows) if set(map(len, rows)) != {width} else ():
        if len(row) < min(width, outline.usual_cells) or "".join(row[width:]).strip():
            advice = f"; quote any cell that holds {separator!r}" if separator and len(row) > width else ""
            faults[index] = f"it has {len(row)} cells, not {width}{advice}"
            row = [*row[: width - 1], (separator or " ").join(row[width - 1 :])]  # so that none of it is lost
        rows[index] = (row + [""] * width)[:width]
    columns = list(zip(*rows, strict=True))
    for place in set(range(width)).difference(used):
        stray = (index for index, cell in enumerate(columns[place]) if cell.strip())
        faults |= dict.fromkeys(stray, f"it has a cell in column {place + 1}, which the rows above leave empty")
    return [columns[place] for place in used], faults
