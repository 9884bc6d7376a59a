"""Takes the HTTP requests of one turn of the loop, and hands each route its own as a group."""

import re
from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote

import httptools
from starlette.routing import compile_path

from ranvier.api.http.call import JSON, HttpCall
from ranvier.api.http.route import Parameters, Route, one_by_one
from ranvier.api.keys import Keys
from ranvier.engine.call import Group
from ranvier.engine.core import Engine
from ranvier.engine.inbox import Inbox
from ranvier.errors import BadInput, Forbidden, NotFound, RanvierError, WrongMethod

_ALLOWED_ORIGIN = (
    b"access-control-allow-origin: %b\r\nvary: origin\r\n"
    b"access-control-expose-headers: x-request-id, server-timing, retry-after, inference-header-content-length\r\n"
)
_PREFLIGHT = (
    b"access-control-allow-methods: GET, POST, PUT\r\naccess-control-max-age: 600\r\n"
    b"access-control-allow-headers: authorization, content-type, content-encoding, inference-header-content-length, "
    b"traceparent, x-request-id, x-server-timing\r\n"
)


class Router:
    def __init__(self, engine: Engine, keys: Keys, routes: Sequence[Route]) -> None:
        """A path without parameters wins over a pattern, and an earlier pattern over a later one."""
        self._engine, self._keys = engine, keys
        self._origins = {origin.rstrip("/").encode() for origin in engine.settings.cors_origins}
        self._inbox = Inbox[tuple[bytes, bytes], HttpCall](engine.turn, self._serve)
        self._preflight = Route("OPTIONS", "preflight", one_by_one(engine, self._allow), access="open")
        self._paths: dict[str, dict[bytes, Route]] = {}  # and then by method
        for route in routes:
            self._paths.setdefault(route.path, {})[route.method.encode()] = route
        self._patterns: list[tuple[re.Pattern[str], dict[bytes, Route]]] = [
            (compile_path(path)[0], self._paths.pop(path)) for path in list(self._paths) if "{" in path
        ]

    def submit(self, call: HttpCall) -> None:
        """Takes a call whose body is whole."""
        self._inbox.add((call.method, call.url.partition(b"?")[0]), call)

    def screen(self, call: HttpCall) -> None:
        """Refuses a call whose body is still to come, if its route, its key or the load already rules it out."""
        try:
            route, parameters, let_in = self._let_in(call.method, call.url.partition(b"?")[0], [call])
            if let_in and route.admit:
                route.admit(parameters, let_in)
        except Exception as error:
            call.fail(error)

    def _serve(self, target: tuple[bytes, bytes], calls: list[HttpCall]) -> None:
        route, parameters, calls = self._let_in(*target, calls)
        self._engine.expand(calls, partial(route.handler, parameters))

    def _let_in(self, method: bytes, target: bytes, calls: list[HttpCall]) -> tuple[Route, Parameters, list[HttpCall]]:
        """The route, and those of the calls that have the key for it."""
        if self._origins:
            for call in calls:
                origin = call.headers.get(b"origin")
                call.route_headers = _ALLOWED_ORIGIN % origin if self._allows(origin) else b"vary: origin\r\n"
        routes, parameters = self._match(path := _path_of(target))
        route = routes.get(b"GET" if method == b"HEAD" else method) if method != b"OPTIONS" else self._preflight
        if route is None:
            for call in calls:
                call.route_headers += b"allow: %b\r\n" % b", ".join(routes)
            raise WrongMethod(f"{path[:100]} takes {b' or '.join(routes).decode()}, not {method.decode()}")
        for call in calls:
            call.route, call.body_coding = route.path, call.headers.get(b"content-encoding")
            call.write_error = route.write_error
        if guard := self._keys.guard(route.access):
            by_key: dict[bytes, list[HttpCall]] = {}
            for call in calls:
                by_key.setdefault(call.headers.get(b"authorization", b""), []).append(call)
            calls = []
            for authorization, own in by_key.items():
                try:
                    guard(authorization)
                    calls += own
                except RanvierError as error:
                    Group(own).fail(error)
        elif route.method not in ("GET", "OPTIONS"):  # any web page can make its visitor's browser send a POST
            calls = [call for call in calls if b"origin" not in call.headers or self._is_welcome(call)]
        return route, parameters, calls

    def _allows(self, origin: bytes | None) -> bool:
        return bool(origin) and (origin in self._origins or b"*" in self._origins)

    def _is_welcome(self, call: HttpCall) -> bool:
        """Refuses a browser's request from another site. Browsers say so outright only on HTTPS and localhost."""
        headers, origin = call.headers, call.headers[b"origin"]
        hosts = headers.get(b"host"), headers.get(b"x-forwarded-host")
        site = headers.get(b"sec-fetch-site")
        if self._allows(origin) or (
            site in (b"same-origin", b"none") if site else origin.partition(b"://")[2] in hosts
        ):
            return True
        call.fail(Forbidden(f"pages of {origin[:100].decode('latin-1')} may not call this server; see cors_origins"))
        return False

    def _match(self, path: str) -> tuple[dict[bytes, Route], Parameters]:
        if routes := self._paths.get(path):
            return routes, {}
        for pattern, routes in self._patterns:
            if match := pattern.fullmatch(path):
                return routes, match.groupdict()
        raise NotFound(f"there is no route {path[:100]}; /docs lists them")

    async def _allow(self, parameters: Parameters, call: HttpCall) -> bytes:
        """It allows nothing without `access-control-allow-origin`, which only a listed origin gets."""
        call.content_headers = JSON + _PREFLIGHT if self._origins else JSON
        return b"{}"


def _path_of(target: bytes) -> str:
    try:
        path = target if target[:1] == b"/" else httptools.parse_url(target).path or b"/"  # proxies may name the host
        return unquote(path.decode("ascii"))
    except httptools.HttpParserError, UnicodeError:
        raise BadInput("the request's URL is not valid") from None
