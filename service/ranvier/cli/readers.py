"""The inputs in files, folders and zips, one at a time. One that cannot be read is given as its error."""

import string
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from io import BytesIO
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from ranvier.api.task_request import text_file
from ranvier.errors import BadInput, RanvierError
from ranvier.inputs.folders import IMAGE_SUFFIXES, Entry, files_in
from ranvier.inputs.tables import as_number, numbers_in, read_table
from ranvier.tasks.base import Task
from ranvier.tasks.classify_rows import ClassifyRows
from ranvier.tasks.generate_digits import GenerateDigits
from ranvier.tasks.image_task import ImageTask
from ranvier.tasks.text_task import TextTask

Named: TypeAlias = tuple[str, Any]

STANDARD_INPUT = "-"


def read_inputs(task: Task[Any], paths: list[Path], *, by_line: bool, skipping: Path | None) -> Iterator[Named]:
    is_text = not isinstance(task, ImageTask | ClassifyRows)
    suffixes = (
        (".txt", ".text", ".md") if is_text else IMAGE_SUFFIXES if isinstance(task, ImageTask) else (".csv", ".tsv")
    )
    by_line = is_text and (by_line or not isinstance(task, TextTask))  # words and digits are always one a line
    for path in paths:
        found = 0
        standard = (
            [Entry(STANDARD_INPUT, PurePosixPath(), sys.stdin.buffer.read)] if str(path) == STANDARD_INPUT else []
        )
        for entry in standard or files_in(path, suffixes, task.settings.max_body_bytes):
            if skipping and Path(entry.name).resolve() == skipping.resolve():
                continue
            found += 1
            try:
                for name, given in _lines(entry) if by_line else _contents(task, entry):
                    is_digit = isinstance(task, GenerateDigits) and str(given).strip() in list(string.digits)
                    yield name, int(given) if is_digit else given
            except RanvierError as error:
                yield entry.name, error
        if not found:
            yield str(path), BadInput(f"it holds no file ending in {', '.join(suffixes)}")


def _contents(task: Task[Any], entry: Entry) -> Iterable[Named]:
    if isinstance(task, ImageTask):
        return [(entry.name, entry.read())]
    text = text_file(entry.read())
    return [(entry.name, text)] if isinstance(task, TextTask) else _rows(text, entry.name, task.manifest.columns)


def _lines(entry: Entry) -> Iterator[Named]:
    """A plain file is streamed, so it may be of any size."""
    path = Path(entry.name)
    is_standard = entry.name == STANDARD_INPUT
    with (
        nullcontext(sys.stdin.buffer)
        if is_standard
        else path.open("rb")
        if path.is_file()
        else BytesIO(entry.read()) as file
    ):
        for number, line in enumerate(chain.from_iterable(map(bytes.splitlines, file)), start=1):
            try:
                if (text := text_file(line)).strip():
                    yield f"{entry.name}:{number}", text
            except RanvierError as error:
                yield f"{entry.name}:{number}", error


def _rows(text: str, name: str, columns: list[str]) -> Iterator[Named]:
    """Under a header, the model's columns are found by name, in any order and among any others."""
    rows = read_table(text, name)
    chosen = list(range(len(rows[0].cells)))
    if all(as_number(cell) is None for cell in rows[0].cells):
        header = [cell.casefold() for cell in rows.pop(0).cells]
        if missing := [column for column in columns if column.casefold() not in header]:
            raise BadInput(f"its header has no column '{missing[0]}'; the model takes {', '.join(columns)}")
        chosen = [header.index(column.casefold()) for column in columns] or chosen
    for row in rows:
        try:
            yield f"{name}:{row.line}", numbers_in(row, chosen, name)
        except RanvierError as error:
            yield f"{name}:{row.line}", error
