"""Cells that a spreadsheet shows as they are, and never runs."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ranvier.encoding.json_documents import encode
from ranvier.errors import TooLarge, printable
from ranvier.inputs.tables.workbook import Typed
from ranvier.runtime.signature import Array

MOST_ROWS, LONGEST_CELL, MOST_DIGITS = 1_048_576, 32_767, 15  # Excel's

# In cells that each follow a NUL, so that one search covers a column. A signed number is no formula.
_FORMULA = re.compile(r"\0 *+(?:[=@\t\r]|[-+](?![\d.,]*+(?:[eE][-+]?\d+|%)?(?:\0|\Z)))")
_PLAIN_NUMBER = re.compile(r"0|-?(?:[1-9][0-9]*|0(?=\.))(?:\.([0-9]+))?")


def as_texts(cells: Sequence[Any] | Array) -> Sequence[str]:
    """For a CSV file. What would be run as a formula gets an apostrophe in front."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
        return encode(np.ascontiguousarray(cells))[1:-1].decode().split(",")  # ten times as fast as `str`
    texts: Sequence[Any] = cells.tolist() if isinstance(cells, np.ndarray) else cells
    if not set(map(type, texts)) <= {str, Typed}:
        texts = ["" if cell is None else str(cell) for cell in texts]
    if _FORMULA.search("\0" + "\0".join(texts)):
        return [f"'{text}" if _FORMULA.match("\0" + text.replace("\0", " ")) else text for text in texts]
    return texts


def as_values(cells: Sequence[Any] | Array) -> list[Any]:
    """For a workbook."""
    return [float(str(cell)) if isinstance(cell, np.floating) else cell for cell in cells]


@contextmanager
def workbook(path: Path) -> Iterator[Callable[[Sequence[Sequence[Any]]], None]]:
    import openpyxl  # slow to import
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def cell_of(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not value:
            return None
        content, form = _typed(value)
        if isinstance(content, str):
            if len(content) > LONGEST_CELL:
                raise TooLarge(f"a cell has over {LONGEST_CELL:,} characters, which Excel cannot hold; write CSV")
            cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", printable(content)))
            cell.data_type = "s"  # even if it starts with =
        else:
            cell = WriteOnlyCell(sheet, content)
            cell.number_format = form
        return cell

    def write(rows: Sequence[Sequence[Any]]) -> None:
        for row in rows:
            if next(numbers) > MOST_ROWS:
                raise TooLarge(f"there are over {MOST_ROWS:,} rows, which Excel cannot hold; write CSV")
            sheet.append(list(map(cell_of, row)))

    book, numbers = openpyxl.Workbook(write_only=True), count(1)
    sheet = book.create_sheet("Results")
    with path.open("wb") as file:
        try:
            yield write
        finally:
            book.save(file)


def _typed(text: str) -> tuple[Any, str]:
    """A cell's value and number format. A text becomes a number only where Excel would show that as the same text."""
    if isinstance(text, Typed):
        return text.value, text.form
    if not (number := _PLAIN_NUMBER.fullmatch(text)) or sum(map(str.isdigit, text)) > MOST_DIGITS:
        return text, ""
    return (float(text), "0." + "0" * len(number[1])) if number[1] else (int(text), "0")
