"""Lists the files in a folder or a zip, without the litter that operating systems leave in them."""

import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from ranvier.errors import BadInput, TooLarge

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic", ".avif")
_BLOCK = 1 << 16


class Entry(NamedTuple):
    name: str  # for people: the path, continued inside a zip
    inner: PurePosixPath  # from the folder or zip that was given
    read: Callable[[], bytes]  # raises a RanvierError


def files_in(path: Path, suffixes: Collection[str], most_bytes: int) -> Iterator[Entry]:
    """In order of name. A file that is given itself is listed whatever its suffix."""
    if path.is_dir():
        for folder, folders, files in os.walk(path, followlinks=True):
            ancestors = {parent.resolve() for parent in (Path(folder), *Path(folder).parents)}  # a link may lead back
            folders[:] = sorted(name for name in folders if Path(folder, name).resolve() not in ancestors)
            for file in (Path(folder, name) for name in sorted(files)):
                if _is_wanted(inner := PurePosixPath(file.relative_to(path)), suffixes):
                    yield Entry(str(file), inner, partial(_read, partial(file.open, "rb"), most_bytes))
    elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for member in sorted(archive.namelist()):
                if _is_wanted(inner := PurePosixPath(member.replace("\\", "/")), suffixes):
                    yield Entry(f"{path}/{inner}", inner, partial(_read, partial(archive.open, member), most_bytes))
    else:
        yield Entry(str(path), PurePosixPath(path.name), partial(_read, partial(path.open, "rb"), most_bytes))


def _is_wanted(path: PurePosixPath, suffixes: Collection[str]) -> bool:
    return path.suffix.lower() in suffixes and not any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _read(open_file: Callable[[], IO[Any]], most_bytes: int) -> bytes:
    try:
        with open_file() as file:
            content = b"".join(islice(iter(partial(file.read, _BLOCK), b""), most_bytes // _BLOCK + 1))
    except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"cannot read the file: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > most_bytes:
        raise TooLarge(f"the file is over the limit of {most_bytes:,} bytes")
    return content
