"""The user's own pictures of numbers: a folder or zip, with a CSV of each file's name and its text."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from random import Random

import regex

from ranvier.errors import BadInput, RanvierError, SetupError, attempt
from ranvier.inputs.folders import IMAGE_SUFFIXES, files_in
from ranvier.inputs.tables.cells import place_of
from ranvier.settings import load_settings
from ranvier_training.datasets.labelled import HELD_OUT_SHARE, DataOptions, Labelled
from ranvier_training.datasets.tables import table_at

SIGNS = ".,-+/: ?"  # a space is a gap, and ? any other mark
_TEXT_NAMES = ("text", "label", "transcription", "amount", "number", "value", "digits")
_FILE_NAMES = ("file", "filename", "image", "picture", "path", "name")


def read(path: Path, options: DataOptions = DataOptions()) -> list[Labelled]:  # noqa: B008 - a tuple
    """A file may be named with or without its folder and its suffix, in any case."""
    by_name: dict[str, list[tuple[bytes, str]]] = {}
    for entry in files_in(path, IMAGE_SUFFIXES, load_settings().max_body_bytes):
        parts, content = entry.inner.parts, attempt(entry.read)
        if isinstance(content, RanvierError):
            raise SetupError(f"{entry.name}: {content}")
        for name in {*("/".join(parts[start:]) for start in range(len(parts))), entry.inner.stem}:
            by_name.setdefault(_key(name), []).append((content, entry.name))
    with table_at(path, options, _TEXT_NAMES + _FILE_NAMES) as table:
        places = range(len(table.columns))
        files = max(places, key=lambda place: sum(_key(cell) in by_name for cell in table.columns[place]))
        others = [place for place in places if place != files]
        named = [place for name in _TEXT_NAMES if (place := place_of(name, table.header)) in others]
        if not (named or options.label or len(others) == 1):
            raise BadInput("its table needs a column of file names, and one headed 'text' or named with --label")
        texts = table.columns[table.find(options.label) if options.label else (named or others)[0]]
        pictures = []
        for line, name, text in zip(table.lines, table.columns[files], texts, strict=True):
            try:
                if len(found := by_name.get(_key(name), [])) != 1:
                    raise BadInput(f"{len(found)} pictures are named '{name}'")
                pictures.append(Labelled(found[0][0], _spelled(text.strip()), found[0][1]))
            except BadInput as error:
                raise BadInput(f"line {line} of its table: {error}") from None
    return pictures


def split(pictures: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """Training and held-out pictures, the same every time."""
    if len(pictures) < 2:
        raise SetupError("there are too few pictures to hold any out; expected at least two")
    ordered, count = Random(0).sample(pictures, len(pictures)), max(1, round(HELD_OUT_SHARE * len(pictures)))
    return ordered[count:], ordered[:count]


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", str(PurePosixPath(name.strip().replace("\\", "/")))).casefold()


def _spelled(text: str) -> str:
    """In the reader's alphabet."""
    if not text:
        raise BadInput("the text is empty")
    if regex.fullmatch(r"\d([.,]\d+)?E\+\d+", text):
        raise BadInput(f"a spreadsheet has turned the text into {text}; save that column as text")
    plain = regex.sub(r"[\p{Dash}]", "-", unicodedata.normalize("NFKC", text.removeprefix("'")))
    lines = (" ".join(line.split()) for line in plain.splitlines() if line.strip())
    return "\n".join("".join(each if each in f"0123456789{SIGNS}" else "?" for each in line) for line in lines)
