"""Health, metrics, the OpenAPI document and the pages."""

import mimetypes
from functools import cache
from pathlib import Path

from ranvier.api.exchange import JSON, Exchange
from ranvier.api.json_codec import encode
from ranvier.api.openapi import openapi_document
from ranvier.errors import NotFound, Unavailable
from ranvier.monitoring import prometheus

_PAGE_HEADERS = (
    b"content-security-policy: default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'\r\n"
    b"x-content-type-options: nosniff\r\ncache-control: no-cache\r\n"
)
_PREFLIGHT = (
    b"access-control-allow-methods: GET, POST, PUT\r\naccess-control-max-age: 600\r\n"
    b"access-control-allow-headers: authorization, content-type, content-encoding, inference-header-content-length, "
    b"traceparent, x-request-id, x-server-timing\r\n"
)


def live(exchange: Exchange) -> None:
    exchange.reply(b'{"live":true,"ready":true}')  # KServe's client reads `ready` here


def ready(exchange: Exchange) -> None:
    gateway = exchange.gateway
    if not gateway.is_ready:
        raise Unavailable("the server is shutting down" if gateway.is_draining else "no model is loaded")
    exchange.reply(b'{"ready":true}')


def metrics(exchange: Exchange) -> None:
    async def answer() -> None:
        snapshot, offloader = await exchange.gateway.watcher.snapshot(), exchange.gateway.engine.offloader
        headers = b"content-type: %b\r\n" % prometheus.CONTENT_TYPE.encode()
        offloader.run(
            0.01,
            exchange,
            lambda: prometheus.render(snapshot),
            lambda text: exchange.reply(text, headers),
            is_late=True,
        )

    exchange.wait_for(answer())


def openapi(exchange: Exchange) -> None:
    exchange.reply(_openapi(tuple(exchange.gateway.routes)))


def page(file: str, exchange: Exchange) -> None:
    pages, name = _pages(), exchange.head.parameters.get("file", file)
    if name not in pages:  # a name from a request is only ever a key, never a path
        raise NotFound("there is no such file")
    exchange.reply(*pages[name])


def preflight(exchange: Exchange) -> None:
    """It allows nothing without `access-control-allow-origin`, which only a listed origin gets."""
    exchange.reply(b"{}", JSON + _PREFLIGHT if exchange.gateway.settings.cors_origins else JSON)


@cache
def _pages() -> dict[str, tuple[bytes, bytes]]:
    def headers(file: Path) -> bytes:
        return f"content-type: {mimetypes.types_map[file.suffix]}; charset=utf-8\r\n".encode() + _PAGE_HEADERS

    return {
        file.name: (file.read_bytes(), headers(file)) for file in (Path(__file__).parents[1] / "playground").iterdir()
    }


_openapi = cache(lambda routes: encode(openapi_document(routes)))
