"""uvicorn's HTTP protocol with the limits that it lacks: on headers, on stalls, and on replies left unread."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from ranvier.api.exchange import JSON, STATUSES, error_body
from ranvier.api.gateway import Gateway
from ranvier.errors import BadInput, RanvierError
from ranvier.transport.asgi import stalled

GRACE_SECONDS = 0.5  # at shutdown, for a request that is already on its way to an idle connection
MOST_PIPELINED = 5000  # requests; uvicorn reads ahead without a limit


class GuardedProtocol(HttpToolsProtocol):
    def __init__(self, gateway: Gateway, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self.gateway = gateway
        self.quiet_seconds = 0.0
        self._tick = min(1, gateway.settings.stall_seconds / 4)
        self._is_in_head = self._has_refused = False
        self._framing_bytes = 0  # since the last byte of a body: headers, chunk extensions and trailers
        self._unsent_bytes = self._counted_bytes = 0

    @property
    def is_idle(self) -> bool:
        return not self._is_in_head and (self.cycle is None or self.cycle.response_complete)

    def on_stall(self) -> None:
        """Nothing has arrived for too long. The ASGI app times the bodies that it reads."""
        if self._is_in_head and (self.cycle is None or self.cycle.response_complete):
            self._refuse(stalled(self.gateway))

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watchdog = self.loop.call_later(self._tick, self._watch)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        self._count_unsent(0)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._has_refused:
            return
        if not self._is_in_head:  # so that a head sent a byte at a time runs out of time
            self.quiet_seconds = 0
        self._framing_bytes += len(data)
        super().data_received(data)
        if len(self.pipeline) > MOST_PIPELINED:
            self.transport.abort()
        try:
            self.gateway.check_head_size(self._framing_bytes)
        except RanvierError as error:
            self._refuse(error)

    def on_message_begin(self) -> None:
        self._is_in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._is_in_head, self._framing_bytes = False, 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._framing_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._refuse(BadInput("the request is not valid HTTP/1.1"))

    def pause_writing(self) -> None:
        self._count_unsent(self.transport.get_write_buffer_size())
        super().pause_writing()

    def resume_writing(self) -> None:
        self._count_unsent(0)
        super().resume_writing()

    def shutdown(self) -> None:
        self.retire(within=0)
        self.loop.call_later(GRACE_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.is_idle:
            self.transport.close()

    def _count_unsent(self, size: int) -> None:
        self.gateway.engine.ledger.bytes_held += size - self._counted_bytes
        self._counted_bytes = size

    def _watch(self) -> None:
        """A slow tick for each connection costs less than a timer for each request."""
        self._watchdog = self.loop.call_later(self._tick, self._watch)
        unsent = self.transport.get_write_buffer_size()
        self.quiet_seconds = self.quiet_seconds + self._tick if unsent == self._unsent_bytes else 0
        self._unsent_bytes = unsent
        if self.quiet_seconds <= self.gateway.settings.stall_seconds:
            return
        if unsent:
            self.transport.abort()
        elif not self.is_idle:
            self.on_stall()
        elif self.quiet_seconds > self.timeout_keep_alive:
            self.transport.close()

    def _refuse(self, error: RanvierError) -> None:
        """For a request that never reaches a route."""
        if self._has_refused:
            return
        self.gateway.engine.ledger.metrics.refusals[type(error).__name__] += 1
        body = error_body(str(error))
        framing = b"content-length: %d\r\nconnection: close\r\n\r\n" % len(body)
        self.transport.write(STATUS_LINE[STATUSES[type(error)]] + JSON + framing + body)
        # What is still arriving is thrown away for a while, since closing at once would reset the connection.
        self._has_refused = True
        self.loop.call_later(GRACE_SECONDS, self.transport.close)
