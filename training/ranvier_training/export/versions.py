"""Adds a version to a model's folder. A server that watches the repository sees all of it or none."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from ranvier.errors import SetupError
from ranvier.manifest import Manifest

_MODEL_NAME = re.compile(r"\w[\w.-]{0,99}")


def check_name(name: str) -> None:
    if not _MODEL_NAME.fullmatch(name):
        raise SetupError(f"'{name}' cannot name a model; expected letters, digits, '.', '_' and '-'")


def new_version(folder: Path, write: Callable[[Path], None]) -> Path:
    """`write` fills a hidden folder, which then takes the next number."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as hidden:
        staged = Path(hidden, folder.name, "1")
        staged.mkdir(parents=True)
        write(staged)
        return _as_next_version(staged, folder)


def manifest_json(manifest: Manifest) -> bytes:
    """Indented, but with each list of numbers on one line."""
    text = manifest.model_dump_json(indent=2, exclude_none=True)
    return re.sub(r"\[\n[\s\d\[\],.e+-]*\]", lambda numbers: "".join(numbers[0].split()), text).encode() + b"\n"


def _as_next_version(staged: Path, folder: Path) -> Path:
    version = 1 + max((int(name) for name in os.listdir(folder) if name.isascii() and name.isdigit()), default=0)
    while True:
        try:
            return staged.rename(folder / str(version))
        except OSError:
            if not (folder / str(version)).exists():
                raise
            version += 1  # another run took that number
