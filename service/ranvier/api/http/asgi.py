"""A page that an ASGI app answers, once our keys and limits have let its request through."""

import asyncio
from functools import partial

from starlette.types import ASGIApp, Message

from ranvier.api.http.call import HttpCall
from ranvier.api.http.route import Parameters, Route, one_by_one
from ranvier.engine.core import Engine


def asgi_route(engine: Engine, app: ASGIApp, path: str) -> Route:
    return Route("GET", path, one_by_one(engine, partial(_ask, app, path)))


async def _ask(app: ASGIApp, path: str, _: Parameters, call: HttpCall) -> bytes:
    unread: list[Message] = [{"type": "http.request", "body": b""}]
    parts: list[bytes] = []

    async def receive() -> Message:
        return unread.pop() if unread else await asyncio.Future[Message]()

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start" and not call.gone:
            call.status = message["status"]
        parts.append(message.get("body", b""))

    scope = {"type": "http", "http_version": "1.1", "scheme": "http", "method": "GET", "path": path, "root_path": ""}
    await app(scope | {"query_string": b"", "headers": []}, receive, send)
    return b"".join(parts)
