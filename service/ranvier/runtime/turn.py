"""The end of a turn of the event loop, when everything that the sockets held has been read."""

import asyncio
from collections.abc import Callable


class Turn:
    """Unlike `call_soon`, a step that a step adds runs in the same turn: reading, running and writing take one."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], None]] = []

    def at_end(self, step: Callable[[], None]) -> None:
        if not self._steps:
            asyncio.get_running_loop().call_soon(self._end)
        self._steps.append(step)

    def _end(self) -> None:
        for step in self._steps:
            try:
                step()
            except Exception as error:  # the other steps belong to other callers
                asyncio.get_running_loop().call_exception_handler({"message": "a step failed", "exception": error})
        self._steps.clear()
