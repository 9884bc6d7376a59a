"""The route table as an ASGI app, in front of BentoML's, which gets only its own routes and the lifespan."""

import asyncio
import contextlib
from http import HTTPStatus
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ranvier.api.exchange import Exchange
from ranvier.api.gateway import Gateway
from ranvier.api.head import Head
from ranvier.api.json_codec import parse
from ranvier.errors import RanvierError, Stalled

SLICE = 1 << 20  # of a large reply, so that a client that stops reading leaves little behind
LINGER_SECONDS = 2
LONGEST_SKIPPED_BODY = 1 << 20


def can_skip_body(head: Head, status: int) -> bool:
    """Whether a connection stays open after a refusal that came before the end of the body."""
    is_on_its_way = status != HTTPStatus.REQUEST_TIMEOUT and b"expect" not in head.headers
    return is_on_its_way and 0 < head.length <= LONGEST_SKIPPED_BODY


def stalled(gateway: Gateway) -> Stalled:
    return Stalled(f"the request made no progress for {gateway.settings.stall_seconds:g} s")


class AsgiApp:
    def __init__(self, gateway: Gateway, bento: ASGIApp) -> None:
        self._gateway, self._bento = gateway, bento

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._bento(scope, receive, send)
        elif scope["type"] == "http":
            await _Request(self._gateway, scope, receive, send).serve(self._bento)


class _Request:
    def __init__(self, gateway: Gateway, scope: Scope, receive: Receive, send: Send) -> None:
        self._gateway, self._scope, self._receive, self._send = gateway, scope, receive, send
        self._patience = gateway.settings.stall_seconds
        self._loop = asyncio.get_running_loop()
        answer: asyncio.Future[tuple[int, bytes, bytes]] = self._loop.create_future()
        head = gateway.head(scope["method"], scope["path"], scope["query_string"], scope["headers"])
        self._answer, self._exchange = answer, Exchange(gateway, head, lambda *reply: answer.set_result(reply))
        self._has_more = head.length > 0 or b"transfer-encoding" in head.headers

    async def serve(self, bento: ASGIApp) -> None:
        exchange = self._exchange
        try:
            exchange.open()
            body = await self._read_body()
            if exchange.head.route.handler is None:
                await self._pass_on(bento, body)
            else:
                exchange.serve(body)
            await self._wait()
            if self._answer.done():
                await self._write(*self._answer.result())
        finally:
            exchange.abandon()

    async def _read_body(self) -> bytes:
        exchange = self._exchange
        while self._has_more and not exchange.gone:
            try:
                async with asyncio.timeout(self._patience):
                    message = await self._receive()
            except TimeoutError:
                exchange.fail(stalled(self._gateway))
                break
            if message["type"] == "http.disconnect":
                exchange.abandon()
            self._has_more = message.get("more_body", False)
            exchange.receive(message.get("body", b""))
        return exchange.uploaded()

    async def _wait(self) -> None:
        """For the answer, or for the caller to leave. Most answers come before that is worth a task."""
        for _ in range(2):
            if self._exchange.gone:
                return
            await asyncio.sleep(0)
        if not self._exchange.gone:
            leaving = asyncio.create_task(self._disconnection())
            either: list[asyncio.Future[Any]] = [self._answer, leaving]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            leaving.cancel()

    async def _disconnection(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def _write(self, status: int, lines: bytes, body: bytes) -> None:
        headers = [line.split(b": ", 1) for line in lines.splitlines()]
        self._has_more = self._has_more and not can_skip_body(self._exchange.head, status)
        if self._has_more:
            headers.append([b"connection", b"close"])
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        if len(body) <= SLICE and not self._has_more:
            await self._send({"type": "http.response.body", "body": body})
            return
        self._exchange.ledger.bytes_held += len(body)
        try:
            for start in range(0, len(body), SLICE):
                async with asyncio.timeout(self._patience):
                    await self._send(
                        {"type": "http.response.body", "body": body[start : start + SLICE], "more_body": True}
                    )
            await self._discard_upload()
            await self._send({"type": "http.response.body"})
        except TimeoutError:
            pass  # the server closes a connection whose reply is left unfinished
        finally:
            self._exchange.ledger.bytes_held -= len(body)

    async def _discard_upload(self) -> None:
        """Closing on a client that is still sending would reset the connection, and lose it the reply."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._patience):
                while self._has_more:
                    message = await asyncio.wait_for(self._receive(), LINGER_SECONDS)
                    self._has_more = message.get("more_body", False)

    async def _pass_on(self, bento: ASGIApp, body: bytes) -> None:
        """As JSON, whatever the caller says: BentoML can also read pickles and fetch URLs."""
        exchange = self._exchange
        try:
            if not exchange.gone and self._scope["method"] == "POST":
                parse(body, self._gateway.settings.max_json_numbers)
        except RanvierError as error:
            exchange.fail(error)
        if exchange.gone:
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await self._receive()

        async def send(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.finish(message["status"])
            await self._send(message)

        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await bento({**self._scope, "headers": headers}, replay, send)
