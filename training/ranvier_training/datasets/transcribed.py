"""The user's own pictures of numbers: a folder or zip, with a CSV of each file's name and its text."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from random import Random

import regex

from ranvier.errors import RanvierError, SetupError
from ranvier.inputs.folders import IMAGE_SUFFIXES, Entry, files_in
from ranvier.inputs.tables import read_table
from ranvier.settings import load_settings
from ranvier_training.datasets.labelled import HELD_OUT_SHARE, Labelled, read_text

SIGNS = ".,-+/: ?"  # a space is a gap, and ? any other mark
_TEXT_NAMES = ("text", "label", "transcription", "amount", "number", "value", "digits")


def read(path: Path) -> list[Labelled]:
    """A file may be named with or without its folder and its suffix, in any case."""
    by_name: dict[str, list[Entry]] = {}
    for entry in files_in(path, IMAGE_SUFFIXES, load_settings().max_body_bytes):
        parts = entry.inner.parts
        for name in {*("/".join(parts[start:]) for start in range(len(parts))), entry.inner.stem}:
            by_name.setdefault(_key(name), []).append(entry)
    rows = read_table(read_text(path), f"the CSV file in {path}")
    columns = range(len(rows[0].cells))
    files = max(columns, key=lambda column: sum(_key(row.cells[column]) in by_name for row in rows))
    header = [] if _key(rows[0].cells[files]) in by_name else rows[0].cells
    others = [column for column in columns if column != files]
    named = [column for name in _TEXT_NAMES for column in others if header and header[column].casefold() == name]
    if not named and len(others) != 1:
        raise SetupError(f"{path}: its CSV file needs a column of file names, and one headed 'text'")
    pictures = []
    for line, cells in (row for row in rows if row.cells != header):
        entries = by_name.get(_key(cells[files]), [])
        if len(entries) != 1:
            raise SetupError(f"{path}, line {line} of its CSV file: {len(entries)} pictures are named '{cells[files]}'")
        try:
            pictures.append(Labelled(entries[0].read(), _spelled(cells[(named or others)[0]]), entries[0].name))
        except RanvierError as error:
            raise SetupError(f"{path}, line {line} of its CSV file: {error}") from None
    return pictures


def split(pictures: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """Training and held-out pictures, the same every time."""
    if len(pictures) < 2:
        raise SetupError("there are too few pictures to hold any out; expected at least two")
    ordered, count = Random(0).sample(pictures, len(pictures)), max(1, round(HELD_OUT_SHARE * len(pictures)))
    return ordered[count:], ordered[:count]


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", str(PurePosixPath(name.replace("\\", "/")))).casefold()


def _spelled(text: str) -> str:
    """In the reader's alphabet."""
    if not text:
        raise SetupError("the text is empty")
    if regex.fullmatch(r"\d([.,]\d+)?E\+\d+", text):
        raise SetupError(f"a spreadsheet has turned the text into {text}; save that column as text")
    plain = regex.sub(r"[\p{Dash}]", "-", unicodedata.normalize("NFKC", text.removeprefix("'")))
    lines = (" ".join(line.split()) for line in plain.splitlines() if line.strip())
    return "\n".join("".join(each if each in f"0123456789{SIGNS}" else "?" for each in line) for line in lines)
