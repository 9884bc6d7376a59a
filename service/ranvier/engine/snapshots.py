"""Workers share files, not memory: each keeps a note in one folder, and reads the others' when it must."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

import orjson
import psutil

from ranvier.files import write_atomically

type Note = dict[str, Any]

_RETRIES = "retries.json"


class WorkerSnapshots:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, nothing is shared or kept."""
        self._folder = folder

    def has_served(self) -> bool:
        """Whether any worker of this server has, so that this one is no longer its start."""
        return bool(self._read())

    def publish(self, note: Note) -> None:
        self._write(f"{os.getpid()}.json", note)

    def ask_for_retry(self, model: str) -> None:
        self._write(_RETRIES, self.retries() | {model: monotonic()})

    def retries(self) -> dict[str, float]:
        """When each model was last asked to be tried again."""
        if not (self._folder and (self._folder / _RETRIES).exists()):
            return {}
        asked: dict[str, float] = orjson.loads((self._folder / _RETRIES).read_bytes())
        return asked

    def _write(self, name: str, content: Note) -> None:
        if self._folder:
            self._folder.mkdir(mode=0o700, exist_ok=True)  # temporary folders get cleaned under long-lived servers
            write_atomically(self._folder / name, orjson.dumps(content))

    async def others(self, is_recent: Callable[[Note], bool], patience: float) -> list[Note]:
        """Waits until every living worker's note is recent. A dead one's stays, or counters would fall."""
        give_up = monotonic() + patience
        while True:
            notes = self._read()
            if monotonic() > give_up or all(is_recent(note) for note in notes if note["is_alive"]):
                return notes
            await asyncio.sleep(0.02)

    def _read(self) -> list[Note]:
        files = self._folder.glob("[0-9]*.json") if self._folder else ()
        return [
            orjson.loads(file.read_bytes()) | {"is_alive": psutil.pid_exists(int(file.stem))}
            for file in files
            if int(file.stem) != os.getpid()
        ]
