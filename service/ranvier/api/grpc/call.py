"""One gRPC call, and the headers of its reply."""

from enum import IntEnum
from typing import Protocol
from urllib.parse import quote

from ranvier import errors
from ranvier.engine.call import Call, Group
from ranvier.monitoring.record import TraceFacts

type Headers = tuple[tuple[bytes, bytes], ...]

LONGEST_MESSAGE = 2000  # bytes of an error; clients refuse long trailers


class Status(IntEnum):
    OK = 0
    CANCELLED = 1
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    RESOURCE_EXHAUSTED = 8
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


_STATUSES: dict[type[errors.RanvierError], Status] = {
    errors.BadInput: Status.INVALID_ARGUMENT,
    errors.Unauthorised: Status.UNAUTHENTICATED,
    errors.NotFound: Status.NOT_FOUND,
    errors.WrongMethod: Status.UNIMPLEMENTED,
    errors.Stalled: Status.DEADLINE_EXCEEDED,
    errors.TooLarge: Status.RESOURCE_EXHAUSTED,
    errors.OutOfMemory: Status.RESOURCE_EXHAUSTED,
    errors.Unavailable: Status.UNAVAILABLE,
    errors.DeadlinePassed: Status.DEADLINE_EXCEEDED,
}
_SECONDS = {b"H": 3600, b"M": 60, b"S": 1, b"m": 1e-3, b"u": 1e-6, b"n": 1e-9}
_PRINTABLE = bytes(range(0x20, 0x7F)).replace(b"%", b"")


class ReplyWriter(Protocol):
    def write_reply(self, call: GrpcCall, message: bytes) -> None: ...

    def write_error(self, call: GrpcCall, trailers: Headers) -> None: ...


class GrpcCall(Call):
    """It keeps only what it needs of the headers, which a few bytes on the wire can make large."""

    writer: ReplyWriter
    stream: int
    trace_parent: bytes = b""
    trace_state: bytes = b""

    def send(self, body: bytes, group: Group) -> None:
        self.writer.write_reply(self, body)

    def send_error(self, error: errors.RanvierError, group: Group) -> None:
        message = quote(str(error).encode(errors="replace")[:LONGEST_MESSAGE], _PRINTABLE).strip().encode()
        status = b"%d" % _STATUSES.get(type(error), Status.INTERNAL)
        self.writer.write_error(self, ((b"grpc-status", status), (b"grpc-message", message)))

    def status_of(self, error: errors.RanvierError) -> str:
        return _STATUSES.get(type(error), Status.INTERNAL).name

    def accepted_coding(self) -> bytes | None:
        """Every client says that it can read gzip, so only one that sends it is taken to want it."""
        return self.body_coding if self.body_coding in (b"gzip", b"deflate") else None

    def trace_facts(self, scheme: str) -> TraceFacts:
        status = Status[self.status] if isinstance(self.status, str) else Status.CANCELLED
        attributes = {"rpc.system": "grpc", "rpc.method": self.route.removeprefix("grpc/")}
        return TraceFacts(
            self.route, attributes | {"rpc.grpc.status_code": int(status)}, self.trace_parent, self.trace_state
        )


def timeout_seconds(header: bytes) -> float:
    """Of a `grpc-timeout` such as `250m`."""
    try:
        return int(header[:-1]) * _SECONDS[header[-1:]]
    except KeyError, ValueError, OverflowError:
        raise errors.BadInput("the grpc-timeout header is malformed") from None
