"""Lists the files in a folder or a zip, without the litter that operating systems leave in them."""

import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from io import BufferedReader, BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from ranvier.errors import BadInput, TooLarge
from ranvier.inputs.decoding import text_stream

type Named = tuple[str, Any]  # an input or its error, after the place where it was found

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic", ".heif", ".pdf")
TEXT_SUFFIXES = (".txt", ".text", ".md")
STANDARD_INPUT = "-"
_BLOCK = 1 << 16


class FileOptions(NamedTuple):
    """What a user may have to say about their files."""

    by_line: bool = False
    encoding: str | None = None
    sheet: str | None = None
    text_column: str | None = None


class Entry(NamedTuple):
    name: str  # for people: the path, continued inside a zip
    inner: PurePosixPath  # from the folder or zip that was given
    read: Callable[[], bytes]  # raises a RanvierError


def files_in(
    path: Path, suffixes: Collection[str], most_bytes: int, on_skip: Callable[[str], None] = lambda name: None
) -> Iterator[Entry]:
    """In order of name. A file that is given itself is listed whatever its suffix; `on_skip` hears of the others."""

    def is_wanted(inner: PurePosixPath) -> bool:
        if any(part.startswith((".", "__MACOSX", "~$")) for part in inner.parts):
            return False
        if inner.suffix.lower() not in suffixes:
            on_skip(f"{path}/{inner}")
        return inner.suffix.lower() in suffixes

    if str(path) == STANDARD_INPUT:
        yield Entry(STANDARD_INPUT, PurePosixPath(), sys.stdin.buffer.read)
    elif path.is_dir():
        for folder, folders, files in os.walk(path, followlinks=True):
            ancestors = {parent.resolve() for parent in (Path(folder), *Path(folder).parents)}  # a link may lead back
            folders[:] = sorted(name for name in folders if Path(folder, name).resolve() not in ancestors)
            for file in (Path(folder, name) for name in sorted(files)):
                if is_wanted(inner := PurePosixPath(file.relative_to(path))):
                    yield Entry(str(file), inner, partial(_read, partial(file.open, "rb"), most_bytes))
    elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for member in sorted(archive.namelist()):
                if not member.endswith("/") and is_wanted(inner := PurePosixPath(member.replace("\\", "/"))):
                    yield Entry(f"{path}/{inner}", inner, partial(_read, partial(archive.open, member), most_bytes))
    else:
        yield Entry(str(path), PurePosixPath(path.name), partial(_read, partial(path.open, "rb"), most_bytes))


def lines_in(entry: Entry, encoding: str | None) -> Iterator[Named]:
    """Those that are not blank."""
    with text_stream(opened(entry), encoding) as text:
        for number, line in enumerate(text, start=1):
            if line.strip():
                yield f"{entry.name}:{number}", line.rstrip("\r\n")


def opened(entry: Entry) -> IO[bytes]:
    """A plain file or a pipe is streamed, so it may be of any size."""
    if entry.name == STANDARD_INPUT:
        return sys.stdin.buffer
    path = Path(entry.name)
    return path.open("rb") if path.is_file() and os.access(path, os.R_OK) else BufferedReader(BytesIO(entry.read()))


def _read(open_file: Callable[[], IO[Any]], most_bytes: int) -> bytes:
    try:
        with open_file() as file:
            content = b"".join(islice(iter(partial(file.read, _BLOCK), b""), most_bytes // _BLOCK + 1))
    except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"cannot read the file: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > most_bytes:
        raise TooLarge(f"the file is over the limit of {most_bytes:,} bytes")
    return content
