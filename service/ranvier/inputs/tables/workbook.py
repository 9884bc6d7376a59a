"""The rows of an Excel sheet, as text."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from ranvier.errors import BadInput, RanvierError, TooLarge
from ranvier.inputs.tables.delimited import Row

MOST_UNPACKED_BYTES = 4 << 30
MOST_SHARED_BYTES = 256 << 20  # of any part but a sheet, since those are held in memory
TELLING_ROWS = 100  # that show whether a sheet holds a table


class Typed(str):
    """The text of a number, date or truth value, which remembers what it was."""

    value: Any
    form: str


def workbook_rows(file: IO[bytes], sheet: str | None) -> Iterator[Row]:
    """Those that are not empty. A formula gives the value that was saved with it."""
    import openpyxl  # slow to import

    try:
        _check_size(file)
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it does not keep
            chosen = _sheet(openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets, sheet)
        chosen.reset_dimensions()  # some programs state them wrongly
        width = 0
        for number, row in enumerate(chosen.iter_rows(), start=1):
            if "".join(cells := list(map(_as_text, row))).strip():
                width = max(width, len(cells))
                yield number, cells + [""] * (width - len(cells))
    except RanvierError:
        raise
    except Exception as error:  # from zipfile, the XML parser or openpyxl
        raise BadInput(f"not a readable .xlsx workbook: {error}") from None


def _check_size(file: IO[bytes]) -> None:
    parts = zipfile.ZipFile(file).infolist()
    shared = sum(part.file_size for part in parts if "/worksheets/" not in part.filename)
    if shared > MOST_SHARED_BYTES or sum(part.file_size for part in parts) > MOST_UNPACKED_BYTES:
        raise TooLarge("unpacked, the workbook is over 4 GiB, or over 256 MiB besides its sheets; save it as CSV")


def _sheet(sheets: list[Any], name: str | None) -> Any:
    if name:
        chosen = [each for each in sheets if each.title.casefold() == name.casefold()]
    else:
        widths = {each: _widest_row(each) for each in sheets if each.sheet_state == "visible"}
        least = max(1, min(2, max(widths.values(), default=0)))  # beside a table, a sheet of one column is notes
        chosen = [each for each, width in widths.items() if width >= least] or sheets[:1]
    if len(chosen) != 1:
        raise BadInput(f"choose a sheet with --sheet: {', '.join(repr(each.title) for each in chosen or sheets)}")
    return chosen[0]


def _widest_row(sheet: Any) -> int:
    sheet.reset_dimensions()
    rows = islice(sheet.iter_rows(values_only=True), TELLING_ROWS)
    return max((sum(cell is not None for cell in row) for row in rows), default=0)


def _as_text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        text = str(value.date())
    elif isinstance(value, bool):
        text = str(value).upper()
    elif isinstance(value, int) and re.fullmatch("0+", cell.number_format):  # as 007
        text = str(value).zfill(len(cell.number_format))
    else:
        text = f"{value:.15g}" if isinstance(value, float) else str(value)  # as many digits as Excel shows
    typed = Typed(text)
    typed.value, typed.form = value, cell.number_format
    return typed
