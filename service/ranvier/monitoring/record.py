"""What access logs and traces are told about finished requests."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol


class TraceFacts(NamedTuple):
    """What only a request's transport knows of its span."""

    name: str
    attributes: dict[str, Any]  # by OpenTelemetry's conventions
    parent: bytes = b""  # the traceparent header
    state: bytes = b""  # and tracestate


class Identified(Protocol):
    request_id: bytes
    started: float  # on the monotonic clock

    def trace_facts(self, scheme: str) -> TraceFacts: ...


class RequestRecord(NamedTuple):
    """Of requests that were answered together."""

    calls: Sequence[Identified]
    route: str
    status: int | str
    is_our_fault: bool
    model: str | None
    version: str | None
    ended: float
    queue_seconds: float
    run_seconds: float
