"""One HTTP request, and the headers of its reply."""

from collections.abc import Callable
from time import monotonic
from typing import Protocol

import orjson

from ranvier import errors
from ranvier.encoding.compression import choose_coding
from ranvier.engine.call import Call, Group
from ranvier.monitoring.record import TraceFacts

type ErrorWriter = Callable[[str, int | str], bytes]  # from the message and the status

JSON = b"content-type: application/json\r\n"
LONGEST_ATTRIBUTE = 500  # bytes of a caller's text in a span

_STATUSES: dict[type[errors.RanvierError], int] = {
    errors.BadInput: 400,
    errors.Unauthorised: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.WrongMethod: 405,
    errors.Stalled: 408,
    errors.TooLarge: 413,
    errors.HeadersTooLarge: 431,
    errors.Unavailable: 503,
    errors.DeadlinePassed: 504,
    errors.OutOfMemory: 507,
}
_ERROR_HEADERS: dict[int | str, bytes] = {401: b"www-authenticate: Bearer\r\n", 503: b"retry-after: 1\r\n"}


def http_status(error: errors.RanvierError) -> int:
    return _STATUSES.get(type(error), 500)


class ReplyWriter(Protocol):
    def write_reply(self, call: HttpCall, header_lines: bytes, body: bytes) -> None: ...


class HttpCall(Call):
    writer: ReplyWriter
    method: bytes
    url: bytes
    headers: dict[bytes, bytes]  # with names in lower case
    keeps_alive: bool = True
    is_submitted: bool = False
    content_headers: bytes = JSON  # the lines that describe the reply's body
    route_headers: bytes = b""  # the lines that any reply on its route has, an error too
    write_error: ErrorWriter | None = None  # where its route has a shape of its own for errors

    def send(self, body: bytes, group: Group) -> None:
        lines = self.content_headers + self.route_headers
        if self.reply_coding:
            lines += b"content-encoding: %b\r\nvary: accept-encoding\r\n" % self.reply_coding
        if b"x-server-timing" in self.headers:
            times = (1000 * seconds for seconds in (group.queue_seconds, group.run_seconds, monotonic() - self.started))
            lines += b"server-timing: queue;dur=%.3f, inference;dur=%.3f, total;dur=%.3f\r\n" % tuple(times)
        self.writer.write_reply(self, lines, body)

    def send_error(self, error: errors.RanvierError, group: Group) -> None:
        self.content_headers, self.reply_coding = JSON + _ERROR_HEADERS.get(self.status, b""), None
        message, write = errors.printable(str(error)), self.write_error
        self.send(write(message, self.status) if write else orjson.dumps({"error": message}), group)

    def status_of(self, error: errors.RanvierError) -> int:
        return http_status(error)

    def accepted_coding(self) -> bytes | None:
        accepted = self.headers.get(b"accept-encoding")
        return choose_coding(accepted) if accepted else None

    def trace_facts(self, scheme: str) -> TraceFacts:
        """Without the query, which may hold a caller's data."""
        headers, method, is_routed = self.headers, self.method.decode() or "_OTHER", self.route.startswith("/")
        attributes = {
            "http.request.method": method,
            "http.response.status_code": self.status,
            "http.route": self.route if is_routed else None,
            "url.path": self.url.partition(b"?")[0][:LONGEST_ATTRIBUTE].decode("latin-1"),
            "url.scheme": scheme,
            "user_agent.original": headers.get(b"user-agent", b"")[:LONGEST_ATTRIBUTE].decode("latin-1") or None,
        }
        name = f"{method} {self.route}" if is_routed else method
        return TraceFacts(name, attributes, headers.get(b"traceparent", b""), headers.get(b"tracestate", b""))
