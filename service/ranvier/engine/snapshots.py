"""Workers share files, not memory: each keeps a note in one folder, and reads the others' when it must."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any, TypeAlias

import orjson
import psutil

from ranvier.files import write_atomically

Note: TypeAlias = dict[str, Any]


class WorkerSnapshots:
    def __init__(self, folder: Path | None) -> None:
        """A lone worker needs no folder."""
        self._folder = folder

    @property
    def is_shared(self) -> bool:
        return self._folder is not None

    def publish(self, note: Note) -> None:
        if self._folder:
            self._folder.mkdir(mode=0o700, exist_ok=True)  # temporary folders get cleaned under long-lived servers
            write_atomically(self._folder / f"{os.getpid()}.json", orjson.dumps(note))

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
