"""Small requests with the same head, which arrive in one turn of the loop, are decoded, run and encoded as one.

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
from ranvier.runtime.batcher import INLINE_SECONDS

LONGEST_BODY = 1 << 16
PAUSE_SECONDS = 0.1  # after a failure, so that little work is done twice
_SINGULAR = (b"content-encoding", b"traceparent")


class Member(Protocol):
    def send(self, status: int, lines: bytes, body: bytes) -> None: ...

    def serve_alone(self, body: bytes) -> None: ...


def can_travel_together(head: Head) -> bool:
    is_special = head.refusal or head.request_id or head.wants_timing or head.headers.keys() & _SINGULAR
    return bool(head.route.together) and head.length <= LONGEST_BODY and not is_special


class Convoy:
    def __init__(self, gateway: Gateway, head: Head) -> None:
        self._gateway, self._head, self._ledger = gateway, head, gateway.engine.ledger
        self._members: list[Member] = []
        self._bodies: list[bytes] = []
        self.is_open = not self._ledger.observers  # an access log or a trace wants each request's own times

    def join(self, member: Member, body: bytes) -> None:
        if not self._members:
            asyncio.get_running_loop().call_soon(self._leave, monotonic())
        self._members.append(member)
        self._bodies.append(body)

    def _leave(self, started: float) -> None:
        members, bodies, answered = self._members, self._bodies, 0
        self._members, self._bodies = [], []
        try:
            for count in self._answer(members, bodies, started):
                answered += count
        except Exception:
            self.is_open = False
            asyncio.get_running_loop().call_later(PAUSE_SECONDS, setattr, self, "is_open", True)
        for member, body in zip(members[answered:], bodies[answered:], strict=True):
            member.serve_alone(body)

    def _answer(self, members: list[Member], bodies: list[bytes], started: float) -> Iterator[int]:
        """Gives the number answered by each run, until the loop has been held long enough."""
        head, ledger, waiting = self._head, self._ledger, iter(members)
        coding, shared_headers, turn_ends = head.reply_coding, head.reply_headers, monotonic() + INLINE_SECONDS
        if head.guard:
            head.guard(head.headers.get(b"authorization", b""))
        assert head.route.together
        for served, replies, run_seconds in head.route.together(self._gateway.engine, head, bodies):
            ledger.count_together(head.route.path, served, len(replies), monotonic() - started, run_seconds)
            for (body, headers), member, own_id in zip(replies, waiting, ledger.request_ids, strict=False):
                if coding and len(body) >= SMALLEST_COMPRESSED:
                    body, headers = compress(body, coding), coded(headers, coding)
                member.send(200, REPLY_LINES % (headers, shared_headers, own_id, len(body)), body)
            yield len(replies)
            if monotonic() > turn_ends:
                return
