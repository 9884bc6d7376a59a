"""What access logs and traces are told about finished requests."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Identified(Protocol):
    request_id: bytes
    started: float  # on the monotonic clock

    def traceparent(self) -> str: ...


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
