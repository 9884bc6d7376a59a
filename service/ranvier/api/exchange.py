"""One HTTP request and its reply. A transport feeds it the body, and gives it a function to send with."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from io import BytesIO
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeAlias

import orjson

from ranvier import errors
from ranvier.api.compression import SMALLEST_COMPRESSED, coded, compress, decompress
from ranvier.api.head import Head
from ranvier.engine.call import Call

if TYPE_CHECKING:
    from ranvier.api.gateway import Gateway

Send: TypeAlias = Callable[[int, bytes, bytes], None]  # status, header lines, body

JSON = b"content-type: application/json\r\n"
REPLY_LINES = b"%b%bx-request-id: %b\r\ncontent-length: %d\r\n"
STATUSES: dict[type[errors.RanvierError], int] = {
    errors.BadInput: 400,
    errors.Unauthorised: 401,
    errors.NotFound: 404,
    errors.WrongMethod: 405,
    errors.Stalled: 408,
    errors.TooLarge: 413,
    errors.HeadersTooLarge: 431,
    errors.Unavailable: 503,
    errors.DeadlinePassed: 504,
}
_ERROR_HEADERS = {401: b"www-authenticate: Bearer\r\n", 503: b"retry-after: 1\r\n"}


class Exchange(Call):
    _upload: BytesIO | None = None
    _task: asyncio.Task[None] | None = None  # the loop holds only a weak reference
    body = b""

    def __init__(self, gateway: "Gateway", head: Head, send: Send) -> None:
        super().__init__(gateway.engine.ledger, head.route.path, head.request_id)
        self.gateway, self.head, self._send = gateway, head, send

    def open(self) -> None:
        """Refuses what can be refused before the body is read."""
        head = self.head
        try:
            if head.guard:
                head.guard(head.headers.get(b"authorization", b""))
            if head.refusal:
                raise head.refusal[0](head.refusal[1])
            if head.route.check_room:
                head.route.check_room(self)
        except errors.RanvierError as error:
            self.fail(error)

    def receive(self, chunk: bytes | memoryview) -> None:
        """Takes part of the body. Memory is counted as it arrives, so that a promise alone holds none."""
        if self.gone or not chunk:
            return
        upload = self._upload = self._upload or BytesIO()
        try:
            self.gateway.check_length(upload.tell() + len(chunk))
            self.hold(len(chunk))
            upload.write(chunk)
        except errors.RanvierError as error:
            self.fail(error)

    def uploaded(self) -> bytes:
        """The whole body. The deadline runs from here: a slow upload is not the server's delay."""
        upload, self._upload = self._upload, None
        self.started = monotonic()
        self.deadline = self.started + self.ledger.deadline_seconds
        return upload.getvalue() if upload else b""

    def serve(self, body: bytes) -> None:
        if self.gone:
            return
        try:
            if body and self.head.headers.get(b"content-encoding", b"identity") != b"identity":
                expand = partial(decompress, body, self.gateway.settings.max_body_bytes)
                self.gateway.engine.offloader.run(5e-7 * len(body), self, expand, self._handle_expanded)
            else:
                self._handle(body)
        except Exception as error:
            self.fail(error)

    def reply(self, body: bytes, headers: bytes = JSON, status: int = 200) -> None:
        coding = self.head.reply_coding
        if coding and len(body) >= SMALLEST_COMPRESSED:
            send = partial(self._answer, status, coded(headers, coding))
            self.gateway.engine.offloader.run(
                2e-8 * len(body), self, partial(compress, body, coding), send, is_late=True
            )
        else:
            self._answer(status, headers, body)

    def refuse(self, error: errors.RanvierError) -> None:
        status = STATUSES.get(type(error), 500)
        self._answer(status, JSON + _ERROR_HEADERS.get(status, b""), error_body(str(error)), error)

    def wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        """For the few handlers that must wait for something other than a model."""
        self.watch_deadline()
        self._task = asyncio.create_task(self._guarded(work))

    def traceparent(self) -> str:
        return self.head.headers.get(b"traceparent", b"").decode("latin-1")

    async def _guarded(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self.fail(error)

    def _handle_expanded(self, body: bytes) -> None:
        self.hold(len(body))
        self._handle(body)

    def _handle(self, body: bytes) -> None:
        self.body = body
        handler = self.head.route.handler
        assert handler is not None  # the transports pass BentoML's routes on
        handler(self)

    def _answer(self, status: int, headers: bytes, body: bytes, error: errors.RanvierError | None = None) -> None:
        if self.gone:
            return
        head = self.head
        self._upload, self.body = None, b""
        self.finish(status, error)
        if head.wants_timing:
            times = (1000 * seconds for seconds in (self.queue_seconds, self.run_seconds, monotonic() - self.started))
            headers += b"server-timing: queue;dur=%.3f, inference;dur=%.3f, total;dur=%.3f\r\n" % tuple(times)
        lines = REPLY_LINES % (headers, head.reply_headers, self.request_id, len(body))
        self._send(status, lines, b"" if head.is_head_only else body)


def error_body(message: str) -> bytes:
    return orjson.dumps({"error": message.encode(errors="replace").decode()})
