"""Health, metrics, the OpenAPI document and the pages."""

import asyncio
import mimetypes
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from ranvier.api.http.call import HttpCall
from ranvier.api.http.route import Parameters, Route, one_by_one
from ranvier.api.operations.openapi import openapi_document
from ranvier.encoding.json_documents import encode
from ranvier.engine.core import Engine
from ranvier.engine.watcher import Watcher
from ranvier.errors import NotFound, Unavailable
from ranvier.monitoring import prometheus

_PAGE_HEADERS = (
    b"content-security-policy: default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'\r\n"
    b"x-content-type-options: nosniff\r\ncache-control: no-cache\r\n"
)


def service_routes(engine: Engine, watcher: Watcher, others: Sequence[Route]) -> list[Route]:
    """`others` are the rest of the table, which the OpenAPI document describes too."""

    async def live(parameters: Parameters, call: HttpCall) -> bytes:
        return b'{"live":true,"ready":true}'  # KServe's client reads `ready` here

    async def ready(parameters: Parameters, call: HttpCall) -> bytes:
        if reason := engine.why_not_ready():
            raise Unavailable(reason)
        return b'{"ready":true}'

    async def metrics(parameters: Parameters, call: HttpCall) -> bytes:
        call.content_headers = b"content-type: %b\r\n" % prometheus.CONTENT_TYPE.encode()
        return await asyncio.to_thread(prometheus.render, await watcher.snapshot())

    async def openapi(parameters: Parameters, call: HttpCall) -> bytes:
        return await asyncio.to_thread(lambda: encode(openapi_document([*others, *routes], engine.catalogue)))

    handler = partial(one_by_one, engine)
    routes = [
        Route("GET", "/v2/health/live", handler(live), "Whether the server is running.", "open"),
        Route("GET", "/v2/health/ready", handler(ready), "Whether it takes requests.", "open"),
        Route("GET", "/livez", handler(live), "Whether the server is running.", "open"),
        Route("GET", "/readyz", handler(ready), "Whether it takes requests.", "open"),
        Route("GET", "/metrics", handler(metrics), "Prometheus metrics, summed over the workers."),
        Route("GET", "/openapi.json", handler(openapi), "This document."),
        Route("GET", "/", handler(partial(_page, "index.html")), access="open"),
        Route("GET", "/docs", handler(partial(_page, "docs.html")), access="open"),
        Route("GET", "/static/{file}", handler(partial(_page, "")), access="open"),
    ]
    return routes


async def _page(file: str, parameters: Parameters, call: HttpCall) -> bytes:
    pages, name = _pages(), parameters.get("file", file)
    if name not in pages:  # a name from a request is only ever a key, never a path
        raise NotFound("there is no such file")
    content, call.content_headers = pages[name]
    return content


@cache
def _pages() -> dict[str, tuple[bytes, bytes]]:
    def headers(file: Path) -> bytes:
        return f"content-type: {mimetypes.types_map[file.suffix]}; charset=utf-8\r\n".encode() + _PAGE_HEADERS

    return {
        file.name: (file.read_bytes(), headers(file)) for file in (Path(__file__).parents[2] / "playground").iterdir()
    }
