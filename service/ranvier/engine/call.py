"""A call is one caller's request. A group is the calls that take a step together; a lone call is a group of one."""

import asyncio
import logging
import math
import re
import secrets
import signal
import traceback
from collections.abc import Callable, Sequence
from itertools import count
from time import monotonic
from typing import Any, ClassVar

from msgspec import Struct, field

from ranvier.engine.budget import MemoryBudget
from ranvier.engine.served import Served
from ranvier.errors import DeadlinePassed, DeviceLost, Internal, RanvierError, RunFault, Unavailable
from ranvier.monitoring.metrics import ServerMetrics
from ranvier.monitoring.record import RequestRecord, TraceFacts
from ranvier.settings import Settings

log = logging.getLogger(__name__)

ABANDONED = 499  # the status that nginx logs for a caller who left

_is_usable_id = re.compile(rb"[0-9A-Za-z_.:/+=@-]{1,128}").fullmatch  # a caller's own id goes into headers and logs


class Call(Struct, kw_only=True, eq=False, gc=False):
    """Each transport subclasses it, to say where the reply goes. A Struct is built without running any Python."""

    is_request: ClassVar[bool] = True  # as opposed to work of our own, which stays out of the metrics and logs

    tracker: CallTracker
    request_id: bytes = b""
    started: float = field(default_factory=monotonic)
    timeout: float = math.inf  # the caller's own, in seconds
    timer: asyncio.TimerHandle | None = None
    gone: bool = False  # answered, or its caller has left
    route: str = "unknown"  # a pattern, for the metrics
    status: int | str = 200
    body: bytes = b""
    body_coding: bytes | None = None
    reply_coding: bytes | None = None
    bytes_held: int = 0  # against the memory budget, for its body
    answer_bytes: int = 0  # and for outputs and replies
    request: Any = None  # the body decoded, where it has to be to learn the model
    served: Served | None = None

    def send(self, body: bytes, group: Group) -> None:
        raise NotImplementedError

    def send_error(self, error: RanvierError, group: Group) -> None:
        raise NotImplementedError

    def status_of(self, error: RanvierError) -> int | str:
        raise NotImplementedError

    def accepted_coding(self) -> bytes | None:
        """The coding in which the caller wants a long reply."""
        return None

    def trace_facts(self, scheme: str) -> TraceFacts:
        return TraceFacts(self.route, {})

    def hold(self, size: int) -> None:
        """Counts that many bytes against the worker's budget until the call is over."""
        self.tracker.budget.take(size)
        self.bytes_held += size

    def forget_answer(self) -> None:
        if not self.gone:
            self.tracker.budget.held -= self.answer_bytes
            self.answer_bytes = 0

    def shorten_timeout(self, seconds: float) -> None:
        self.timeout = min(self.timeout, seconds)

    def watch_deadline(self) -> None:
        """Most calls are answered in the turn of the loop in which they came, and never need a timer."""
        if self.timer:
            self.timer.cancel()
        if not self.gone:
            self.shorten_timeout(self.tracker.deadline_seconds)
            seconds_left = self.started + self.timeout - monotonic()
            self.timer = asyncio.get_running_loop().call_later(seconds_left, self._time_out)

    def fail(self, error: Exception) -> None:
        Group([self]).fail(error)

    def abandon(self) -> None:
        if not self.gone:
            self.status = ABANDONED
            self.tracker.finish([self], Group([self]))

    def _time_out(self) -> None:
        self.fail(DeadlinePassed(f"no answer within the deadline of {self.timeout:.3g} s"))


class Group:
    """Calls with one route, one transport and, once it is chosen, one version of one model."""

    __slots__ = ("calls", "queue_seconds", "run_seconds", "size")

    def __init__(self, calls: Sequence[Call]) -> None:
        self.calls, self.size = calls, len(calls)
        self.queue_seconds = self.run_seconds = 0.0

    def is_gone(self) -> bool:
        return self.calls[0].gone and all(call.gone for call in self.calls)

    def watch_deadline(self) -> None:
        for call in self.calls:
            call.watch_deadline()

    def send(self, bodies: list[bytes]) -> None:
        answered = []
        for call, body in zip(self.calls, bodies):
            if not call.gone:
                call.send(body, self)
                answered.append(call)
        if answered:
            answered[0].tracker.finish(answered, self)

    def fail(self, error: Exception) -> None:
        if not isinstance(error, RanvierError):
            _log_fault(self.calls[0], error)
            error = Internal("internal error; it is in the log")
        error.__traceback__ = error.__context__ = None  # their frames hold the bodies, in a cycle
        if refused := [call for call in self.calls if not call.gone]:
            for call in refused:
                call.status = call.status_of(error)
                call.send_error(error, self)
            refused[0].tracker.finish(refused, self, error)


class CallTracker:
    """Frees what finished calls held, counts them, and tells the access log and the traces."""

    def __init__(self, settings: Settings, budget: MemoryBudget) -> None:
        self.deadline_seconds, self.budget = settings.deadline_seconds, budget
        self._new_ids = map((secrets.token_hex(6).encode() + b"-%x").__mod__, count())
        self.metrics = ServerMetrics()
        self.observers: list[Callable[[RequestRecord], None]] = []

    def request_id(self, own: bytes | None) -> bytes:
        return own if own and _is_usable_id(own) else next(self._new_ids)

    def finish(self, calls: Sequence[Call], group: Group, error: RanvierError | None = None) -> None:
        freed = 0
        for call in calls:
            call.gone = True
            freed += call.bytes_held + call.answer_bytes
            if call.timer:
                call.timer.cancel()
        self.budget.held -= freed
        if calls[0].is_request:
            self._record(calls, group, error)
        if isinstance(error, RunFault):
            _report(calls[0], error)

    def _record(self, calls: Sequence[Call], group: Group, error: RanvierError | None) -> None:
        """A group's calls came in one turn of the loop, so the first one's time stands for all in the histograms."""
        first, size, now = calls[0], len(calls), monotonic()
        served, seconds = first.served, now - first.started
        self.metrics.requests[first.route][first.status].observe(seconds, size)
        if error:
            self.metrics.refusals[type(error).__name__] += size
        if served:
            metrics = served.metrics
            (metrics.failed if error or first.status == ABANDONED else metrics.succeeded).observe(seconds, size)
            metrics.queue.observe(group.queue_seconds, size)
            metrics.run_seconds += group.run_seconds * size
            served.last_used = now
        for observe in self.observers:
            is_our_fault = isinstance(error, Internal | RunFault | Unavailable | DeadlinePassed)
            name, version = (served.model.name, served.model.version) if served else (None, None)
            times = now, group.queue_seconds, group.run_seconds
            observe(RequestRecord(calls, first.route, first.status, is_our_fault, name, version, *times))


def _report(call: Call, fault: RunFault) -> None:
    log.error("request %s to %s: %s", call.request_id.decode(), call.served and call.served.key, fault)
    if isinstance(fault, DeviceLost):
        signal.raise_signal(signal.SIGTERM)  # the worker drains and exits, and the supervisor starts another


def _log_fault(call: Call, error: Exception) -> None:
    """Without the exception's message, which may quote the caller's data."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("request %s failed with %s\n%s", call.request_id.decode(), type(error).__name__, frames)
