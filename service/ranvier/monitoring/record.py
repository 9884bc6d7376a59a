"""What access logs and traces are told about a finished request."""

from typing import NamedTuple


class RequestRecord(NamedTuple):
    route: str
    status: int | str
    is_our_fault: bool
    request_id: str
    traceparent: str
    model: str | None
    version: str | None
    seconds: float
    queue_seconds: float
    run_seconds: float
