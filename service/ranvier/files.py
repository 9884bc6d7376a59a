"""Files that other programs read and write too."""

import errno
import os
import stat
from pathlib import Path


def read_text(path: Path) -> str:
    """Refuses what is not a file: opening a pipe would wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "it is not a file", path.name)
    return path.read_text(encoding="utf-8-sig")


def write_atomically(path: Path, content: bytes, *, durable: bool = False) -> None:
    """A reader sees the old content or the new. `durable` makes that hold through a power cut too."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with partial.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    partial.replace(path)
