"""What HTTP and gRPC connections share: the watch for stalls, the count of unsent bytes, and closing gracefully."""

import asyncio
from email.utils import formatdate
from time import monotonic

from ranvier.engine.core import Engine
from ranvier.errors import Stalled, TooLarge

GRACE_SECONDS = 0.5  # at shutdown, for a request that is already on its way to an idle connection
CLOSING_POLL_SECONDS = 0.05
LEAST_PROGRESS = 1 / 32  # of the bytes held, within the stall time; or a byte now and then would hold them for ever


def has_progressed(size: int, since: int) -> bool:
    return size > since * (1 + LEAST_PROGRESS)


class Connections:
    """All of one worker's. One slow tick over them costs less than a timer for each request."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.settings = engine, engine.settings
        self.open: set[Connection] = set()
        self.date = formatdate(usegmt=True).encode()  # for the Date header
        self.tick_seconds = min(1, self.settings.stall_seconds / 4)

    def tick(self) -> None:
        self.date = formatdate(usegmt=True).encode()
        for connection in list(self.open):
            try:
                connection.tick(self.tick_seconds)
            except Exception:
                connection.transport.abort()  # or it would keep those after it from ever being checked
                raise

    async def close(self) -> None:
        """Returns when every connection has finished what it had accepted, or had the time to."""
        self.engine.is_draining = True
        give_up = monotonic() + self.settings.deadline_seconds + 2 * GRACE_SECONDS
        for connection in list(self.open):
            connection.announce_closing()
        await asyncio.sleep(GRACE_SECONDS if self.open else 0)
        while self.open and monotonic() < give_up:
            for connection in list(self.open):
                connection.close_if_idle()
            await asyncio.sleep(CLOSING_POLL_SECONDS)
        for connection in list(self.open):
            connection.transport.abort()


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, connections: Connections) -> None:
        self.connections, self.engine, self.settings = connections, connections.engine, connections.settings
        self.quiet_seconds = 0.0  # since its caller last made progress
        self.is_write_paused = False
        self._unsent = self._counted = 0  # bytes: the most since it last made progress, and in the budget
        self._unread_seconds = 0.0

    def check_progress(self, seconds: float) -> None:
        """Called at each tick, to refuse what has stalled."""
        raise NotImplementedError

    def announce_closing(self) -> None:
        """The server is about to stop."""

    def close_if_idle(self) -> None:
        raise NotImplementedError

    def unsent_bytes(self) -> int:
        return self.transport.get_write_buffer_size()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport = transport
        self.connections.open.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.connections.open.discard(self)
        self.count_unsent(0)

    def pause_writing(self) -> None:
        self.is_write_paused = True
        self.count_unsent(self.unsent_bytes())

    def resume_writing(self) -> None:
        self.is_write_paused = False
        self.count_unsent(self.unsent_bytes())

    def count_unsent(self, size: int) -> None:
        self.engine.budget.held += size - self._counted
        self._counted = size

    def tick(self, seconds: float) -> None:
        unsent = self.unsent_bytes()
        if not unsent or has_progressed(self._unsent, unsent):
            self._unsent, self._unread_seconds = unsent, 0
        else:
            self._unsent, self._unread_seconds = max(self._unsent, unsent), self._unread_seconds + seconds
        self.quiet_seconds += seconds
        self.count_unsent(unsent)
        if self._unread_seconds > self.settings.stall_seconds:
            self.transport.abort()
        elif not self.transport.is_closing():
            self.check_progress(seconds)

    def stalled(self) -> Stalled:
        return Stalled(f"the request made next to no progress for {self.settings.stall_seconds:g} s")

    def too_large(self) -> TooLarge:
        return TooLarge(f"the body is over the limit of {self.settings.max_body_bytes:,} bytes")
