"""Requests with the same head, which arrive in one turn of the loop, are decoded, run and encoded as one.

It is only ever a short cut. Whatever a convoy cannot answer at once, for any reason, goes the usual way a request
at a time, and gets its queueing, its deadline or its error there.
"""

import asyncio
from collections.abc import Iterator
from time import monotonic
from typing import Protocol

from ranvier.api.compression import SMALLEST_COMPRESSED, coded, compress
from ranvier.api.exchange import REPLY_LINES
from ranvier.api.gateway import Gateway
from ranvier.api.head import Head
from ranvier.engine.call import log_fault
from ranvier.errors import RanvierError
from ranvier.runtime.batcher import BRIEF_WAIT_SECONDS, NotAtOnce
from ranvier.runtime.cost_model import INLINE_SECONDS

PAUSE_SECONDS = 0.1  # after a failure, so that little work is done twice
_SINGULAR = (b"content-encoding", b"traceparent")


class Member(Protocol):
    def send(self, status: int, lines: bytes, body: bytes) -> None: ...

    def serve_alone(self, body: bytes) -> None: ...


def can_travel_together(head: Head) -> bool:
    is_special = head.refusal or head.request_id or head.wants_timing or head.headers.keys() & _SINGULAR
    together = head.route.together
    return together is not None and head.length <= together.longest_body and not is_special


class Convoy:
    def __init__(self, gateway: Gateway, head: Head) -> None:
        self._gateway, self._head, self._ledger = gateway, head, gateway.engine.ledger
        self._members: list[Member] = []
        self._bodies: list[bytes] = []
        self._is_open = not self._ledger.observers  # an access log or a trace wants each request's own times

    def join(self, member: Member, body: bytes) -> bool:
        """False where the request must go alone."""
        ledger = self._ledger
        if not self._is_open or (held := ledger.bytes_held + len(body)) > ledger.byte_limit:
            return False
        ledger.bytes_held = held
        if not self._members:
            asyncio.get_running_loop().call_soon(self._leave, monotonic())
        self._members.append(member)
        self._bodies.append(body)
        return True

    def _leave(self, started: float) -> None:
        members, bodies = self._members, self._bodies
        self._members, self._bodies = [], []
        self._travel(members, bodies, started)

    def _travel(self, members: list[Member], bodies: list[bytes], started: float) -> None:
        loop, answered = asyncio.get_running_loop(), 0
        try:
            for count in self._answer(members, bodies, started):
                answered += count
        except Exception as error:
            if not isinstance(error, NotAtOnce | RanvierError):
                log_fault("a convoy", error)
            self._is_open = False
            loop.call_later(PAUSE_SECONDS, setattr, self, "_is_open", True)
        if answered < len(members) and self._is_open and monotonic() < started + BRIEF_WAIT_SECONDS:
            self._ledger.bytes_held -= sum(map(len, bodies[:answered]))
            loop.call_soon(self._travel, members[answered:], bodies[answered:], started)
            return
        self._ledger.bytes_held -= sum(map(len, bodies))
        for member, body in zip(members[answered:], bodies[answered:], strict=True):
            member.serve_alone(body)

    def _answer(self, members: list[Member], bodies: list[bytes], started: float) -> Iterator[int]:
        """Gives the number answered by each step, until the loop has been held long enough."""
        head, ledger, waiting = self._head, self._ledger, iter(members)
        coding, shared_headers, turn_ends = head.reply_coding, head.reply_headers, monotonic() + INLINE_SECONDS
        if head.guard:
            head.guard(head.headers.get(b"authorization", b""))
        assert head.route.together
        for served, replies, run_seconds in head.route.together.answer(self._gateway.engine, head, bodies):
            ledger.count_together(head.route.path, served, len(replies), monotonic() - started, run_seconds)
            for (body, headers), member, own_id in zip(replies, waiting, ledger.request_ids, strict=False):
                if coding and len(body) >= SMALLEST_COMPRESSED:
                    body, headers = compress(body, coding), coded(headers, coding)
                member.send(200, REPLY_LINES % (headers, shared_headers, own_id, len(body)), body)
            yield len(replies)
            if monotonic() > turn_ends:
                return
