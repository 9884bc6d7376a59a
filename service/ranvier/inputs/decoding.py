"""Turns bytes into text. A byte-order mark wins over a named encoding, and with neither it is UTF-8."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import IO

from ranvier.errors import BadInput


def as_text(content: bytes, encoding: str | None = None) -> str:
    try:
        text = content.decode(encoding := _encoding_of(content, encoding))
        text.encode()  # some encodings can spell half a surrogate pair, which no reply could hold
    except LookupError, ValueError:
        raise _undecodable(encoding) from None
    return text


@contextmanager
def text_stream(file: IO[bytes], encoding: str | None) -> Iterator[IO[str]]:
    """Of a file that has `peek`. Its lines keep their endings."""
    try:
        text = TextIOWrapper(file, encoding := _encoding_of(file.peek(4), encoding), newline="")  # type: ignore[attr-defined]
    except LookupError:
        raise _undecodable(encoding) from None
    try:
        with text:
            yield text
    except UnicodeError:
        raise _undecodable(encoding) from None


def _encoding_of(start: bytes, named: str | None) -> str:
    marked = json.detect_encoding(start[:4])
    return named if named and marked == "utf-8" else marked


def _undecodable(encoding: str | None) -> BadInput:
    how = "with --encoding (Excel's is often cp1252), or as a request's charset"
    return BadInput(f"the text is not {encoding!s:.30}; save it as UTF-8, or name its encoding {how}")
