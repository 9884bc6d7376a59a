"""Matches a request's head to its route, and decides all that can be decided without the body."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from starlette.routing import compile_path

from ranvier.api.compression import CODINGS, choose_coding
from ranvier.api.head import Head, Route
from ranvier.api.keys import Keys
from ranvier.api.routes import PREFLIGHT, ROUTES, UNKNOWN
from ranvier.engine.admin import Admin
from ranvier.engine.call import USABLE_REQUEST_ID
from ranvier.engine.core import Engine
from ranvier.engine.snapshots import WorkerSnapshots
from ranvier.engine.watcher import Watcher
from ranvier.errors import BadInput, HeadersTooLarge, NotFound, RanvierError, TooLarge, WrongMethod

_EXPOSED_HEADERS = b"x-request-id, server-timing, retry-after, inference-header-content-length"


class Gateway:
    def __init__(self, engine: Engine, snapshots: WorkerSnapshots) -> None:
        self.engine, self.settings = engine, engine.settings
        self.keys = Keys(self.settings)
        self.watcher = Watcher(engine, snapshots, self.keys.refresh)
        self.admin = Admin(engine.catalogue, self.watcher)
        self.is_draining = False
        self.routes = [route for route in ROUTES if route.access != "admin" or self.settings.admin_key]
        self._patterns = [(compile_path(route.path)[0], route) for route in self.routes]
        self._match = lru_cache(maxsize=256)(self._routes_at)

    @property
    def is_ready(self) -> bool:
        return not self.is_draining and bool(self.engine.catalogue.loaded())

    def head(self, method: str, path: str, query: bytes, lines: Iterable[tuple[bytes, bytes]]) -> Head:
        """Header names are in lower case, and the parser has already checked Content-Length."""
        lines = list(lines)
        headers = dict(lines)
        request_id = headers.get(b"x-request-id", b"")
        known: dict[str, Any] = {
            "headers": headers,
            "length": int(headers.get(b"content-length", 0)),
            "is_head_only": method == "HEAD",
            "request_id": request_id if USABLE_REQUEST_ID.fullmatch(request_id) else None,
            "reply_headers": self._cors(headers.get(b"origin")),
            "reply_coding": choose_coding(accepted) if (accepted := headers.get(b"accept-encoding")) else None,
            "wants_timing": b"x-server-timing" in headers,
        }
        route = UNKNOWN
        try:
            self.check_head_size(len(path) + len(query) + sum(len(name) + len(value) + 4 for name, value in lines))
            routes = self._match(path)
            if not routes:
                raise NotFound(f"there is no route {path[:100]}; /docs lists them")
            if method == "OPTIONS":
                return Head(PREFLIGHT, **known)
            if (found := routes.get("GET" if method == "HEAD" else method)) is None:
                known["reply_headers"] += b"allow: %b\r\n" % ", ".join(routes).encode()
                raise WrongMethod(f"{path[:100]} takes {' or '.join(routes)}, not {method}")
            route, known["parameters"] = found
            known["guard"] = self.keys.guard(route.access)
            self.check_length(known["length"])
            if headers.get(b"content-encoding", b"identity").lower() not in CODINGS:
                raise BadInput("unknown Content-Encoding; expected gzip or deflate")
            return Head(route, query=tuple(parse_qsl(query.decode("latin-1"))) if query else (), **known)
        except RanvierError as error:
            return Head(route, refusal=(type(error), str(error)), **known)

    def check_head_size(self, size: int) -> None:
        if size > self.settings.max_header_bytes:
            raise HeadersTooLarge(
                f"the request's headers are over the limit of {self.settings.max_header_bytes:,} bytes"
            )

    def check_length(self, length: int) -> None:
        if length > self.settings.max_body_bytes:
            raise TooLarge(f"the body is over the limit of {self.settings.max_body_bytes:,} bytes")

    def _routes_at(self, path: str) -> dict[str, tuple[Route, dict[str, str]]]:
        matches = ((pattern.fullmatch(path), route) for pattern, route in reversed(self._patterns))
        return {route.method: (route, match.groupdict()) for match, route in matches if match}

    def _cors(self, origin: bytes | None) -> bytes:
        allowed = self.settings.cors_origins
        if not allowed:
            return b""
        if origin is None or not {"*", origin.decode("latin-1")} & {each.rstrip("/") for each in allowed}:
            return b"vary: origin\r\n"
        lines = b"access-control-allow-origin: %b\r\naccess-control-expose-headers: %b\r\nvary: origin\r\n"
        return lines % (origin, _EXPOSED_HEADERS)
