"""The fast way in: calls a route's handler straight from the socket, with no ASGI task and one write a reply.

It takes only the plainest requests: keep-alive HTTP/1.1, a head that arrives whole, and a body of a stated
length. At the first request of any other kind, the connection goes to uvicorn's own code for good.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote
from weakref import WeakValueDictionary

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from ranvier.api.exchange import Exchange
from ranvier.api.gateway import Gateway
from ranvier.api.head import Head
from ranvier.transport.asgi import can_skip_body, stalled
from ranvier.transport.convoy import Convoy, can_travel_together
from ranvier.transport.guarded import GuardedProtocol

LONGEST_HEAD = 8192
LONGEST_COPIED_BODY = 1 << 16
_NOT_PLAIN = (b"transfer-encoding", b"expect", b"upgrade")
_LENGTH = re.compile(rb"\r\ncontent-length:[^\r]*", re.IGNORECASE)


def lane_for(gateway: Gateway) -> Callable[..., "Lane"]:
    """The protocol factory. Clients repeat their heads byte for byte, so each is parsed only once."""

    convoys: WeakValueDictionary[bytes, Convoy] = WeakValueDictionary()  # heads that differ only in length share one

    @lru_cache(maxsize=1024)
    def read(raw: bytes) -> tuple[Head | None, Convoy | None]:
        head = read_head(gateway, raw)
        if head and can_travel_together(head):
            return head, convoys.setdefault(_LENGTH.sub(b"", raw), Convoy(gateway, head))
        return head, None

    return partial(Lane, gateway, read)


class Lane(GuardedProtocol):
    def __init__(
        self,
        gateway: Gateway,
        read_head: Callable[[bytes], tuple[Head | None, Convoy | None]],
        **uvicorn_arguments: Any,
    ) -> None:
        super().__init__(gateway, **uvicorn_arguments)
        self._read_head = read_head
        self._exchange: Exchange | None = None  # the one that is being read or answered
        self._in_convoy: Head | None = None  # or the head of the one that waits in a convoy
        self._missing = 0  # bytes of its body that are still to come
        self._unread = b""  # pipelined behind it
        self._is_reading = self._is_handed_over = self._is_last = False
        self._defaults, self._default_lines = [(b"", b"")], b""

    @property
    def is_idle(self) -> bool:
        return not (self._exchange or self._in_convoy or self._missing) and super().is_idle

    def data_received(self, data: bytes) -> None:
        if self._is_handed_over:
            super().data_received(data)
        elif self._missing:
            self._receive_body(data)
        elif self._unread or self._exchange or self._in_convoy or self.flow.write_paused:
            self.quiet_seconds = 0
            self._unread += data
            self._read_requests()
        else:  # the usual case: nothing is ahead of it
            self.quiet_seconds = 0
            self._begin(data)
            if self._unread:
                self._read_requests()

    def on_stall(self) -> None:
        if self._missing and self._exchange:
            self._exchange.fail(stalled(self.gateway))
        if self._missing:
            self.transport.close()
        super().on_stall()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.loop.call_soon(self._read_requests)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._exchange:
            self._exchange.abandon()
        self._exchange, self._in_convoy, self._unread = None, None, b""
        super().connection_lost(exc)

    def _read_requests(self) -> None:
        self._is_reading = True
        while self._unread and not (self._exchange or self._in_convoy or self._missing or self.flow.write_paused):
            self._begin(self._unread)
        self._is_reading = False
        if len(self._unread) > LONGEST_COPIED_BODY:
            self.flow.pause_reading()
        elif self.flow.read_paused and not self._is_handed_over:
            self.flow.resume_reading()

    def _begin(self, data: bytes) -> None:
        start = data.find(b"\r\n\r\n", 0, LONGEST_HEAD) + 4
        head, convoy = self._read_head(data[:start]) if start > 4 else (None, None)
        if head is None:
            self._unread, self._is_handed_over = b"", True
            self.flow.resume_reading()
            super().data_received(data)
            return
        end = start + head.length
        if convoy and end == len(data) and convoy.join(self, data[start:]):
            self._unread, self._in_convoy = b"", head
            return
        self._unread, self._missing = data[end:], max(0, end - len(data))
        exchange = self._exchange = Exchange(self.gateway, head, self.send)
        if head.guard or head.refusal or head.length > LONGEST_COPIED_BODY:
            exchange.open()
        if exchange.gone:
            return
        if self._missing:
            exchange.receive(memoryview(data)[start:])
        else:
            exchange.serve(data[start:end])

    def _receive_body(self, data: bytes) -> None:
        exchange, part, self._unread = self._exchange, data[: self._missing], data[self._missing :]
        self._missing -= len(part)
        if exchange:
            self.quiet_seconds = 0
            exchange.receive(part)
            if not self._missing:
                exchange.serve(exchange.uploaded())
        elif not self._missing:  # the rest of a refused upload, read so that the client gets to see the refusal
            self._move_on()

    def serve_alone(self, body: bytes) -> None:
        head, self._in_convoy = self._in_convoy, None
        if head:  # or the caller has left, or has its answer
            exchange = self._exchange = Exchange(self.gateway, head, self.send)
            if head.guard:
                exchange.open()
            exchange.serve(body)

    def send(self, status: int, lines: bytes, body: bytes) -> None:
        state = self.server_state
        if state.default_headers is not self._defaults:  # the date, which uvicorn renews each second
            self._defaults = state.default_headers
            self._default_lines = b"".join(b"%b: %b\r\n" % header for header in self._defaults)
        if state.lame_duck or (self._missing and self._exchange and not can_skip_body(self._exchange.head, status)):
            self._is_last = True
        ending = b"connection: close\r\n\r\n" if self._is_last else b"\r\n"
        self._exchange = self._in_convoy = None
        if self.transport.is_closing():
            return
        if len(body) <= LONGEST_COPIED_BODY:
            self.transport.write(b"".join((STATUS_LINE[status], self._default_lines, lines, ending, body)))
        else:
            self.transport.writelines((STATUS_LINE[status], self._default_lines, lines, ending, body))
        if (self._is_last or self._unread) and not self._missing:
            self._move_on()

    def _move_on(self) -> None:
        if self._is_last:
            self._unread = b""
            self.transport.close()
        elif not self._is_reading:
            self.loop.call_soon(self._read_requests)


class _Fields:
    """Collects what httptools finds in one head."""

    def __init__(self) -> None:
        self.url = b""
        self.headers: list[tuple[bytes, bytes]] = []
        self.heads = 0

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        self.heads += 1


def read_head(gateway: Gateway, raw: bytes) -> Head | None:
    """None for a request that is not the lane's."""
    fields = _Fields()
    parser = httptools.HttpRequestParser(fields)
    try:
        parser.feed_data(raw)
        url = httptools.parse_url(fields.url)
        path = unquote(url.path.decode("ascii"))
    except (httptools.HttpParserError, httptools.HttpParserUpgrade, UnicodeError, AttributeError):
        return None
    head = gateway.head(parser.get_method().decode(), path, url.query or b"", fields.headers)
    is_plain = fields.heads == 1 and parser.get_http_version() == "1.1" and not head.headers.keys() & _NOT_PLAIN
    keeps_alive = all(value.lower() == b"keep-alive" for name, value in fields.headers if name == b"connection")
    return head if is_plain and keeps_alive and head.route.handler else None
