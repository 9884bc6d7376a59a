"""Routes that an ASGI app answers, once our keys and limits have let their requests through."""

import asyncio
from functools import partial

from starlette.types import ASGIApp, Message

from ranvier.api.http.call import HttpCall
from ranvier.api.http.route import Parameters, Route, one_by_one
from ranvier.encoding.json_documents import ANY_DOCUMENT, check_value_count, decode
from ranvier.engine.core import Engine


def asgi_route(engine: Engine, app: ASGIApp, method: str, path: str) -> Route:
    return Route(method, path, one_by_one(engine, partial(_ask, engine, app, method, path)))


async def _ask(engine: Engine, app: ASGIApp, method: str, path: str, _: Parameters, call: HttpCall) -> bytes:
    """As JSON, whatever the caller says: BentoML can also read pickles and fetch URLs."""
    if method == "POST":
        check_value_count(call.body, engine.settings.max_json_numbers)
        decode(ANY_DOCUMENT, call.body)
    unread: list[Message] = [{"type": "http.request", "body": call.body}]
    parts: list[bytes] = []

    async def receive() -> Message:
        return unread.pop() if unread else await asyncio.Future[Message]()

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start" and not call.gone:
            call.status = message["status"]
        parts.append(message.get("body", b""))

    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(call.body))]
    scope = {"type": "http", "http_version": "1.1", "scheme": "http", "method": method, "path": path, "root_path": ""}
    await app(scope | {"query_string": b"", "headers": headers}, receive, send)
    return b"".join(parts)
