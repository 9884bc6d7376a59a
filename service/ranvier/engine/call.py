"""One request, from its arrival to its single answer. Each transport subclasses Call."""

import asyncio
import logging
import re
import secrets
import traceback
from collections.abc import Callable
from itertools import count
from time import monotonic

from ranvier.engine.served import Served
from ranvier.errors import DeadlinePassed, Internal, RanvierError, Unavailable
from ranvier.monitoring.metrics import ServerMetrics
from ranvier.monitoring.record import RequestRecord
from ranvier.settings import Settings

log = logging.getLogger(__name__)

ABANDONED = 499  # the status that nginx logs for a caller who left
USABLE_REQUEST_ID = re.compile(rb"[\w.:/+=@-]{1,128}")  # a caller's own id goes into headers and logs


def log_fault(work: str, error: Exception) -> None:
    """Without the exception's message, which may quote the caller's data."""
    log.error("%s failed with %s\n%s", work, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


class Ledger:
    """What all the calls in one worker share."""

    def __init__(self, settings: Settings) -> None:
        self.deadline_seconds = settings.deadline_seconds
        self.byte_limit, self.bytes_held = settings.max_buffered_bytes, 0
        self.metrics = ServerMetrics()
        self.observers: list[Callable[[RequestRecord], None]] = []
        self.request_ids = map((secrets.token_hex(6).encode() + b"-%x").__mod__, count())

    def count_together(self, route: str, served: Served, requests: int, seconds: float, run_seconds: float) -> None:
        """For answers that went out with no Call of their own."""
        metrics = served.metrics
        self.metrics.requests[route][200].observe(seconds, requests)
        metrics.succeeded.observe(seconds, requests)
        metrics.queue.observe(seconds - run_seconds, requests)
        metrics.run_seconds += run_seconds * requests
        served.last_used = monotonic()


class Call:
    # Defaults live on the class, so that a request pays only for what it changes.
    gone = False
    served: Served | None = None
    rival: Served | None = None  # a version whose answer is compared with this one's
    queue_seconds = 0.0
    run_seconds = 0.0
    _bytes_held = 0
    _timer: asyncio.TimerHandle | None = None

    def __init__(self, ledger: Ledger, route: str, request_id: bytes | None = None) -> None:
        self.ledger, self.route = ledger, route
        self.request_id = request_id or next(ledger.request_ids)
        self.started = monotonic()
        self.deadline = self.started + ledger.deadline_seconds

    def refuse(self, error: RanvierError) -> None:
        """Sends the error to the caller, and finishes."""
        raise NotImplementedError

    def traceparent(self) -> str:
        return ""

    def fail(self, error: Exception) -> None:
        if not isinstance(error, RanvierError):
            log_fault(f"request {self.request_id.decode()}", error)
        error.__traceback__ = error.__context__ = None  # their frames hold the body, in a cycle
        if not self.gone:
            self.refuse(error if isinstance(error, RanvierError) else Internal("internal error; it is in the log"))

    def admit_to(self, served: Served) -> None:
        self.served = served
        served.batcher.admit()
        if self.ledger.bytes_held > self.ledger.byte_limit:  # only unread replies take it past the limit
            self.hold(0)

    def hold(self, size: int) -> None:
        """Counts that many bytes against the worker's budget until the call is over."""
        ledger = self.ledger
        if ledger.bytes_held + size > ledger.byte_limit:
            raise Unavailable("the server holds as many requests as its memory limit allows; try again shortly")
        ledger.bytes_held += size
        self._bytes_held += size

    def shorten_deadline(self, seconds: float) -> None:
        self.deadline = min(self.deadline, self.started + seconds)
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self.watch_deadline()

    def watch_deadline(self) -> None:
        """Most calls are answered in the turn of the loop in which they came, and never need a timer."""
        if self._timer is None and not self.gone:
            self._timer = asyncio.get_running_loop().call_later(self.deadline - monotonic(), self.time_out)

    def time_out(self) -> None:
        self.fail(DeadlinePassed(f"no answer within the deadline of {self.deadline - self.started:.3g} s"))

    def abandon(self) -> None:
        if not self.gone:
            self.finish(ABANDONED)

    def release(self) -> None:
        self.gone = True
        self.ledger.bytes_held -= self._bytes_held
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def finish(self, status: int | str, error: RanvierError | None = None) -> None:
        self.release()
        ledger, served = self.ledger, self.served
        seconds = monotonic() - self.started
        ledger.metrics.requests[self.route][status].observe(seconds)
        if error:
            ledger.metrics.refusals[type(error).__name__] += 1
        if served:
            metrics = served.metrics
            (metrics.failed if error or status == ABANDONED else metrics.succeeded).observe(seconds)
            metrics.queue.observe(self.queue_seconds)
            metrics.run_seconds += self.run_seconds
            served.last_used = self.started
        for observe in ledger.observers:
            observe(self._visit(status, error, seconds))
        self.served = self.rival = None  # an idle connection must not keep an old version in memory

    def _visit(self, status: int | str, error: RanvierError | None, seconds: float) -> RequestRecord:
        is_our_fault = isinstance(error, Internal | Unavailable | DeadlinePassed)
        name, version = (self.served.model.name, self.served.model.version) if self.served else (None, None)
        times = seconds, self.queue_seconds, self.run_seconds
        return RequestRecord(
            self.route, status, is_our_fault, self.request_id.decode(), self.traceparent(), name, version, *times
        )
