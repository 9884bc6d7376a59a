"""Lets gRPC calls through in groups when the server is busy.

grpc.aio hands over one call for each turn of the loop, however many are waiting. Left so, every call would run
the model alone and be written to the socket alone.
"""

import asyncio

PAUSE_SECONDS = 0.001  # a group goes when no call has joined it for this long
SMALL_GROUP, FULL_GROUP = 16, 32
PATIENCE = 4  # small groups in a row, after which callers are too few for waiting to pay
RETRY_SECONDS = 0.25


class Gathering:
    def __init__(self) -> None:
        self.in_flight = 0
        self._waiting: list[asyncio.Future[None]] = []
        self._patience = 0
        self._next_trial = 0.0

    async def wait_for_company(self) -> None:
        """A caller that never overlaps with another never waits."""
        loop = asyncio.get_running_loop()
        if not self._patience and self.in_flight > 1 and loop.time() > self._next_trial:
            self._patience, self._next_trial = PATIENCE, loop.time() + RETRY_SECONDS
        if self._patience:
            self._waiting.append(released := loop.create_future())
            if len(self._waiting) == 1:
                loop.call_later(PAUSE_SECONDS, self._look, 1)
            await released

    def _look(self, last_size: int) -> None:
        size = len(self._waiting)
        if last_size < size < FULL_GROUP:
            asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._look, size)
            return
        self._patience = self._patience - 1 if size < SMALL_GROUP else PATIENCE
        for waiter in self._waiting:
            if not waiter.done():
                waiter.set_result(None)
        self._waiting = []
