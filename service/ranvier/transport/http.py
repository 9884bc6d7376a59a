"""One HTTP/1.1 connection. llhttp parses every request, and each is handed on when those before it are answered."""

import asyncio
from collections import deque
from http import HTTPStatus
from io import BytesIO
from time import monotonic

import httptools

from ranvier.api.http.call import HttpCall
from ranvier.api.http.router import Router
from ranvier.errors import BadInput, HeadersTooLarge, RanvierError
from ranvier.transport.connection import Connection, Connections, has_progressed

LONGEST_COPIED_BODY = 1 << 16  # a longer reply is written beside its head, and not joined to it
LONGEST_SKIPPED_BODY = 1 << 20  # of a refused request; past this, closing the connection is cheaper

_STATUS_LINES: dict[int | str, bytes] = {s: b"HTTP/1.1 %d %b\r\n" % (s, s.phrase.encode()) for s in HTTPStatus}
_HEAD = b"%b%bdate: %b\r\nconnection: %b\r\nx-request-id: %b\r\ncontent-length: %d\r\n\r\n%b"


class HttpConnection(Connection):
    def __init__(self, connections: Connections, router: Router) -> None:
        super().__init__(connections)
        self._router, self._tracker = router, self.engine.tracker
        self._most_bytes, self._most_header_bytes = self.settings.max_body_bytes, self.settings.max_header_bytes
        self._calls: deque[HttpCall] = deque()  # unanswered, in order
        self._screened: HttpCall | None = None  # the first of them, if it was let in before its body was whole
        self._receiving: HttpCall | None = None  # the call whose body is still arriving
        self._chunks: list[bytes] = []  # of that body, from this read
        self._upload: BytesIO | None = None  # from earlier reads
        self._progress = 0  # its size when it last counted as progress
        self._url: list[bytes] = []  # in parts; not empty while a head is arriving
        self._headers: dict[bytes, bytes] = {}
        self._framing_bytes = 0  # since the last byte of a body: headers, chunk extensions and trailers
        self._is_read_paused = False
        self._fault: RanvierError | None = None  # in the last call's framing, after which nothing can be parsed
        self.on_url, self.on_body = self._url.append, self._chunks.append  # callbacks that run no Python
        self._parser: httptools.HttpRequestParser | None = self._new_parser()  # None once input is thrown away

    def data_received(self, data: bytes | memoryview) -> None:
        if self._parser is None:
            return
        if not (self._url or self._receiving):  # so that what is sent a byte at a time runs out of time
            self.quiet_seconds = 0
        self._framing_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrades(memoryview(data)[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            self._give_up(error)
        if self._chunks:
            self._framing_bytes = 0
        elif self._framing_bytes > self._most_header_bytes:
            self._give_up(self._headers_too_large())
        self._advance()

    # The parser's callbacks.

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        parser, tracker, url, headers = self._parser, self._tracker, b"".join(self._url), self._headers
        assert parser
        if self._framing_bytes > self._most_header_bytes:  # which may count some of a body too
            size = len(url) + sum(len(name) + len(value) + 4 for name, value in headers.items())
            if size > self._most_header_bytes:
                raise self._headers_too_large()
        call = self._receiving = HttpCall(
            self,
            parser.get_method(),
            url,
            headers,
            parser.should_keep_alive(),
            tracker=tracker,
            request_id=tracker.request_id(headers.get(b"x-request-id")),
        )
        self._calls.append(call)
        self._url.clear()
        self._framing_bytes, self._headers = 0, {}  # trailers must not change the headers

    def on_message_complete(self) -> None:
        call, self._receiving, self._framing_bytes = self._receiving, None, 0
        assert call
        if self._headers:
            self._headers.clear()  # trailers
        if self._upload:
            self._upload.writelines(self._chunks)
            call.body, self._upload = self._upload.getvalue(), None
        else:
            call.body = b"".join(self._chunks)
        self._chunks.clear()

    # Handing requests on.

    def _advance(self) -> None:
        """Deals with the first unanswered call. Nothing more is read while others wait behind it."""
        calls = self._calls
        if calls and not self.is_write_paused:
            call = calls[0]
            try:
                if self._fault and len(calls) == 1:
                    call.fail(self._fault)
                elif call is self._receiving:
                    self._take_part_of(call)
                elif not call.is_submitted:
                    if call is self._screened:
                        call.started = monotonic()  # a slow upload is not the server's delay
                    self._hold(call, len(call.body))
                    call.is_submitted = True
                    self._router.submit(call)
            except RanvierError as error:
                self._router.screen(call)  # a missing key or route is the better explanation
                call.fail(error)
        if self._chunks and self._receiving and self._receiving.gone:
            self._chunks.clear()
        must_wait = len(calls) > 1 or (self.is_write_paused and bool(calls))
        if must_wait != self._is_read_paused and not self.transport.is_closing():
            self._is_read_paused, self.quiet_seconds = must_wait, 0
            self.transport.pause_reading() if must_wait else self.transport.resume_reading()

    def _take_part_of(self, call: HttpCall) -> None:
        if call is not self._screened:
            if int(call.headers.get(b"content-length", 0)) > self._most_bytes:
                raise self.too_large()
            self._router.screen(call)
            if call.gone:
                return
            self._screened, self._progress, self.quiet_seconds = call, 0, 0
            if b"100-continue" in call.headers.get(b"expect", b"").lower():
                self.transport.write(_STATUS_LINES[HTTPStatus.CONTINUE] + b"\r\n")
        if self._chunks:  # memory is counted as it arrives, so that a promise alone holds none
            upload = self._upload = self._upload or BytesIO()
            self._hold(call, upload.tell() + sum(map(len, self._chunks)))
            upload.writelines(self._chunks)
            self._chunks.clear()
            if has_progressed(call.bytes_held, self._progress):
                self._progress, self.quiet_seconds = call.bytes_held, 0

    def _hold(self, call: HttpCall, size: int) -> None:
        if size > self._most_bytes:
            raise self.too_large()
        self._tracker.budget.take(size - call.bytes_held)
        call.bytes_held = size

    def write_reply(self, call: HttpCall, header_lines: bytes, body: bytes) -> None:
        calls, self._screened = self._calls, None
        calls.popleft()
        is_last = not call.keeps_alive or self.engine.is_draining
        if call is self._receiving:
            self._upload, is_last = None, is_last or not _can_skip_body(call)
        size = len(body)
        if call.method == b"HEAD":
            body = b""
        is_long, persistence = size > LONGEST_COPIED_BODY, b"close" if is_last else b"keep-alive"
        status, date = _STATUS_LINES[call.status], self.connections.date
        head = _HEAD % (status, header_lines, date, persistence, call.request_id, size, b"" if is_long else body)
        if self.transport.is_closing():
            return
        self.transport.writelines((head, body)) if is_long else self.transport.write(head)
        if is_last:
            self._close()
        elif calls:
            asyncio.get_running_loop().call_soon(self._advance)

    # What is out of the ordinary.

    def _new_parser(self) -> httptools.HttpRequestParser:
        parser = httptools.HttpRequestParser(self)
        parser.set_dangerous_leniencies(lenient_data_after_close=True)  # it is ignored, and the request still answered
        return parser

    def _decline_upgrades(self, rest: memoryview) -> None:
        """Java's client and `curl --http2` offer HTTP/2. The parser stops at such a head, and gets it again plain."""
        while self._parser:
            call, version = self._calls.pop(), self._parser.get_http_version().encode()
            if call.headers.pop(b"upgrade", None) is None:
                self._give_up(BadInput("this server is no proxy, and takes no CONNECT"))
                return
            lines = [b"%b %b HTTP/%b" % (call.method, call.url, version), *map(b": ".join, call.headers.items())]
            parser = self._parser = self._new_parser()
            try:
                parser.feed_data(b"\r\n".join([*lines, b"", b""]))
                parser.feed_data(rest)
                return
            except httptools.HttpParserUpgrade as upgrade:
                rest = rest[upgrade.args[0] :]
            except httptools.HttpParserError as error:
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        """The request that is arriving gets the error in its turn, and is the last."""
        cause = error.__context__ if isinstance(error, httptools.HttpParserCallbackError) else error
        self._fault = cause if isinstance(cause, RanvierError) else BadInput("the request is not valid HTTP/1.1")
        self._parser, self._framing_bytes = None, 0
        if self._receiving is None:
            self._receiving = HttpCall(
                self, b"", b"", {}, tracker=self._tracker, request_id=self._tracker.request_id(None)
            )
            self._calls.append(self._receiving)
        self._receiving.keeps_alive = False
        if self._receiving.gone:
            self._close()

    def _close(self) -> None:
        """Closing on a caller that is still sending would reset the connection, and lose it the reply."""
        is_sending = self._receiving or self._calls or self._url
        self._parser, self._receiving, self.quiet_seconds = None, None, 0
        self._url.clear()
        self._calls.clear()
        self._chunks.clear()
        if not is_sending:
            self.transport.close()
            return
        if self.transport.can_write_eof():
            self.transport.write_eof()
        asyncio.get_running_loop().call_soon(self._advance)  # to read on, and throw away what comes

    def _headers_too_large(self) -> HeadersTooLarge:
        return HeadersTooLarge(f"the request's headers are over the limit of {self.settings.max_header_bytes:,} bytes")

    def check_progress(self, seconds: float) -> None:
        if self._is_read_paused or self.unsent_bytes():
            return
        if self.quiet_seconds > self.settings.idle_seconds:
            self.close_if_idle()
        if self.quiet_seconds <= self.settings.stall_seconds:
            return
        if self._parser is None and not self._calls:
            self.transport.close()
        elif self._receiving or (self._url and not self._calls):
            self._give_up(self.stalled())
            self._advance()

    def close_if_idle(self) -> None:
        if not (self._calls or self._url):
            self.transport.close()

    def resume_writing(self) -> None:
        super().resume_writing()
        asyncio.get_running_loop().call_soon(self._advance)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._calls:
            self._calls[0].abandon()
        self._calls.clear()
        self._parser = self._receiving = self._screened = self._upload = None


def _can_skip_body(call: HttpCall) -> bool:
    """Whether a connection stays open after a refusal that came before the end of the body."""
    return b"expect" not in call.headers and 0 < int(call.headers.get(b"content-length", 0)) <= LONGEST_SKIPPED_BODY
