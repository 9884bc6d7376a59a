"""Workers share files, not memory: each keeps a note in one folder, and reads the others' when it must."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import orjson
import psutil

from ranvier.files import write_atomically

type Note = dict[str, Any]

_RETRIES = "retries"


class WorkerSnapshots:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, nothing is shared."""
        self._folder = folder
        self._own: dict[str, Note] = {}

    def has_served(self) -> bool:
        """Whether any worker of this server has, so that this one is no longer its start."""
        return bool(self._read())

    def publish(self, note: Note) -> None:
        self.write(str(os.getpid()), note)

    def ask_for_retry(self, model: str) -> None:
        self.write(_RETRIES, self.retries() | {model: monotonic()})

    def retries(self) -> dict[str, float]:
        """When each model was last asked to be tried again."""
        return self.read(_RETRIES) or {}

    def living_others(self) -> list[int]:
        return [int(file.stem) for file in self._others() if psutil.pid_exists(int(file.stem))]

    def read(self, name: str) -> Note | None:
        try:
            return orjson.loads(self._file(name).read_bytes()) if self._folder else self._own.get(name)
        except FileNotFoundError:
            return None

    def write(self, name: str, content: Note) -> None:
        if self._folder:
            self._folder.mkdir(mode=0o700, exist_ok=True)  # temporary folders get cleaned under long-lived servers
            write_atomically(self._file(name), orjson.dumps(content))
        else:
            self._own[name] = content

    def claim(self, name: str, content: Note) -> Note:
        """Writes it unless another worker has written first, and returns what stands."""
        if not self._folder:
            return self._own.setdefault(name, content)
        self.write(draft := f"{name}-draft-{os.getpid()}", content)
        with suppress(FileExistsError):
            self._file(name).hardlink_to(self._file(draft))
        self.remove(draft)
        return self.read(name) or content

    def remove(self, name: str) -> None:
        self._own.pop(name, None)
        if self._folder:
            self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        return Path(self._folder or "", f"{name}.json")

    async def others(self, is_recent: Callable[[Note], bool], patience: float) -> list[Note]:
        """Waits until every living worker's note is recent. A dead one's stays, or counters would fall."""
        give_up = monotonic() + patience
        while True:
            notes = self._read()
            if monotonic() > give_up or all(is_recent(note) for note in notes if note["is_alive"]):
                return notes
            await asyncio.sleep(0.02)

    def _read(self) -> list[Note]:
        notes = ((orjson.loads(file.read_bytes()), int(file.stem)) for file in self._others())
        return [note | {"is_alive": psutil.pid_exists(worker)} for note, worker in notes]

    def _others(self) -> list[Path]:
        files = self._folder.glob("[0-9]*.json") if self._folder else ()
        return [file for file in files if int(file.stem) != os.getpid()]
